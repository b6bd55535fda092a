"""Which points a front can best do without, by the shifted distance of Li, Yang and Liu (2014).

The *loss* from a point to another is how much worse the other is, over the objectives in which it is worse. If it is
worse in none, the loss is negative, by all that the other is better. A point's *worth* is its least loss to any other.
"""

import math

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import inline, kernel

_BLOCK = 256  # So many points join at a time, since the work grows with the square of their count.


def worth(points: Array, others: Array) -> Array:
    """Of each point by itself, beside the others."""
    return np.asarray(_losses(points, others).min(axis=1))


def thinned(points: Array, count: int, fixed: Array) -> Array:
    """The rows of the `count` points that are left when the least worthy go one by one. The `fixed` points all stay."""
    rows = np.arange(count)
    for start in range(count, len(points), _BLOCK):
        rows = np.append(rows, np.arange(start, min(start + _BLOCK, len(points))))
        losses = _losses(points[rows], np.concatenate([fixed, points[rows]]))
        is_kept = np.ones(losses.shape[1], bool)
        _thin(losses, len(rows) - count, np.empty(len(rows), np.int64), is_kept)
        rows = rows[is_kept[len(fixed) :]]
    return rows


def _losses(points: Array, others: Array) -> Array:
    losses = np.empty((len(points), len(others)))
    _fill_losses(points, others.T.copy(), np.empty(len(others)), losses)
    return losses


@kernel
def _fill_losses(points: Array, columns: Array, totals: Array, losses: Array) -> None:
    for i in range(len(points)):
        row = losses[i]
        row[:] = 0
        totals[:] = 0
        for j in range(len(columns)):
            own = points[i, j]
            column = columns[j]
            for k in range(len(row)):
                gap = column[k] - own
                totals[k] += gap
                row[k] += max(gap, 0.0) ** 2
        for k in range(len(row)):
            row[k] = math.sqrt(row[k]) if row[k] > 0 else totals[k]


@inline
def _nearest(row: Array, is_kept: Array) -> int:
    nearest = 0
    least = np.inf
    for k in range(len(row)):
        if is_kept[k] and row[k] < least:
            nearest = k
            least = row[k]
    return nearest


@kernel
def _thin(losses: Array, removals: int, nearest: Array, is_kept: Array) -> None:
    """`losses` has a column for each fixed point, and then one for each of its rows."""
    fixed = len(is_kept) - len(losses)
    for i in range(len(losses)):
        losses[i, fixed + i] = np.inf
        nearest[i] = _nearest(losses[i], is_kept)
    for _ in range(removals):
        gone = -1
        for i in range(len(losses)):
            if is_kept[fixed + i] and (gone < 0 or losses[i, nearest[i]] < losses[gone, nearest[gone]]):
                gone = i
        is_kept[fixed + gone] = False
        for i in range(len(losses)):
            if is_kept[fixed + i] and nearest[i] == fixed + gone:
                nearest[i] = _nearest(losses[i], is_kept)
