"""The one place that knows about direction, NaN and ties. Everything else minimizes a cost."""

from typing import Literal

import numpy as np

from mpiga.arrays import Array
from mpiga.jit import inline, kernel
from mpiga.population import Pools

Goal = Literal["minimize", "maximize"]
FAILED = np.inf  # the cost of NaN, and of nothing else
_WORST = float(np.finfo(np.float64).max)


class Ranking:
    def __init__(self, goal: Goal) -> None:
        self._sign = -1.0 if goal == "maximize" else 1.0

    def cost(self, values: Array) -> Array:
        cost = np.empty(len(values))
        _cost(values, self._sign, cost)
        return cost


@kernel
def _cost(values: Array, sign: float, cost: Array) -> None:
    for i in range(len(cost)):
        value = values[i, 0]
        cost[i] = FAILED if np.isnan(value) else min(sign * value, _WORST)


def best(cost: Array, pools: Pools, count: int) -> Array:
    """The rows of the `count` best of each pool, best first. A tie goes to the earlier row."""
    rows = np.empty(len(pools.anchors) * count, np.int64)
    _extremes(cost, *pools, 1, count, rows)
    return rows


def worst(cost: Array, pools: Pools, count: int) -> Array:
    """The rows of the `count` worst of each pool, worst first: the order of `best`, reversed."""
    rows = np.empty(len(pools.anchors) * count, np.int64)
    _extremes(cost, *pools, -1, count, rows)
    return rows


@kernel
def _extremes(cost: Array, anchors: Array, offsets: Array, sign: int, count: int, rows: Array) -> None:
    """Keeps the leaders in a heap with the last of them on top, so most rows take one comparison."""
    for pool in range(len(anchors) if count else 0):
        heap = rows[pool * count : (pool + 1) * count]
        for i in range(count):
            heap[i] = anchors[pool] + offsets[i]
        for i in range(count // 2 - 1, -1, -1):
            _sift(heap, i, count, cost, sign)
        bar = sign * cost[heap[0]]
        for offset in offsets[count:]:
            row = anchors[pool] + offset
            if sign * cost[np.uint64(row)] <= bar and _precedes(row, heap[0], cost, sign):
                heap[0] = row
                _sift(heap, 0, count, cost, sign)
                bar = sign * cost[heap[0]]
        for end in range(count - 1, 0, -1):
            heap[0], heap[end] = heap[end], heap[0]
            _sift(heap, 0, end, cost, sign)


@inline
def _precedes(a: int, b: int, cost: Array, sign: int) -> bool:
    return bool(sign * a < sign * b if cost[a] == cost[b] else sign * cost[a] < sign * cost[b])


@inline
def _sift(heap: Array, node: int, size: int, cost: Array, sign: int) -> None:
    while 2 * node + 1 < size:
        child = 2 * node + 1
        if child + 1 < size and _precedes(heap[child], heap[child + 1], cost, sign):
            child += 1
        if _precedes(heap[child], heap[node], cost, sign):
            return
        heap[node], heap[child] = heap[child], heap[node]
        node = child
