"""Replacement of any member of the pool. No two newcomers get the same place."""

import functools
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import kernel
from mpiga.core.settings import UserFunction
from mpiga.core.streams import below
from mpiga.operators import Column, pick
from mpiga.replacement.base import Competition, Replacement

__all__ = ["Conservative", "Custom", "KillTournament", "Oldest", "Random", "Worst"]

_NO_ONE = np.empty((1, 0), np.int64)


class Worst(Replacement):
    """The worst members."""

    kind = "worst"

    def places(self, competition: Competition, entrants: Array) -> Array:
        return extremes.worst(competition.cost, competition.pools, entrants.shape[1])


class _Drawn(Replacement):
    elitist: bool = Field(default=True, kw_only=True)  # the best member is spared

    def _spared(self, competition: Competition, count: int) -> Array:
        is_room = count < len(competition.pools.offsets)
        return extremes.best(competition.cost, competition.pools, int(self.elitist and is_room))

    def _tournaments(
        self, competition: Competition, count: int, size: int, spared: Array, nominees: Array = _NO_ONE
    ) -> Array:
        places, taken = np.empty((len(competition.keys), count), np.int64), _unmarked(len(competition.cost))
        _kill(competition.cost, *competition.pools, competition.keys, size, spared, nominees, taken, places)
        return places


class Random(_Drawn):
    """Any member. If `elitist`, not the best."""

    kind = "random"

    def places(self, competition: Competition, entrants: Array) -> Array:
        return self._tournaments(competition, entrants.shape[1], 1, self._spared(competition, entrants.shape[1]))


class KillTournament(_Drawn):
    """The worst of `size` random members. If `elitist`, not the best."""

    kind = "kill_tournament"

    size: Annotated[int, Field(ge=1, le=100_000)] = 2

    def places(self, competition: Competition, entrants: Array) -> Array:
        return self._tournaments(
            competition, entrants.shape[1], self.size, self._spared(competition, entrants.shape[1])
        )


class Oldest(_Drawn):
    """First in, first out. If `elitist`, the best stays."""

    kind = "oldest"

    def columns(self, space: Any) -> dict[str, Column]:
        return {"born": lambda genes, step: np.full(len(genes), float(step))}

    def places(self, competition: Competition, entrants: Array) -> Array:
        return self._oldest(competition, entrants.shape[1], self._spared(competition, entrants.shape[1]))

    def _oldest(self, competition: Competition, count: int, spared: Array) -> Array:
        born = competition.population.columns["born"]
        kept, born[spared] = born[spared], np.inf
        oldest = extremes.best(born, competition.pools, count)
        born[spared] = kept
        return oldest


class Conservative(Oldest):
    """The worse of the oldest member and a random other one. If `elitist`, not the best."""

    kind = "conservative"

    def places(self, competition: Competition, entrants: Array) -> Array:
        count = entrants.shape[1]
        spared = self._spared(competition, count)
        return self._tournaments(competition, count, 1, spared, self._oldest(competition, count, spared))


class Custom(Replacement):
    """`function(cost, count, rng)` returns `count` distinct indices into `cost`, where lower is better."""

    kind = "custom"

    function: UserFunction

    def places(self, competition: Competition, entrants: Array) -> Array:
        what = f"the replacement {self.function.name}"
        places = np.empty(entrants.shape, np.int64)
        pick(self.function.call, what, competition.cost, competition.pools, competition.keys, places)
        if (np.diff(np.sort(places)) == 0).any():
            raise InputError(f"{what} should return distinct indices")
        return places


@functools.lru_cache(1)
def _unmarked(size: int) -> Array:
    """`_kill` leaves it as it finds it, since making it anew would cost more than a whole step."""
    return np.zeros(size, np.uint8)


@kernel
def _kill(
    cost: Array,
    anchors: Array,
    offsets: Array,
    keys: Array,
    size: int,
    spared: Array,
    nominees: Array,
    taken: Array,
    places: Array,
) -> None:
    """Each place is the worst of `size` random members that are still free, and of its nominee if it has one."""
    for pool in range(len(places)):
        attempt, free, nominated = 0, len(offsets) - spared.shape[1] - nominees.shape[1], nominees.shape[1] > 0
        for row in spared[pool]:
            taken[row] = 1
        for i in range(nominees.shape[1]):
            taken[nominees[pool, i]] = 1
        for i in range(places.shape[1]):
            loser = nominees[pool, i] if nominated else -1
            for _ in range(size if free else 0):
                row = -1
                while row < 0 or taken[row]:
                    row, attempt = anchors[pool] + offsets[below(keys[pool], attempt, len(offsets))], attempt + 1
                loser = row if loser < 0 or cost[row] > cost[loser] else loser
            if nominated:
                taken[nominees[pool, i]] = 0
            places[pool, i], taken[loser] = loser, 1
        for row in spared[pool]:
            taken[row] = 0
        for row in places[pool]:
            taken[row] = 0
