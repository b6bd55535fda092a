"""One population in slices: each rank breeds and evaluates its own, from parents that it fetches."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from mpiga.algorithms import Generational, Results
from mpiga.algorithms.breeder import Breeder, ParentSelector
from mpiga.algorithms.strategy import State
from mpiga.algorithms.variation import RelativeCosts
from mpiga.algorithms.vectorized import Vectorized
from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.population import Batch, Pools, Population
from mpiga.core.streams import SELECTION, keys_for
from mpiga.models.fetch import Fetcher
from mpiga.models.local_population import LocalPopulation
from mpiga.selection import Tournament

_ROUND_BYTES = 2**23
_FEW_OWNERS = 4  # Up to so many, all costs take less time to send than those of the entrants.


class Shards(LocalPopulation):
    def _start_strategies(self) -> list[Vectorized]:
        settings = _ShardedGA.model_construct(**dict(self.setup.algorithms[0]))
        return [settings.bound(self.workspace, np.zeros(1, np.int64))]


class _ShardedGA(Generational):
    """As in the whole population, child i takes cell i, and the survivors come last."""

    is_sharded = True

    def start(self) -> State:
        workspace = self._workspace
        variation = self._variation
        siblings = variation.siblings
        self._fetcher = Fetcher(workspace.tile.tiling, workspace.owners)
        self._selector = ParentSelector(workspace, self._islands, self.selections, variation, self.distinct)
        start = workspace.tile.xs.start
        stop = max(min(workspace.tile.xs.stop, self.births), start)
        eldest = start - start % siblings
        self._matings = range(start // siblings, -(-stop // siblings) if stop > start else start // siblings)
        self._breeder = Breeder(workspace, variation, np.array([eldest]), np.array([eldest - start]), start - eldest)
        self._own_births = stop - eldest
        self._survivor_rows = np.arange(stop - start, len(workspace.tile.xs))
        self._columns = sorted(workspace.population.columns.keys() - {"values", "learned"})
        self._parents = workspace.population.only(self._columns).blank(len(self._matings) * variation.arity)
        self._chosen = np.empty(len(self._parents), np.int64)
        self._relative_costs: RelativeCosts | None = None
        self._cost = np.empty(0)
        return self._selector.state

    def prepare(self) -> None:
        """Fetches the parents, the textbooks' intermediate population. Rounds keep the messages' copies small."""
        arity = self._variation.arity
        own = self._workspace.population.only(self._columns)
        winners = self._winners()
        places = range(self._matings.start * arity, self._matings.stop * arity)
        most_on_any_rank = (len(self._workspace.tile.tiling.tile(0).xs) // self._variation.siblings + 2) * arity
        size = max(_ROUND_BYTES // own.row_bytes, 1)
        for start in range(0, most_on_any_rank, size):
            part = slice(start, start + size)
            self._chosen[part] = start + self._fetcher.fetch(own, winners(places[part]), self._parents[part])[1]

    def ask(self, count: int) -> Iterator[Batch]:
        chosen = self._chosen.reshape(1, len(self._matings), self._variation.arity)
        blocks = self._breeder.kept_blocks.get(self._own_births) or self._breeder.blocks(
            self._own_births, chosen.shape[1]
        )
        return (self._breeder.children(self._parents, chosen, self._relative_costs, block) for block in blocks)

    def tell(self, results: Results) -> None:
        workspace = self._workspace
        if self._selector.memory:
            self._selector.remember(self._cost, self._everyone)
        survivors = self._elite()
        if self.births + self.elite < self.population:
            survivors = self._with_random_survivors(survivors, self._everyone)
        if len(survivors):
            own = survivors[self._survivor_rows + workspace.tile.xs.start - self.births]
            workspace.offspring.copy(self._survivor_rows, *self._fetcher.fetch(workspace.population, own))
        workspace.population, workspace.offspring = workspace.offspring, workspace.population

    @cached_property
    def _everyone(self) -> Pools:
        return Pools.runs(1, self.population)

    def _winners(self) -> Callable[[range], Array]:
        """Gives the cells that are selected for some places among all the step's parents."""
        workspace = self._workspace
        variation = self._variation
        selection = self.selections[0].at(workspace.generation)
        is_plain = not (self.selections[1:] or self.distinct or variation.reads_standing)
        if is_plain and isinstance(selection, Tournament) and selection.probability == 1:
            (key,) = keys_for(workspace.seed, SELECTION, workspace.step, self._islands)
            are_few = workspace.owners.size <= _FEW_OWNERS
            cost_of = self._fetcher.whole(workspace.population.cost).take if are_few else self._fetch_cost
            return lambda places: selection.winners(key, places, self.population, cost_of)
        self._cost = self._fetcher.whole(workspace.population.cost)
        self._relative_costs = RelativeCosts(self._cost, self._everyone) if variation.reads_standing else None
        chosen = self._selector.select(self._cost, self._everyone, self.births).ravel()
        return lambda places: chosen[places.start : places.stop]

    def _fetch_cost(self, cells: Array) -> Array:
        fetched, rows = self._fetcher.fetch(self._workspace.population.only(["cost"]), cells)
        return fetched.cost.take(rows)

    def _elite(self) -> Array:
        workspace = self._workspace
        cost = workspace.population.cost

        def best_of(first: Population, second: Population) -> Population:
            both = Population.join([first, second])
            return both.take(both.cost.argsort(kind="stable")[: self.elite])

        rows = extremes.best(cost, self._pools, min(self.elite, len(cost)))[0]
        mine = Population(cost=cost[rows], cell=rows + workspace.tile.xs.start)
        return workspace.owners.agree(mine, best_of).columns["cell"]
