"""Selection by comparing a few members."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field

from mpiga.core.arrays import Array, Word
from mpiga.core.jit import kernel
from mpiga.core.streams import below, draw, uniform
from mpiga.schedules import Rate
from mpiga.selection.base import Contenders, Selection

__all__ = ["Rank", "Tournament"]


class Tournament(Selection):
    """Of `size` members, drawn with replacement, the best wins with `probability`; failing that the next, and so on."""

    kind = "tournament"

    size: Annotated[int, Field(ge=1, le=100_000)] = 2
    probability: Rate = 1.0

    def choose(self, contenders: Contenders, chosen: Array) -> None:
        cost, pools, keys = contenders.cost, contenders.pools, contenders.keys
        if self.probability == 1:
            rivals = np.empty(min(1024, chosen.size + 1), np.int64)
            _tournament(cost, *pools, keys, self.size, chosen.shape[1], chosen.reshape(-1), rivals)
        elif self.size == 2:
            _duels(cost, *pools, keys, self.probability, False, chosen)
        else:
            _upsets(cost, *pools, keys, self.probability, np.empty(self.size, np.int64), chosen)

    def winners(self, key: Word, places: range, members: int, cost_of: Callable[[Array], Array]) -> Array:
        """Some places of what `choose` gives one pool, if the best always wins, from only the entrants' costs."""
        winners, rivals, least = np.empty(len(places), np.int64), np.empty(len(places), np.int64), np.empty(0)
        for entrant in range(self.size):
            _entrants(key, places.start * self.size + entrant, self.size, members, rivals if entrant else winners)
            if entrant:
                _keep_better(winners, least, rivals, cost_of(rivals))
            else:
                least = cost_of(winners)
        return winners


class Rank(Selection):
    """Linear ranking: the best expects `bias` times its share of places, and the worst 2 - `bias` times."""

    kind = "rank"

    bias: Annotated[float, Field(ge=1, le=2)] = 1.5

    def choose(self, contenders: Contenders, chosen: Array) -> None:
        # Exactly a duel of two distinct members that the better wins with bias / 2. So nothing is sorted.
        _duels(contenders.cost, *contenders.pools, contenders.keys, self.bias / 2, True, chosen)


@kernel
def _tournament(
    cost: Array, anchors: Array, offsets: Array, keys: Array, size: int, count: int, chosen: Array, rivals: Array
) -> None:
    """All tournaments of a stretch play each round together, in flat loops without branches."""
    for start in range(0, len(chosen), len(rivals)):
        winners = chosen[start : start + len(rivals)]
        for entrant in range(size):
            entered = rivals if entrant else winners
            pool, place = divmod(start, count)
            for i in range(len(winners)):
                member = below(keys[np.uint64(pool)], place * size + entrant, len(offsets))
                entered[i] = anchors[np.uint64(pool)] + offsets[np.uint64(member)]
                pool, place = (pool + 1, 0) if place + 1 == count else (pool, place + 1)
            for i in range(len(winners) if entrant else 0):
                winner, rival = winners[i], rivals[i]
                winners[i] = rival if cost[np.uint64(rival)] < cost[np.uint64(winner)] else winner


@kernel
def _entrants(key: Word, first: int, stride: int, members: int, entered: Array) -> None:
    for i in range(len(entered)):
        entered[i] = below(key, first + i * stride, members)


@kernel
def _keep_better(winners: Array, least: Array, rivals: Array, cost: Array) -> None:
    for i in range(len(winners)):
        winners[i], least[i] = (rivals[i], cost[i]) if cost[i] < least[i] else (winners[i], least[i])


@kernel
def _duels(
    cost: Array, anchors: Array, offsets: Array, keys: Array, probability: float, distinct: bool, chosen: Array
) -> None:
    size = len(offsets)
    apart = int(distinct and size > 1)
    for pool in range(len(chosen)):
        key = keys[pool]
        for i in range(chosen.shape[1]):
            first, second = below(key, 3 * i, size), below(key, 3 * i + 1, size - apart)
            second += apart * (second >= first)
            a, b = anchors[pool] + offsets[np.uint64(first)], anchors[pool] + offsets[np.uint64(second)]
            upset = uniform(key, 3 * i + 2) >= probability
            chosen[pool, i] = a ^ ((a ^ b) & -np.int64((cost[np.uint64(b)] < cost[np.uint64(a)]) ^ upset))


@kernel
def _upsets(
    cost: Array, anchors: Array, offsets: Array, keys: Array, probability: float, entrants: Array, chosen: Array
) -> None:
    size = len(entrants)
    for pool in range(len(chosen)):
        for i in range(chosen.shape[1]):
            key = draw(keys[pool], i)
            for j in range(size):
                entrants[j] = anchors[pool] + offsets[below(key, j, len(offsets))]
            for place in range(size):  # a selection sort that stops at the winner
                for j in range(place + 1, size):
                    if cost[entrants[j]] < cost[entrants[place]]:
                        entrants[j], entrants[place] = entrants[place], entrants[j]
                chosen[pool, i] = entrants[place]
                if uniform(key, size + place) < probability:
                    break
