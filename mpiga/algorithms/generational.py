"""The generational GA: children replace all but the elite."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import model_validator

from mpiga.algorithms.search import Search, Setup
from mpiga.algorithms.variation import Genetic, Variation
from mpiga.arrays import Array
from mpiga.jit import kernel
from mpiga.population import Batch, Population
from mpiga.ranking import best
from mpiga.settings import Natural, SettingError
from mpiga.streams import SELECTION, keys_for


class Generational(Genetic):
    """Each generation keeps its `elite` best, which are not evaluated again, and breeds the rest."""

    kind = "generational"

    elite: Natural = 1

    @model_validator(mode="after")
    def _leave_room(self) -> Self:
        if self.elite >= self.population:
            raise SettingError(f"elite ({self.elite}) must be less than population ({self.population})")
        return self

    def start(self, setup: Setup) -> Search:
        return _GenerationalSearch(self, setup)


class _GenerationalSearch(Search):
    """Breeds all of a rank's islands together, so that many small ones cost no more than one large one."""

    def __init__(self, settings: Generational, setup: Setup) -> None:
        super().__init__(setup)
        self._selection, self._elite = settings.selection, settings.elite
        self._variation = Variation(settings, self.space, self.seed)
        self._islands = np.arange(self.tile.ys.start, self.tile.ys.stop)
        self._pools = self.tile.lines
        self._births = settings.population - settings.elite  # on each island
        # The elite come last, so an equally good child takes over and the search can cross plateaus.
        self._elite_rows = np.add.outer(self._pools.anchors, self._pools.offsets[self._births :]).ravel()

    def step_size(self, step: int) -> int:
        return self._births * self.tile.tiling.shape[0] if step else super().step_size(step)

    def breed(self, step: int) -> Iterator[Batch]:
        variation, births = self._variation, self._births
        arity, siblings = variation.arity, variation.siblings
        keys = keys_for(self.seed, SELECTION, step, self._islands)
        chosen = self._selection.select(self.population.cost, self._pools, keys, -(-births // siblings) * arity)
        first_slot, total = self.tile.ys.start * births, len(chosen) * births
        for start in range(0, total, self.block):
            count = min(self.block, total - start)
            slots = np.arange(first_slot + start, first_slot + start + count)
            rows, matings, parents = slots.copy(), slots.copy(), np.empty((count, arity), np.int64)
            _pair(chosen, self._pools.anchors, births, siblings, start, rows, matings, parents)
            genes = variation.children(step, self.population.genes, parents, matings, slots)
            yield Batch(slots, rows, Population(genes=genes))

    def advance(self, step: int) -> None:
        if step and self._elite:
            elite = best(self.population.cost, self._pools, self._elite)
            self.next.copy(self._elite_rows, self.population, elite)
        super().advance(step)


@kernel
def _pair(
    chosen: Array, anchors: Array, births: int, siblings: int, start: int, rows: Array, matings: Array, parents: Array
) -> None:
    """Gives a rank's children from number `start` on their rows and parents.

    `matings` comes with their slots, and leaves with those of their eldest siblings.
    """
    arity = parents.shape[1]
    island, child = divmod(start, births)
    mating, sibling = divmod(child, siblings)
    for i in range(len(rows)):
        rows[i] = anchors[island] + child
        matings[i] -= sibling
        for j in range(arity):
            turned = j + sibling if j + sibling < arity else j + sibling - arity
            parents[i, j] = chosen[island, np.uint64(mating * arity + turned)]
        child, sibling = child + 1, sibling + 1
        if child == births:
            island, child, mating, sibling = island + 1, 0, 0, 0
        elif sibling == siblings:
            mating, sibling = mating + 1, 0
