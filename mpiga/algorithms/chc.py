"""CHC (Eshelman, 1991)."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mpiga.algorithms.overlapping import Overlapping
from mpiga.algorithms.results import Results
from mpiga.algorithms.strategy import Mode, State, Strategy
from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Batch, Pools, Population
from mpiga.core.settings import Several
from mpiga.core.streams import SAMPLING, keys_for
from mpiga.crossover import HUX
from mpiga.mutation import BitFlip
from mpiga.operators import Brood, Scope
from mpiga.replacement import Replacement, Worst
from mpiga.selection import InTurn, Selection
from mpiga.spaces import BinaryCoded, Bits


class CHC(Overlapping):
    """Random pairs mate by HUX if half their Hamming distance exceeds d, and the best unique individuals survive.

    d starts at a quarter of the L bits, and falls by 1 when no child is accepted. Below 0, the best refills the
    population with copies that have the share r = `divergence` of their bits flipped, and d becomes r (1 - r) L.
    """

    kind = "chc"
    spaces = (Bits, BinaryCoded)
    takes_several_objectives = False

    population: Annotated[int, Field(ge=2, lt=2**62)] = 50
    divergence: Annotated[float, Field(gt=0, lt=1)] = 0.35
    selection: Several[Selection] = Field(default=(InTurn(shuffled=True),), kw_only=True)
    unique: bool = Field(default=True, kw_only=True)

    @property
    def entry(self) -> Replacement:
        return Worst(accept="if_better")

    @property
    def is_regular(self) -> bool:
        return False

    def defaults(self, scope: Scope) -> dict[str, Any]:
        return {"crossover": HUX(rate=1), "mutation": []}

    def resolve(self, scope: Scope) -> CHC:
        if not isinstance(scope.space, self.spaces) or scope.ranking.objectives > 1:
            raise InputError(
                "chc needs one objective on a bits or binary_coded space; steady_state and nsga2 with unique = true "
                "work on any"
            )
        if (resolved := super().resolve(scope)).arity != 2:
            raise InputError("chc needs a crossover of two parents, such as hux")
        return resolved

    def why_not(self, mode: Mode) -> str | None:
        if mode == "asynchronous":
            return "chc, whose threshold and restarts go by whole generations; use steady_state with unique = true"
        return Strategy.why_not(self, mode)

    def start(self) -> State:
        state = super().start()
        offspring_rows = len(self._workspace.offspring)
        self._breeder.parents = np.zeros((offspring_rows, 2), np.int64)
        self._entrants = Pools(self._lines * self._workspace.offspring_rows, np.arange(self.population)).rows
        self._has_mated = np.zeros(offspring_rows, bool)
        return state | {"threshold": np.full(len(self._lines), self.space.genes / 4)}

    def ask(self, count: int) -> Iterator[Batch]:
        genes = self._workspace.population.genes
        assert self.parents is not None
        for batch in super().ask(count):
            first, second = self.parents[batch.rows].T
            distance = np.bitwise_count(genes[first] ^ genes[second]).sum(axis=1)
            threshold = self.state["threshold"][self._lines.searchsorted(batch.rows // self._workspace.offspring_rows)]
            mates = (distance / 2 > threshold) & (threshold >= 0)
            self._has_mated[batch.rows] = mates
            if mates.any():
                yield batch.where(mates)
        if (has_converged := self.state["threshold"] < 0).any():
            yield self._cataclysm(has_converged)

    def tell(self, results: Results) -> None:
        population = self._workspace.population
        offspring = results.individuals
        threshold = self.state["threshold"]
        has_converged = threshold < 0
        entrants = self._entrants
        cost = offspring.cost[entrants]
        offspring.cost[entrants] = np.where(self._has_mated[entrants], cost, np.nan)
        before = np.sort(population.cost[self._pools.rows])
        self._admit(entrants)
        # A child gets in only by being better, so the sorted costs show whether any did.
        threshold -= (np.sort(population.cost[self._pools.rows]) == before).all(axis=1)
        if has_converged.any():
            offspring.cost[entrants] = cost
            others = extremes.worst(population.cost, self._some_pools(has_converged), self.population - 1)
            population.copy(others.ravel(), offspring, entrants[has_converged, :-1].ravel())
            threshold[has_converged] = self.divergence * (1 - self.divergence) * self.space.genes

    def _some_pools(self, mask: Array) -> Pools:
        return self._pools._replace(anchors=self._pools.anchors[mask])

    def _cataclysm(self, has_converged: Array) -> Batch:
        workspace = self._workspace
        best = extremes.best(workspace.population.cost, self._some_pools(has_converged), 1)
        parents = best.repeat(self.population - 1, axis=0)
        slots = Pools(self._islands[has_converged] * workspace.slots, np.arange(self.population - 1)).rows.ravel()
        genes = workspace.population.genes[parents[:, 0]]
        brood = Brood(self.space, workspace.population, parents, np.zeros_like(slots))
        BitFlip(rate=self.divergence).mutate(brood, genes, keys_for(workspace.seed, SAMPLING, workspace.step, slots))
        return Batch(slots, self._entrants[has_converged, :-1].ravel(), Population(genes=genes))
