"""Coordinate search as a member."""

import numpy as np

from mpiga.algorithms.adaptive import CoordinateSearch
from mpiga.algorithms.surrogate.archive import Archive
from mpiga.algorithms.surrogate.member import Staged
from mpiga.core.arrays import Array
from mpiga.core.population import Population


class LineSearch(Staged):
    """An attempt is one line."""

    share = 0.3

    def __init__(self, archive: Archive, search: CoordinateSearch) -> None:
        super().__init__(archive, search.population)
        self._search = search
        self.state["line"] = search.state

    def begin(self, rng: np.random.Generator) -> None:
        self._search.begin(rng.bit_generator.random_raw(1), self._archive.leader)

    def _plan(self, rng: np.random.Generator) -> Array:
        return self._search.propose(self._archive.leader)

    def _conclude(self, genes: Array, costs: Array, values: Array) -> bool:
        is_finished = self._search.learn(Population(cost=costs), self._archive.leader)
        self.state["line"]["attempts"] += is_finished
        return is_finished
