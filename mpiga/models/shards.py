"""One population in slices: each rank breeds and evaluates its own, from parents that it fetches."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from mpiga.algorithms import Generational, Search, Workspace
from mpiga.algorithms.breeder import Nursery, ParentSelector
from mpiga.algorithms.variation import RelativeCosts, Variation
from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.population import Batch, Pools, Population
from mpiga.core.streams import SELECTION, keys_for
from mpiga.models.fetch import Fetcher
from mpiga.models.local_population import LocalPopulation
from mpiga.selection import Tournament

_ROUND_BYTES = 2**23
_FEW_OWNERS = 4  # up to which all costs take less time to send than those of the entrants


class Shards(LocalPopulation):
    def _capacity(self) -> tuple[int, int]:
        return self.setup.algorithms[0].slots, self.tile.size

    def _start_searches(self) -> list[Search]:
        (algorithm,) = self.setup.algorithms
        if not isinstance(algorithm, Generational):  # it knows about shards itself
            return super()._start_searches()
        return [_ShardSearch(algorithm, self.share, self._variation(algorithm))]


class _ShardSearch(Search):
    """As in the whole population, child i takes cell i, and the survivors come last."""

    def __init__(self, settings: Generational, share: Workspace, variation: Variation) -> None:
        super().__init__(share, np.zeros(1, np.int64))
        self._settings, self._variation, self._owners = settings, variation, share.owners
        self._fetcher, self._cells = Fetcher(share.tile.tiling, share.owners), share.tile.xs
        self._selector = ParentSelector(self, settings.selections, variation.arity, distinct=settings.distinct)
        start, stop = self._cells.start, max(min(self._cells.stop, settings.births), self._cells.start)
        first, eldest = start // variation.siblings, start - start % variation.siblings
        self._matings = range(first, -(-stop // variation.siblings) if stop > start else first)
        self._nursery = Nursery(
            share, variation, np.array([eldest]), np.array([eldest - start]), skipped=start - eldest
        )
        self._births, self._survivor_rows = stop - eldest, np.arange(stop - start, len(self._cells))
        self._columns = sorted(share.population.columns.keys() - {"values", "learned"})
        self._parents = share.population.only(self._columns).blank(len(self._matings) * variation.arity)
        self._standing: RelativeCosts | None = None
        self._chosen, self._cost = np.empty(len(self._parents), np.int64), np.empty(0)

    @cached_property
    def _everyone(self) -> Pools:
        return Pools.runs(1, self._settings.population)

    def prepare(self, step: int) -> None:
        """Fetches the parents, the textbooks' intermediate population. Rounds keep the messages' copies small."""
        arity, own, winners = self._variation.arity, self.share.population.only(self._columns), self._winners(step)
        places = range(self._matings.start * arity, self._matings.stop * arity)
        most = (len(self.share.tile.tiling.tile(0).xs) // self._variation.siblings + 2) * arity  # on any rank
        for start in range(0, most, size := max(_ROUND_BYTES // own.row_bytes, 1)):
            part = slice(start, start + size)
            self._chosen[part] = start + self._fetcher.fetch(own, winners(places[part]), self._parents[part])[1]

    def _winners(self, step: int) -> Callable[[range], Array]:
        """Gives the cells that are selected for some places among all the step's parents."""
        settings, variation, cost = self._settings, self._variation, self.share.population.cost
        selection = settings.selections[0].at(step - 1)
        is_plain = not (settings.selections[1:] or settings.distinct or variation.reads_standing or settings.gap < 1)
        if is_plain and isinstance(selection, Tournament) and selection.probability == 1:
            (key,) = keys_for(self.share.seed, SELECTION, step, self.islands)
            cost_of = self._fetcher.whole(cost).take if self._owners.size <= _FEW_OWNERS else self._fetch_cost
            return lambda places: selection.winners(key, places, settings.population, cost_of)
        self._cost, matings = self._fetcher.whole(cost), -(-settings.births // variation.siblings)
        self._standing = RelativeCosts(self._cost, self._everyone) if variation.reads_standing else None
        chosen = self._selector.mates(step, self._cost, self._everyone, matings).ravel()
        return lambda places: chosen[places.start : places.stop]

    def _fetch_cost(self, cells: Array) -> Array:
        fetched, rows = self._fetcher.fetch(self.share.population.only(["cost"]), cells)
        return fetched.cost.take(rows)

    def breed(self, step: int) -> Iterator[Batch]:
        chosen = self._chosen.reshape(1, len(self._matings), self._variation.arity)
        return self._nursery.children(step, self._births, self._parents, chosen, self._standing)

    def survive(self, step: int) -> None:
        share, settings = self.share, self._settings
        if self._selector.memory:
            self._selector.remember(step, self._cost, self._everyone)
        if settings.births + settings.elite == settings.population:
            survivors = self._elite()
        else:
            survivors = settings.survivors(self._cost, self._everyone, share.seed, step, self.islands)
        if len(survivors):
            own = survivors[self._survivor_rows + self._cells.start - settings.births]
            share.offspring.copy(self._survivor_rows, *self._fetcher.fetch(share.population, own))
        share.population, share.offspring = share.offspring, share.population

    def _elite(self) -> Array:
        count, cost = self._settings.elite, self.share.population.cost

        def best_of(first: Population, second: Population) -> Population:
            both = Population.join([first, second])
            return both.take(both.cost.argsort(kind="stable")[:count])

        rows = extremes.best(cost, self.pools, min(count, len(cost)))[0]
        return self._owners.agree(Population(cost=cost[rows], cell=rows + self._cells.start), best_of).columns["cell"]
