"""Fronts and crowding (Deb, Pratap, Agarwal and Meyarivan, 2002), over a column of costs for each objective.

In lexicographic order no point dominates an earlier one, so each can be placed as it comes.
"""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import inline, kernel
from mpiga.core.pareto.tree import are_twins, sort_into_fronts


def pareto_cost(costs: Array) -> Array:
    """From shape (pools, size, objectives) to (pools, size): a point's front, plus up to a half for being crowded."""
    columns = np.ascontiguousarray(costs.transpose(0, 2, 1))
    orders = _orders(columns)
    fronts = _fronts(columns, orders)
    cost: Array = fronts + 1 / (2 + _crowding(columns, orders, fronts))
    return cost


def front_numbers(costs: Array) -> Array:
    """From shape (pools, size, objectives) to (pools, size). The first front is 0."""
    columns = np.ascontiguousarray(costs.transpose(0, 2, 1))
    return _fronts(columns, _orders(columns, objectives=1))


def undominated(costs: Array) -> Array:
    """The rows on the first front, in lexicographic order. Of equal rows, the first."""
    columns = np.ascontiguousarray(costs.T[None])
    orders = _orders(columns, objectives=1)
    order: Array = orders[0, 0]
    ordered, is_kept = costs.take(order, axis=0), np.ones(len(costs), bool)
    if costs.shape[1] <= 3:
        _sweep(ordered, np.empty((2, len(costs))), is_kept)
    else:
        is_kept[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
        is_kept &= _fronts(columns, orders)[0, order] == 0
    return order[is_kept]


def spread_out(costs: Array, count: int) -> Array:
    """`count` rows of a front. The most crowded go a few at a time, or whole clusters would leave together."""
    is_kept, columns = np.ones(len(costs), bool), np.ascontiguousarray(costs.T[None])
    orders, one_front = columns.argsort(), np.zeros((1, len(costs)), np.int64)
    while (left := orders.shape[2]) > count:
        crowding = np.where(is_kept, _crowding(columns, orders, one_front)[0], np.nan)
        is_kept[crowding.argsort()[: min(left - count, 1 + left // 8)]] = False
        orders = orders[is_kept[orders]].reshape(1, costs.shape[1], -1)
    return np.flatnonzero(is_kept)


def _orders(columns: Array, objectives: int | None = None) -> Array:
    """Each pool's rows in order of each objective. For the first, the order is lexicographic and stable."""
    orders = columns[:, :objectives].argsort()  # ten times as fast as lexsort, and ties are mostly few
    if not _order_ties(columns, orders):
        orders[:, 0] = np.lexsort(columns.transpose(1, 0, 2)[::-1])
    return orders


def _fronts(columns: Array, orders: Array) -> Array:
    pools, objectives, size = columns.shape
    fronts = np.empty((pools, size), np.int64)
    if objectives == 2:
        _bisect_fronts(columns, orders, np.empty(size), fronts)
    else:
        sort_into_fronts(columns, orders, fronts)
    return fronts


def _crowding(columns: Array, orders: Array, fronts: Array) -> Array:
    crowding = np.zeros(fronts.shape)
    _add_gaps(columns, orders, fronts, np.empty((3, fronts.shape[1]), np.int64), crowding)
    return crowding


@inline
def _precedes(columns: Array, a: int, b: int) -> bool:
    for j in range(len(columns)):
        if columns[j, a] != columns[j, b]:
            return bool(columns[j, a] < columns[j, b])
    return a < b


@kernel
def _order_ties(columns: Array, orders: Array) -> bool:
    """An insertion sort, which gives up if it has much to do."""
    patience = 20 * orders.shape[0] * orders.shape[2]
    for pool in range(len(orders)):
        order = orders[pool, 0]
        for i in range(1, len(order)):
            while i and _precedes(columns[pool], order[i], order[i - 1]):
                order[i], order[i - 1] = order[i - 1], order[i]
                i, patience = i - 1, patience - 1
            if patience < 0:
                return False
    return True


@kernel
def _bisect_fronts(columns: Array, orders: Array, least: Array, fronts: Array) -> None:
    """For two objectives. Each front's newest point is its best in the second, so bisection finds a point's front."""
    for pool in range(len(columns)):
        points, order, count, front = columns[pool], orders[pool, 0], 0, 0
        for i in range(len(order)):
            if not (i and are_twins(points, order[i], order[i - 1])):
                own, front, span = points[1, order[i]], 0, count
                while span:
                    half = (span + 1) // 2
                    front, span = front + half * (least[front + half - 1] <= own), span - half
                least[front], count = own, max(count, front + 1)
            fronts[pool, order[i]] = front


@kernel
def _sweep(points: Array, stairs: Array, is_kept: Array) -> None:
    """For up to three objectives. The undominated pairs of the last two so far are a staircase, which rises in one
    and falls in the other."""
    rising, falling, count = stairs[0], stairs[1], 0
    for i in range(len(points)):
        y, z, place, span = points[i, 1], points[i, -1], 0, count
        while span:
            half = (span + 1) // 2
            place, span = place + half * (rising[place + half - 1] <= y), span - half
        is_kept[i] = place == 0 or falling[place - 1] > z
        if is_kept[i]:
            covered = 0
            while place + covered < count and falling[place + covered] >= z:
                covered += 1
            for j in range(count - 1, place - 1, -1) if covered == 0 else range(place + covered, count):
                rising[j + 1 - covered], falling[j + 1 - covered] = rising[j], falling[j]
            rising[place], falling[place], count = y, z, count + 1 - covered


@kernel
def _add_gaps(columns: Array, orders: Array, fronts: Array, scratch: Array, crowding: Array) -> None:
    """In each objective, the distance between a point's neighbors on its front, as a share of the front's extent."""
    first, last, previous = scratch[0], scratch[1], scratch[2]
    for pool in range(len(columns)):
        front_of, gaps = fronts[pool], crowding[pool]
        for j in range(columns.shape[1]):
            cost, order = columns[pool, j], orders[pool, j]
            for i in range(len(order)):
                last[front_of[order[i]]], first[front_of[order[-1 - i]]] = order[i], order[-1 - i]
            for row in order:
                front = front_of[row]
                extent = cost[last[front]] - cost[first[front]]
                if row != first[front] and 0 < extent < np.inf:
                    gap = (cost[row] - cost[previous[front]]) / extent
                    gaps[row], gaps[previous[front]] = gaps[row] + gap, gaps[previous[front]] + gap
                previous[front] = row
                if row == first[front] or row == last[front]:
                    gaps[row] = np.inf
