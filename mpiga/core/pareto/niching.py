"""NSGA-III's order within a front (Deb and Jain, 2014): each reference direction takes a point in turn.

Costs have the shape (pools, size, objectives). No pool's outcome depends on another pool.
"""

from typing import NamedTuple

import numpy as np

from mpiga.core.arrays import Array, are_ordinary
from mpiga.core.jit import inline, kernel
from mpiga.core.pareto import front_numbers
from mpiga.core.streams import uniforms

_OFF_AXIS_WEIGHT = 1e3  # Among points that are this near an axis, the one that has converged best is its extreme.
_SINGULAR = 1e-12
_LEAST_INTERCEPT = 1e-6  # as a share of the last one


class Normalization(NamedTuple):
    """What each pool has learned of the objectives' ranges. `niche_cost` updates it in place."""

    ideal: Array  # the least cost so far in each objective
    extremes: Array  # for each objective, the costs of the point that is nearest to its axis
    scale: Array  # the distance from the ideal point to the estimated nadir point; 0 until it is known

    @classmethod
    def unknown(cls, pools: int, objectives: int) -> Normalization:
        ideal = np.full((pools, objectives), np.inf)
        return cls(ideal, np.full((pools, objectives, objectives), np.inf), np.zeros_like(ideal))


def niche_cost(costs: Array, directions: Array, normalization: Normalization, keys: Array) -> Array:
    """A point's front, plus up to a half for coming late in its niche. The directions are rows of length 1.

    The paper fills the emptiest niche again and again. Taking points in order of their turn in their niche, with ties
    broken by chance, makes the same choices with one sort.
    """
    size = costs.shape[1]
    fronts = front_numbers(costs)
    is_ordinary = are_ordinary(costs)
    _normalize(costs, is_ordinary, fronts, normalization)
    niches = np.empty_like(fronts)
    distances = np.empty(fronts.shape)
    scratch = np.empty((2, size))
    points = np.where(is_ordinary[..., None], costs, normalization.ideal[:, None])
    with np.errstate(all="ignore"):
        points = (points - normalization.ideal[:, None]) / normalization.scale[:, None]
    _associate(np.ascontiguousarray(points.transpose(0, 2, 1)), directions, scratch, niches, distances)
    niches[~is_ordinary] = len(directions)
    chance = uniforms(keys, 2 * size)
    order = (fronts + chance[:, :size]).argsort(kind="stable")
    turns = np.empty_like(fronts)
    _take_turns(order, fronts, niches, distances, np.empty((2, len(directions) + 1), np.int64), turns)
    cost: Array = fronts + (turns + chance[:, size:]) / (2 * size)
    return cost


def _normalize(costs: Array, is_ordinary: Array, fronts: Array, normalization: Normalization) -> None:
    """The scale comes from the hyperplane through the extreme points. If that is degenerate, it comes from the first
    front, and failing that from the whole pool (Blank, Deb and Roy, 2019)."""
    ideal, extremes, scale = normalization
    front_extent, pool_extent = np.empty((2, *ideal.shape))
    _update_extents(costs, is_ordinary, fronts, ideal, front_extent, pool_extent)
    fallback = np.where(front_extent > 0, front_extent, np.where(pool_extent > 0, pool_extent, 1.0))
    last_scale = np.where(scale > 0, scale, fallback)
    _update_extremes(costs, is_ordinary, fronts, ideal, last_scale, extremes)
    with np.errstate(all="ignore"):
        intercepts = _intercepts((extremes - ideal[:, None]) / last_scale[:, None])
        is_sound = (intercepts > _LEAST_INTERCEPT).all(axis=1, keepdims=True)
        estimate = np.minimum(intercepts * last_scale, np.maximum(pool_extent, fallback))
    scale[:] = np.where(is_sound, estimate, fallback)
    scale[np.isinf(ideal)] = 0  # This pool has had no feasible point yet.


def _intercepts(corners: Array) -> Array:
    """Where the hyperplane through each pool's corners meets the axes; NaN if they span none."""
    is_regular = np.isfinite(corners).all(axis=(1, 2))
    is_regular[is_regular] = abs(np.linalg.det(corners[is_regular])) > _SINGULAR
    intercepts = np.full(corners.shape[:2], np.nan)
    intercepts[is_regular] = 1 / np.linalg.solve(corners[is_regular], np.ones(corners.shape[1]))
    return intercepts


@kernel
def _update_extents(
    costs: Array, is_ordinary: Array, fronts: Array, ideal: Array, front_extent: Array, pool_extent: Array
) -> None:
    """Lowers the ideal point, and finds how far from it the first front and the whole pool reach."""
    for pool in range(len(costs)):
        for j in range(costs.shape[2]):
            front_worst = pool_worst = -np.inf
            for i in range(costs.shape[1]):
                if is_ordinary[pool, i]:
                    ideal[pool, j] = min(ideal[pool, j], costs[pool, i, j])
                    pool_worst = max(pool_worst, costs[pool, i, j])
                    if fronts[pool, i] == 0:
                        front_worst = max(front_worst, costs[pool, i, j])
            front_extent[pool, j] = front_worst - ideal[pool, j]
            pool_extent[pool, j] = pool_worst - ideal[pool, j]


@inline
def _achievement(point: Array, ideal: Array, scale: Array, axis: int) -> float:
    """The achievement scalarizing function along an axis."""
    worst = 0.0
    for j in range(len(point)):
        weight = 1.0 if j == axis else _OFF_AXIS_WEIGHT
        worst = max(worst, weight * (point[j] - ideal[j]) / scale[j])
    return worst


@kernel
def _update_extremes(
    costs: Array, is_ordinary: Array, fronts: Array, ideal: Array, scale: Array, extremes: Array
) -> None:
    for pool in range(len(costs)):
        for axis in range(costs.shape[2]):
            extreme = extremes[pool, axis]
            least = _achievement(extreme, ideal[pool], scale[pool], axis)
            for i in range(costs.shape[1]):
                if is_ordinary[pool, i] and fronts[pool, i] == 0:
                    own = _achievement(costs[pool, i], ideal[pool], scale[pool], axis)
                    if own < least:
                        least = own
                        for j in range(len(extreme)):
                            extreme[j] = costs[pool, i, j]


@kernel
def _associate(columns: Array, directions: Array, scratch: Array, niches: Array, distances: Array) -> None:
    """Finds each point's nearest line, which is the one that it reaches furthest along, and its squared distance."""
    along, furthest = scratch[0], scratch[1]
    for pool in range(len(columns)):
        points, niche = columns[pool], niches[pool]
        for i in range(len(niche)):
            furthest[i] = -1.0
            niche[i] = 0
        for line in range(len(directions)):
            for j in range(len(points)):
                weight, column = directions[line, j], points[j]
                for i in range(len(niche)):
                    along[i] = (along[i] if j else 0.0) + weight * column[i]
            for i in range(len(niche)):
                niche[i] = line if along[i] > furthest[i] else niche[i]
                furthest[i] = along[i] if along[i] > furthest[i] else furthest[i]
        for i in range(len(niche)):
            distances[pool, i] = 0.0
            for j in range(len(points)):
                distances[pool, i] += (points[j, i] - furthest[i] * directions[niche[i], j]) ** 2


@kernel
def _take_turns(order: Array, fronts: Array, niches: Array, distances: Array, scratch: Array, turns: Array) -> None:
    """Numbers each niche's points from 0, in this order. But the nearest point of its best front goes first."""
    nearest, counts = scratch[0], scratch[1]
    for pool in range(len(order)):
        front, distance = fronts[pool], distances[pool]
        for niche in range(len(counts)):
            nearest[niche] = -1
            counts[niche] = 0
        for row in order[pool]:
            rival = nearest[niches[pool, row]]
            if rival < 0 or (front[row] == front[rival] and distance[row] < distance[rival]):
                nearest[niches[pool, row]] = row
        for row in order[pool]:
            niche = niches[pool, row]
            if row == nearest[niche]:
                turns[pool, row] = 0
            else:
                counts[niche] += 1
                turns[pool, row] = counts[niche]
