"""NSGA-III, which is NSGA-II with reference directions in place of crowding."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mpiga.algorithms.evolutionary import NSGA2
from mpiga.algorithms.strategy import State
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.pareto.directions import reference_directions
from mpiga.core.pareto.niching import Normalization, niche_cost
from mpiga.crossover import SBX
from mpiga.operators import Scope
from mpiga.spaces import Continuous

type Direction = tuple[Annotated[float, Field(ge=0)], ...]


class NSGA3(NSGA2):
    """For many objectives (Deb and Jain, 2014): the best of parents and children by front, then spread evenly over
    reference `directions`.

    Each direction has a weight for each objective. By default they are the finest lattice that the population can fill.
    """

    kind = "nsga3"

    directions: Annotated[tuple[Direction, ...], Field(min_length=1)] | None = None

    def defaults(self, scope: Scope) -> dict[str, Any]:
        as_published = {"crossover": SBX(eta=30, rate=1)} if isinstance(scope.space, Continuous) else {}
        return super().defaults(scope) | as_published

    def check(self, scope: Scope) -> None:
        count = scope.ranking.objectives
        for direction in self.directions or ():
            if len(direction) != count or not any(direction):
                raise InputError(
                    f"each of the directions of {self.kind} needs a weight for each objective ({count}), and one of "
                    f"them above 0 (got {list(direction)})"
                )
        super().check(scope)

    def start(self) -> State:
        state = super().start()
        if not self._workspace.by_pareto:
            return state
        count = self._workspace.ranking.objectives
        directions = np.array(self.directions) if self.directions else reference_directions(count, self.population)
        self._directions = directions / np.hypot.reduce(directions, axis=1, keepdims=True)
        self._normalization = Normalization.unknown(len(self._islands), count)
        self._draws = True
        return state | self._normalization._asdict()

    def _pareto_cost(self, costs: Array, keys: Array) -> Array:
        return niche_cost(costs, self._directions, self._normalization, keys)
