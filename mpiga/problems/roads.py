"""TSPLIB's distance functions (Reinelt, 1991), two that do not round, and each city's near neighbors."""

import math
from typing import Any, NamedTuple

import numpy as np

from mpiga.arrays import Array
from mpiga.jit import inline, kernel

METRICS = ("EXPLICIT", "EUC", "EXACT", "CEIL", "ATT", "MAN", "MAX", "GEO", "ARC")
EXPLICIT, _EUC, _EXACT, _CEIL, _ATT, _MAN, _MAX, GEO, _ARC = range(len(METRICS))
EARTH = 6371.0  # its mean radius in kilometers
_NEIGHBORS = 10


class Roads(NamedTuple):
    """What a kernel needs to know of an instance."""

    table: Array  # of distances, or of coordinates
    metric: int
    is_directed: bool
    near: Array  # the nearest cities from each, nearest first
    least: float  # that a distance can be
    rounding: float  # a smaller gain may be none

    @classmethod
    def of(cls, table: Array, metric: int) -> Roads:
        size = len(table)
        near = np.empty((size, min(_NEIGHBORS, size - 1)), np.uint32)
        if metric == EXPLICIT:
            bounds, apart = np.zeros(size), ~np.eye(size, dtype=bool)
            least, most = table.min(where=apart, initial=0), abs(table).max(where=apart, initial=0)
        else:  # two cities are no nearer than along one axis
            bounds = table[:, 0 if metric == GEO else np.ptp(table, axis=0).argmax()]
            bounds, least = bounds * {GEO: 6378.0, _ATT: 0.316}.get(metric, 1.0), 0
            most = 2e4 if metric == GEO else np.ptp(table, axis=0).sum()
        order = bounds.argsort(kind="stable")
        _find_near(
            table,
            metric,
            order,
            bounds[order],
            np.inf if metric == EXPLICIT else float(metric not in (_EXACT, _ARC)),
            near,
            np.empty(near.shape[1]),
        )
        is_directed = metric == EXPLICIT and not np.array_equal(table, table.T)
        return cls(table, metric, is_directed, near, float(least), float(most) * 1e-13)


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
    return float(np.floor(6378.388 * math.acos(min(0.5 * ((1 + across) * near - (1 - across) * far), 1.0)) + 1))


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
