"""Fronts for three objectives or more.

Points come in lexicographic order, and each goes to the front after the last that holds a point which dominates it.
They are kept in the leaves of a tree, near ones together. A node knows the best corner and the last front of its points
so far, so a search passes over most of them.
"""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import inline, kernel

_LEAF = 128  # points, which are compared in loops that vectorize


def sort_into_fronts(columns: Array, orders: Array, fronts: Array) -> None:
    """`columns` has the shape (pools, objectives, size), and `orders[:, 0]` is each pool's lexicographic order."""
    _, objectives, size = columns.shape
    leaves = 1 << ((size - 1) // _LEAF).bit_length()
    stored, levels = np.zeros((objectives - 1, leaves * _LEAF)), np.empty(leaves * _LEAF, np.int64)
    corners, lasts = np.empty((2 * leaves, objectives - 1)), np.empty(2 * leaves, np.int64)
    scratch = np.empty((2, max(_LEAF, leaves)), np.int64)
    _fill(columns, orders, _leaves(columns, leaves), stored, levels, corners, lasts, scratch, fronts)


def _leaves(columns: Array, count: int) -> Array:
    """Each point's leaf. Groups are halved by each objective after the first, in turn."""
    pools, objectives, size = columns.shape
    if count == 1:
        return np.zeros((pools, size), np.int64)
    padded = np.full((pools, objectives, count * -(-size // count)), np.inf)
    padded[..., :size], order = columns, np.tile(np.arange(padded.shape[2]), (pools, 1))
    for depth in range(count.bit_length() - 1):
        groups = np.take_along_axis(padded[:, 1 + depth % (objectives - 1)], order, 1).reshape(pools << depth, -1)
        halved = groups.argpartition(groups.shape[1] // 2)
        order = np.take_along_axis(order.reshape(groups.shape), halved, 1).reshape(pools, -1)
    leaves = np.empty_like(order)
    np.put_along_axis(leaves, order, np.arange(order.shape[1]) // (order.shape[1] // count), 1)
    return leaves


@inline
def are_twins(points: Array, a: int, b: int) -> bool:
    equal = True
    for j in range(len(points)):
        equal &= points[j, a] == points[j, b]
    return equal


@inline
def _last_in_leaf(points: Array, row: int, stored: Array, levels: Array, start: int, count: int, beaten: Array) -> int:
    for j in range(len(stored)):
        column, own = stored[j, start:], points[j + 1, row]
        for k in range(count):
            beaten[k] = (beaten[k] if j else 0) | -int(column[k] > own)
    last, own_levels = -1, levels[start:]
    for k in range(count):
        last = max(last, own_levels[k] | beaten[k])
    return last


@kernel
def _fill(
    columns: Array,
    orders: Array,
    leaf_of: Array,
    stored: Array,
    levels: Array,
    corners: Array,
    lasts: Array,
    scratch: Array,
    fronts: Array,
) -> None:
    """Node 1 is the root, and node n has the children 2n and 2n + 1."""
    leaves, counts, beaten = len(lasts) // 2, scratch[0], scratch[1]
    for pool in range(len(columns)):
        points, order = columns[pool], orders[pool, 0]
        for node in range(2 * leaves):
            lasts[node] = -1
            counts[node // 2] = 0
        for i in range(len(order)):
            row, last, node = order[i], -1, 1
            if i and are_twins(points, row, order[i - 1]):
                fronts[pool, row] = fronts[pool, order[i - 1]]
                continue
            while node:  # the worse half first, as its later fronts rule out most of the other
                is_worth = lasts[node] > last
                for j in range(len(stored) if is_worth else 0):
                    is_worth &= corners[node, j] <= points[j + 1, row]
                if is_worth and node < leaves:
                    node = 2 * node + 1
                    continue
                if is_worth:
                    leaf = node - leaves
                    last = max(last, _last_in_leaf(points, row, stored, levels, leaf * _LEAF, counts[leaf], beaten))
                while node % 2 == 0:
                    node //= 2
                node -= 1
            leaf = leaf_of[pool, row]
            place, node = leaf * _LEAF + counts[leaf], leaves + leaf
            fronts[pool, row] = levels[place] = last + 1
            counts[leaf] += 1
            for j in range(len(stored)):
                stored[j, place] = points[j + 1, row]
            while node:
                for j in range(len(stored)):
                    corners[node, j] = min(corners[node, j], stored[j, place]) if lasts[node] >= 0 else stored[j, place]
                lasts[node], node = max(lasts[node], last + 1), node // 2
