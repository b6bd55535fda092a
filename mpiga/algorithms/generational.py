"""The generational GA: the children, all bred from one generation, make the next."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from mpiga.algorithms.breeder import Breeder
from mpiga.algorithms.breeding import Breeding
from mpiga.algorithms.search import Search, Workspace
from mpiga.algorithms.variation import Variation
from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.population import Batch, Pools
from mpiga.core.settings import Natural, SettingError, Several
from mpiga.core.streams import SURVIVAL, keys_for, uniforms
from mpiga.crossover import OnePoint
from mpiga.mutation import BitFlip
from mpiga.selection import Roulette, Selection
from mpiga.spaces import Space


class Generational(Breeding):
    """Children replace the share `gap` of the population, at random, but never the `elite` best.

    Survivors are not evaluated again.
    """

    kind = "generational"

    elite: Natural = 1
    gap: Annotated[float, Field(gt=0, le=1)] = 1.0

    @model_validator(mode="after")
    def _leave_room(self) -> Self:
        if self.elite >= self.population:
            raise SettingError(f"elite ({self.elite}) must be less than population ({self.population})")
        return self

    @property
    def births(self) -> int:
        return min(max(round(self.gap * self.population), 1), self.population - self.elite)

    @property
    def room(self) -> int:
        return max(self.slots, self.population)

    def survivors(self, cost: Array, pools: Pools, seed: int, step: int, islands: Array) -> Array:
        """The rows that no child replaces."""
        elite, count = extremes.best(cost, pools, self.elite), self.population - self.births
        if count == self.elite:
            return elite.ravel()
        luck, rows = np.empty(len(cost)), pools.rows
        luck[rows] = uniforms(keys_for(seed, SURVIVAL, step, islands), self.population)
        luck[elite] = -1
        return np.take_along_axis(rows, extremes.in_order(luck[rows])[:, :count], axis=1).ravel()

    def start(self, share: Workspace, lines: Array, variation: Variation) -> Search:
        return _GenerationalSearch(self, share, lines, variation)


class Canonical(Generational):
    """Holland's GA on bit strings: proportional selection, one-point crossover, bit flips and no elite."""

    kind = "canonical"

    selection: Several[Selection] = Field(default=(Roulette(),), kw_only=True)
    elite: Natural = 0

    def defaults(self, space: Space) -> dict[str, Any]:
        return {"crossover": OnePoint(), "mutation": BitFlip()}


class _GenerationalSearch(Search):
    def __init__(self, settings: Generational, share: Workspace, lines: Array, variation: Variation) -> None:
        super().__init__(share, lines)
        self._breeder = Breeder(self, settings.selections, variation, distinct=settings.distinct)
        self._births, self._survivors = settings.births, settings.survivors
        self._is_culled = bool(variation.culled)
        # Survivors come last, so an equally good child takes over as the elite, and the search can cross plateaus.
        self._survivor_rows = Pools(lines * share.room, self.pools.offsets[self._births :]).rows.ravel()
        self._can_swap = len(lines) == len(share.tile.ys) and share.room == settings.population and not self._is_culled

    def breed(self, step: int) -> Iterator[Batch]:
        return self._breeder.breed(step, self._births) if self.share.begins_generation(step) else iter(())

    def survive(self, step: int) -> None:
        share = self.share
        if not share.begins_generation(step):
            return
        self._breeder.remember(step)
        survivors = self._survivors(share.population.cost, self.pools, share.seed, step, self.islands)
        if self._can_swap:
            share.offspring.copy(self._survivor_rows, share.population, survivors)
            share.population, share.offspring = share.offspring, share.population
        else:
            rows, kept = self.pools.rows, share.population.take(survivors)
            share.population.copy(
                rows[:, : self._births].ravel(), share.offspring, self._breeder.born(self._births).ravel()
            )
            share.population.put(rows[:, self._births :].ravel(), kept)
        share.rank_by_pareto(self.pools)
