"""TSPLIB's distance functions (Reinelt, 1991), two that do not round, and each city's near neighbors."""

import math
from typing import Any, NamedTuple

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import inline, kernel

METRICS = ("EXPLICIT", "EUC", "EXACT", "CEIL", "ATT", "MAN", "MAX", "GEO", "ARC")
EXPLICIT, _EUC, _EXACT, _CEIL, _ATT, _MAN, _MAX, GEO, _ARC = range(len(METRICS))
EARTH = 6371.0  # its mean radius in kilometers
FORBIDDEN = 1e150  # from this length on a road counts as infinite, so sums of the others cannot overflow
_NEIGHBORS = 10
_ROUNDING = 1e-13  # of the longest road that is no outlier
_SUM_ERROR = 1e-15  # of a sum of a few lengths, relative to the sum of their sizes
_OUTLIER_RATIO = 1e7


class Roads(NamedTuple):
    """What a kernel needs to know of an instance."""

    table: Array  # of distances, or of coordinates
    metric: int
    is_directed: bool
    near: Array  # the nearest cities from each, nearest first
    least: float  # that a distance can be
    rounding: float  # a smaller gain may be none
    outlier: float  # a longer road is far beyond the usual ones, or forbidden; infinite if there is none

    @classmethod
    def of(cls, table: Array, metric: int) -> Roads:
        return cls._of_matrix(table) if metric == EXPLICIT else cls._of_coordinates(table, metric)

    @classmethod
    def _of_matrix(cls, table: Array) -> Roads:
        size = len(table)
        apart = ~np.eye(size, dtype=bool)
        is_open = apart & (table < FORBIDDEN)
        is_directed = bool((table != table.T).any(where=apart))
        magnitudes = abs(table)
        least = float(table.min(where=is_open, initial=0))
        most = float(magnitudes.max(where=is_open, initial=0))
        shortest = magnitudes.min(axis=1, where=is_open & (table != 0), initial=np.inf)
        spacing = float(np.quantile(shortest, 0.1, method="lower"))
        outlier = _outlier(most, spacing)
        rounding = min(most, outlier) * _ROUNDING
        if has_forbidden(table):
            # Kernels subtract lengths, so they need a finite one. With this, one forbidden road fewer is always a gain.
            table = np.where(table < FORBIDDEN, table, 4 * size * most or 1.0)
            outlier = min(outlier, most)
        near = _nearest(table, EXPLICIT, np.zeros(size), np.inf)
        return cls(table, EXPLICIT, is_directed, near, least, rounding, outlier)

    @classmethod
    def _of_coordinates(cls, table: Array, metric: int) -> Roads:
        extents = np.ptp(table, axis=0)
        if metric == GEO:  # whole kilometers
            most, spacing = 2e4, 1.0
        else:
            most = float(extents.sum())
            spacing = float(np.ptp(np.quantile(table, [0.25, 0.75], axis=0), axis=0).sum() / math.sqrt(len(table)))
        # Two cities are no nearer than along one axis.
        bounds = table[:, 0 if metric == GEO else extents.argmax()] * {GEO: 6378.0, _ATT: 0.316}.get(metric, 1.0)
        near = _nearest(table, metric, bounds, slack=float(metric not in (_EXACT, _ARC)))
        outlier = _outlier(most, spacing)
        return cls(table, metric, False, near, 0.0, min(most, outlier) * _ROUNDING, outlier)


def has_forbidden(matrix: Array) -> bool:
    """No tour uses the diagonal."""
    return bool(np.count_nonzero(matrix >= FORBIDDEN) > np.count_nonzero(matrix.diagonal() >= FORBIDDEN))


def _outlier(most: float, spacing: float) -> float:
    """`spacing` is a usual distance between neighbors."""
    limit = _OUTLIER_RATIO * spacing
    return limit if 0 < limit < most else np.inf


def _nearest(table: Array, metric: int, bounds: Array, slack: float) -> Array:
    near = np.empty((len(table), min(_NEIGHBORS, len(table) - 1)), np.uint32)
    order = bounds.argsort(kind="stable")
    _find_near(table, metric, order, bounds[order], slack, near, np.empty(near.shape[1]))
    return near


@inline
def is_gain(roads: Roads, gain: float, magnitude: float) -> bool:
    """Whether it is more than an error of rounding. `magnitude` sums the lengths that it was computed from."""
    return gain > roads.rounding and gain > _SUM_ERROR * magnitude


@inline
def between(roads: Roads, a: Any, b: Any) -> float:
    return distance(roads.table, roads.metric, np.uint64(a), np.uint64(b))  # type: ignore[arg-type]


@inline
def distance(table: Array, metric: int, a: int, b: int) -> float:
    if metric == EXPLICIT:
        return float(table[a, b])
    if metric >= GEO:
        return _on_globe(table, metric, a, b)
    dx, dy = abs(table[a, 0] - table[b, 0]), abs(table[a, 1] - table[b, 1])
    dz = abs(table[a, 2] - table[b, 2]) if table.shape[1] == 3 else 0.0
    squares = dx * dx + dy * dy + dz * dz
    if metric <= _EXACT:
        return float(np.floor(math.sqrt(squares) + 0.5)) if metric == _EUC else math.sqrt(squares)
    if metric <= _ATT:
        return float(np.ceil(math.sqrt(squares / 10 if metric == _ATT else squares)))
    return float(np.floor((dx + dy + dz if metric == _MAN else max(dx, dy, dz)) + 0.5))


@inline
def _on_globe(table: Array, metric: int, a: int, b: int) -> float:
    if metric == _ARC:  # between points in space, over their chord
        squares = (table[a, 0] - table[b, 0]) ** 2 + (table[a, 1] - table[b, 1]) ** 2 + (table[a, 2] - table[b, 2]) ** 2
        return 2 * EARTH * math.asin(min(math.sqrt(squares) / (2 * EARTH), 1.0))
    across = math.cos(table[a, 1] - table[b, 1])
    near, far = math.cos(table[a, 0] - table[b, 0]), math.cos(table[a, 0] + table[b, 0])
    cosine = 0.5 * ((1 + across) * near - (1 - across) * far)
    return float(np.floor(6378.388 * math.acos(max(min(cosine, 1.0), -1.0)) + 1))


@kernel
def _find_near(
    table: Array, metric: int, order: Array, bounds: Array, slack: float, near: Array, lengths: Array
) -> None:
    """Sweeps outward from each city along the axis, for as long as a nearer one could come."""
    for i in range(len(order)):
        city, found = order[i], near[order[i]]
        for k in range(len(lengths)):
            lengths[k] = np.inf
        for reach in range(1, len(order)):
            is_open = False
            for j in (i - reach, i + reach):
                if 0 <= j < len(order) and (
                    abs(bounds[j] - bounds[i]) - slack < lengths[-1] and (lengths[-1] > 0 or slack > 1)
                ):
                    is_open, length, k = True, distance(table, metric, city, order[j]), len(lengths) - 1
                    if length < lengths[k]:
                        while k and length < lengths[k - 1]:
                            lengths[k], found[k], k = lengths[k - 1], found[k - 1], k - 1
                        lengths[k], found[k] = length, order[j]
            if not is_open:
                break
