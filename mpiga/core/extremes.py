"""The best and the worst of each pool, without sorting the rest."""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import inline, kernel
from mpiga.core.population import Pools

_STRETCH, _LONG = 64, 512


def best(cost: Array, pools: Pools, count: int, sign: int = 1) -> Array:
    """The rows of the `count` best, best first, with shape (pools, count). A tie goes to the earlier row."""
    if count >= _LONG and 16 * count > len(pools.offsets):
        places = in_order(cost.take(pools.rows))[:, ::sign][:, :count]
        return np.asarray(pools.anchors[:, None] + pools.offsets.take(places))
    rows = np.empty((len(pools.anchors), count), np.int64)
    _extremes(cost, *pools, sign, rows)
    return rows


def worst(cost: Array, pools: Pools, count: int) -> Array:
    """The order of `best`, reversed."""
    return best(cost, pools, count, sign=-1)


def in_order(costs: Array) -> Array:
    """A stable argsort of each row, with NaN last. For long rows two of NumPy's vectorized sorts are quicker."""
    if not _LONG <= costs.shape[1] < 2**31:
        return costs.argsort(kind="stable")
    order = costs.argsort()
    _number_ties(costs, order)
    order.sort()
    return np.bitwise_and(order, 2**32 - 1, out=order)


@kernel
def _number_ties(costs: Array, orders: Array) -> None:
    """Puts the number of its run of equal costs above each index."""
    for row in range(len(costs)):
        order, run, before = orders[row], 0, -np.inf
        for i in range(len(order)):
            own = costs[row, np.uint64(order[i])]
            run += own != before and not np.isnan(before)
            order[i], before = order[i] | run << 32, own


@kernel
def _extremes(cost: Array, anchors: Array, offsets: Array, sign: int, rows: Array) -> None:
    """Keeps the leaders in a heap with the last of them on top. Offsets ascend, and are read from the end
    that wins ties, so only a strictly better row can enter; most stretches have none, which SIMD sees at once.
    """
    size, count = len(offsets), rows.shape[1]
    consecutive, origin = offsets[-1] - offsets[0] == size - 1, 0 if sign > 0 else size - 1
    for pool in range(len(anchors) if count else 0):
        heap, anchor = rows[pool], anchors[pool]
        for i in range(count):
            heap[i] = anchor + offsets[origin + sign * i]
        for i in range(count // 2 - 1, -1, -1):
            _sift(heap, i, count, cost, sign)
        bar = sign * cost[heap[0]]
        for start in range(count, size, _STRETCH):
            stop = min(start + _STRETCH, size)
            if consecutive:
                stretch, hopefuls = cost[anchor + offsets[start if sign > 0 else size - stop] :], 0
                for i in range(stop - start):
                    hopefuls += sign * stretch[i] < bar
                if not hopefuls:
                    continue
            for i in range(start, stop):
                row = anchor + offsets[np.uint64(origin + sign * i)]
                if sign * cost[np.uint64(row)] < bar:
                    heap[0] = row
                    _sift(heap, 0, count, cost, sign)
                    bar = sign * cost[heap[0]]
        for end in range(count - 1, 0, -1):
            heap[0], heap[end] = heap[end], heap[0]
            _sift(heap, 0, end, cost, sign)


@inline
def _precedes(a: int, b: int, cost: Array, sign: int) -> bool:
    first, second = cost[np.uint64(a)], cost[np.uint64(b)]
    return bool(sign * a < sign * b if first == second else sign * first < sign * second)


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
