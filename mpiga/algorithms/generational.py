"""The generational GA: the children, all bred from one generation, make the next."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from mpiga.algorithms.breeding import Breeding
from mpiga.algorithms.results import Results
from mpiga.algorithms.strategy import Mode, State
from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.population import Pools
from mpiga.core.settings import Natural, SettingError, Several
from mpiga.core.streams import SURVIVAL, keys_for, uniforms
from mpiga.crossover import OnePoint
from mpiga.mutation import BitFlip
from mpiga.operators import Scope
from mpiga.selection import Roulette, Selection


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
    def offspring_rows(self) -> int:
        return max(self.slots, self.population)

    def start(self) -> State:
        workspace = self._workspace
        rows = workspace.offspring_rows
        # Survivors come last, so an equally good child takes over as the elite, and the search can cross plateaus.
        self._survivor_rows = Pools(self._lines * rows, self._pools.offsets[self.births :]).rows.ravel()
        self._only_elite_survive = self.births + self.elite == self.population
        has_all_lines = len(self._lines) == len(workspace.tile.ys)
        self._can_swap = has_all_lines and rows == self.population and not self.culling
        return super().start()

    def tell(self, results: Results) -> None:
        workspace = self._workspace
        population = workspace.population
        offspring = results.individuals
        if self._selector.memory:
            self._selector.remember(population.cost, self._pools)
        survivors = extremes.best(population.cost, self._pools, self.elite).ravel()
        if not self._only_elite_survive:
            survivors = self._with_random_survivors(survivors, self._pools)
        if self._can_swap:
            offspring.copy(self._survivor_rows, population, survivors)
            workspace.population = offspring
            workspace.offspring = population
        else:
            rows = self._pools.rows
            kept = population.take(survivors)
            population.copy(rows[:, : self.births].ravel(), offspring, self._breeder.born(self.births).ravel())
            population.put(rows[:, self.births :].ravel(), kept)
        if workspace.by_pareto:
            workspace.rank_by_pareto(self._pools)

    def _with_random_survivors(self, elite: Array, pools: Pools) -> Array:
        """The rows that no child replaces, under a generation gap."""
        rows = pools.rows
        keys = keys_for(self._workspace.seed, SURVIVAL, self._workspace.step, self._islands)
        luck = np.empty(rows.max() + 1)
        luck[rows] = uniforms(keys, self.population)
        luck[elite] = -1
        luckiest = extremes.in_order(luck[rows])[:, : self.population - self.births]
        return np.take_along_axis(rows, luckiest, axis=1).ravel()

    def why_not(self, mode: Mode) -> str | None:
        if mode not in ("sharded", "cellular"):
            return super().why_not(mode)
        if self.culling:
            return f"{self.culling.kind} crossover, which drops some children; use blend or arithmetic"
        if mode == "cellular" and self.gap < 1:
            return "a generation gap, since every cell breeds; the global and islands models can"
        if mode == "cellular" and (self.selections[1:] or self.selections[0].memory):
            return 'a list of selections or the scaling "window"; give one selection, with "worst" or "sigma"'
        return None


class Canonical(Generational):
    """Holland's GA on bit strings: proportional selection, one-point crossover, bit flips and no elite."""

    kind = "canonical"

    selection: Several[Selection] = Field(default=(Roulette(),), kw_only=True)
    elite: Natural = 0

    def defaults(self, scope: Scope) -> dict[str, Any]:
        return {"crossover": OnePoint(), "mutation": BitFlip()}
