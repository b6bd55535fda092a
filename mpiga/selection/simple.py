"""Selection at the extremes of pressure: all on the best, or none."""

import numpy as np

from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.streams import below, shuffle
from mpiga.selection.base import Contenders, Selection

__all__ = ["Best", "InTurn", "Random"]


class Random(Selection):
    """Any member, with replacement."""

    kind = "random"

    def choose(self, contenders: Contenders, chosen: Array) -> None:
        _anyone(*contenders.pools, contenders.keys, chosen)


class InTurn(Selection):
    """Each member once before any twice, in order or `shuffled`."""

    kind = "in_turn"

    shuffled: bool = False

    def choose(self, contenders: Contenders, chosen: Array) -> None:
        _in_turn(*contenders.pools, contenders.keys, self.shuffled, chosen)


class Best(Selection):
    """The best member; any of them, if several are equal. As emigrants, the best few."""

    kind = "best"

    def choose(self, contenders: Contenders, chosen: Array) -> None:
        pools = contenders.pools
        _best(contenders.cost, *pools, contenders.keys, np.empty(len(pools.offsets), np.int64), chosen)

    def select_distinct(self, contenders: Contenders, count: int) -> Array:
        return extremes.best(contenders.cost, contenders.pools, count)


@kernel
def _anyone(anchors: Array, offsets: Array, keys: Array, chosen: Array) -> None:
    for pool in range(len(chosen)):
        anchor, key, places = anchors[pool], keys[pool], chosen[pool]
        for i in range(len(places)):
            places[i] = anchor + offsets[np.uint64(below(key, i, len(offsets)))]


@kernel
def _in_turn(anchors: Array, offsets: Array, keys: Array, shuffled: bool, chosen: Array) -> None:
    size, count = len(offsets), chosen.shape[1]
    for pool in range(len(chosen)):
        member = below(keys[pool], 0, size) if count % size else 0  # an incomplete round must favor no one
        for i in range(count):
            chosen[pool, i] = anchors[pool] + offsets[np.uint64(member)]
            member = member + 1 if member + 1 < size else 0
        if shuffled:
            shuffle(keys[pool], 0, chosen[pool])


@kernel
def _best(cost: Array, anchors: Array, offsets: Array, keys: Array, leaders: Array, chosen: Array) -> None:
    for pool in range(len(chosen)):
        least, ties = np.inf, 0
        for offset in offsets:
            least = min(least, cost[np.uint64(anchors[pool] + offset)])
        for offset in offsets:
            leaders[np.uint64(ties)] = anchors[pool] + offset
            ties += cost[np.uint64(anchors[pool] + offset)] == least
        for i in range(chosen.shape[1]):
            chosen[pool, i] = leaders[np.uint64(below(keys[pool], i, ties))]
