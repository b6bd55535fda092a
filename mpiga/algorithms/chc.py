"""CHC (Eshelman, 1991)."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mpiga.algorithms.overlapping import Overlapping, OverlappingSearch
from mpiga.algorithms.search import Search, Workspace
from mpiga.algorithms.variation import Variation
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
from mpiga.spaces import BinaryCoded, Bits, Space


class CHC(Overlapping):
    """Random pairs mate by HUX if half their Hamming distance exceeds d, and the best unique individuals survive.

    d starts at a quarter of the L bits, and falls by 1 when no child is accepted. Below 0, the best refills the
    population with copies that have the share r = `divergence` of their bits flipped, and d becomes r (1 - r) L.
    """

    kind = "chc"

    population: Annotated[int, Field(ge=2, lt=2**62)] = 50
    divergence: Annotated[float, Field(gt=0, lt=1)] = 0.35
    selection: Several[Selection] = Field(default=(InTurn(shuffled=True),), kw_only=True)
    unique: bool = Field(default=True, kw_only=True)

    @property
    def births(self) -> int:
        return self.population

    @property
    def entry(self) -> Replacement:
        return Worst(accept="if_better")

    @property
    def is_regular(self) -> bool:
        return False

    def defaults(self, space: Space) -> dict[str, Any]:
        return {"crossover": HUX(rate=1), "mutation": []}

    def resolve(self, scope: Scope) -> CHC:
        if not isinstance(scope.space, Bits | BinaryCoded) or scope.ranking.objectives > 1:
            raise InputError(
                "chc needs one objective on a bits or binary_coded space; steady_state and nsga2 with unique = true "
                "work on any"
            )
        if (settled := super().resolve(scope)).arity != 2:
            raise InputError("chc needs a crossover of two parents, such as hux")
        return settled

    def start(self, share: Workspace, lines: Array, variation: Variation) -> Search:
        return _CHCSearch(self, share, lines, variation)


class _CHCSearch(OverlappingSearch):
    def __init__(self, settings: CHC, share: Workspace, lines: Array, variation: Variation) -> None:
        super().__init__(settings, share, lines, variation)
        self._divergence, self._size = settings.divergence, settings.population
        self._threshold = self.line_state("threshold", share.space.genes / 4)
        self._breeder.parents = np.zeros((len(share.offspring), 2), np.int64)
        self._entrants = Pools(lines * share.room, np.arange(self._size)).rows
        self._present = np.zeros(len(share.offspring), bool)

    def breed(self, step: int) -> Iterator[Batch]:
        share, parents = self.share, self._breeder.parents
        assert parents is not None
        for batch in super().breed(step):
            first, second = parents[batch.rows].T
            distance = np.bitwise_count(share.population.genes[first] ^ share.population.genes[second]).sum(axis=1)
            threshold = self._threshold[batch.rows // share.room]
            present = self._present[batch.rows] = (distance / 2 > threshold) & (threshold >= 0)
            if present.any():
                yield batch.where(present)
        if share.begins_generation(step) and len(lines := self._converged()):
            yield self._cataclysm(step, lines)

    def survive(self, step: int) -> None:
        share = self.share
        if not share.begins_generation(step):
            return
        converged, entrants = self._converged(), self._entrants
        cost = share.offspring.cost[entrants]
        share.offspring.cost[entrants] = np.where(self._present[entrants], cost, np.nan)
        before = np.sort(share.population.cost[self.pools.rows])
        self._breeder.remember(step)
        self.enter(step, entrants)
        # A child gets in only by being better, so the sorted costs show whether any did.
        self._threshold[self.lines] -= (np.sort(share.population.cost[self.pools.rows]) == before).all(axis=1)
        if len(converged):
            share.offspring.cost[entrants] = cost
            pools = Pools(share.tile.lines.anchors[converged], self.pools.offsets)
            others = extremes.worst(share.population.cost, pools, self._size - 1)
            share.population.copy(others.ravel(), share.offspring, self._refill_rows(converged))
            self._threshold[converged] = self._divergence * (1 - self._divergence) * share.space.genes

    def _converged(self) -> Array:
        lines: Array = self.lines[self._threshold[self.lines] < 0]
        return lines

    def _refill_rows(self, lines: Array) -> Array:
        return Pools(lines * self.share.room, np.arange(self._size - 1)).rows.ravel()

    def _cataclysm(self, step: int, lines: Array) -> Batch:
        share = self.share
        best = extremes.best(share.population.cost, Pools(share.tile.lines.anchors[lines], self.pools.offsets), 1)
        parents = best.repeat(self._size - 1, axis=0)
        slots = Pools((lines + share.tile.ys.start) * share.slots, np.arange(self._size - 1)).rows.ravel()
        genes, brood = share.population.genes[parents[:, 0]], Brood(share.space, share.population, parents, 0 * slots)
        BitFlip(rate=self._divergence).mutate(brood, genes, keys_for(share.seed, SAMPLING, step, slots))
        return Batch(slots, self._refill_rows(lines), Population(genes=genes))
