"""The nearest point of a polytope, by Newton's method on the dual problem.

For given multipliers of the rows, the nearest point is the start, shifted along the rows and clipped to the bounds.
So only the rows are unknowns, and a step takes time in proportion to the number of variables. With the bounds as
further rows of one least-distance problem, it would grow with the cube.
"""

import bisect
import math

import numpy as np

from mpiga.core.arrays import Array
from mpiga.evaluation.linear.polytope import Polytope

_SPARE_STEPS = 40  # beyond a few for each row
_DAMPING = 1e-7  # Rows may depend on each other, or have all their variables at bounds.


def project(polytope: Polytope, start: Array) -> Array:
    """Distance is Euclidean, in shares of the ranges. If the polytope has no room, the result may lie outside it."""
    multipliers = np.zeros(len(polytope.matrix))
    shifted = start
    point = start
    for _ in range(_SPARE_STEPS + 4 * len(multipliers)):
        sides, gaps = _gaps(polytope, point, multipliers)
        rows = np.flatnonzero((multipliers != 0) | (gaps > 0))
        if not gaps[rows].any():
            break
        normals = sides[rows, None] * polytope.matrix[rows] * polytope.spans
        held = abs(multipliers[rows])
        is_free = (polytope.low <= shifted) & (shifted <= polytope.high)
        change = _newton_step(normals, is_free, gaps[rows], held)
        direction = -(change @ normals)
        room = np.where(change < 0, held / -change, math.inf)
        # Beyond Newton's own step, rounding errors would grow where rows depend on each other.
        longest = room.min(initial=1 if len(rows) > 1 else math.inf)
        length = _step_length(polytope, shifted, direction, float(change @ gaps[rows]), longest)
        shifted = shifted + length * direction * polytope.spans
        if not (length > 0 and np.isfinite(shifted).all()):
            break
        multipliers[rows] = sides[rows] * np.where(length < room, held + length * change, 0)
        point = shifted.clip(polytope.low, polytope.high)
    return point


def _gaps(polytope: Polytope, point: Array, multipliers: Array) -> tuple[Array, Array]:
    """For each row, the end that counts (1 for `ub`, -1 for `lb`), and how far the point is beyond its aim there.

    The aim of an inequality lies just inside. A gap within rounding counts as 0.
    """
    below, above = polytope.excess(point)
    is_upper = np.where(multipliers == 0, above >= below, multipliers > 0)
    rounding = polytope.rounding(point)
    gaps = np.where(is_upper, above, below) + rounding * ~polytope.is_equality
    return np.where(is_upper, 1, -1), np.where(abs(gaps) <= rounding, 0, gaps)


def _newton_step(normals: Array, is_free: Array, gaps: Array, multipliers: Array) -> Array:
    """The change of multipliers that would close the gaps if no variable met or left a bound. None falls below 0."""
    from scipy import linalg, optimize

    if len(normals) == 1:  # The line search finds the length.
        return np.asarray(np.sign(gaps) / (abs(normals).max() or 1))
    free_normals = normals * is_free
    sizes = abs(free_normals).max(axis=1)
    sizes = np.where(sizes > 0, sizes, abs(normals).max(axis=1))
    sizes[sizes == 0] = 1
    damped = np.concatenate([free_normals.T / sizes, _DAMPING * np.eye(len(sizes))])
    factor = np.linalg.qr(damped, mode="r")
    target = linalg.solve_triangular(factor, gaps / sizes, trans="T", check_finite=False)
    change = linalg.solve_triangular(factor, target, check_finite=False) / sizes
    if (multipliers + change >= 0).all():  # This form keeps the digits of a change that is far below the multipliers.
        return np.asarray(change)
    try:
        scaled, _ = optimize.nnls(factor, target + factor @ (multipliers * sizes))
    except RuntimeError, ValueError:  # The multipliers grow without limit if the polytope is empty.
        return np.zeros(len(sizes))
    return np.asarray(scaled / sizes - multipliers)


def _step_length(polytope: Polytope, shifted: Array, direction: Array, slope: float, longest: float) -> float:
    """Where the dual function is greatest. Its `slope` falls steadily for each variable that is within its bounds."""
    moving = np.flatnonzero(direction)
    speeds = (direction * polytope.spans)[moving]
    to_low = (polytope.low - shifted)[moving] / speeds
    to_high = (polytope.high - shifted)[moving] / speeds
    entries = np.maximum(np.minimum(to_low, to_high), 0)
    exits = np.maximum(np.maximum(to_low, to_high), 0)
    rates = direction[moving] ** 2

    def fall(length: float) -> float:
        return float(rates @ (np.minimum(np.maximum(length, entries), exits) - entries))

    kinks = np.sort(np.concatenate([[0], entries, exits]))
    place = bisect.bisect_left(kinks, slope, key=fall)
    if place == 0:
        return 0.0
    if place == len(kinks):  # The gaps stay open. Going past the last kink puts the variables exactly on their bounds.
        return longest if longest < math.inf else float(2 * kinks[-1])
    before, after = kinks[place - 1 : place + 1]
    rate = rates @ ((entries <= before) & (after <= exits))
    return float(min(before + (slope - fall(before)) / rate, longest))
