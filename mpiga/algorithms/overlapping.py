"""The engine of every algorithm whose children must take their places from members of the population."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from pydantic import Field

from mpiga.algorithms.breeder import Breeder
from mpiga.algorithms.breeding import Breeding
from mpiga.algorithms.foresight import EagerBreeder
from mpiga.algorithms.search import Search, Workspace
from mpiga.algorithms.shortlists import Doomed, Leaders, pays_to_list
from mpiga.algorithms.variation import Variation
from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.pareto import pareto_cost
from mpiga.core.population import Batch
from mpiga.core.ranking import FAILED
from mpiga.core.signatures import signatures
from mpiga.core.streams import SURVIVAL, keys_for
from mpiga.operators import Column, Operator
from mpiga.replacement import Replacement
from mpiga.replacement.base import Competition, Queueing
from mpiga.selection import Best, Random, Rank, Tournament
from mpiga.spaces import Space


class Overlapping(Breeding):
    unique: bool = Field(default=False, kw_only=True)  # a child that equals a member is turned away

    @property
    @abstractmethod
    def entry(self) -> Replacement: ...

    @property
    def births_in_generation(self) -> int:
        return self.births

    def operators(self) -> Iterator[Operator]:
        yield from (*super().operators(), self.entry)

    def columns(self, space: Space) -> dict[str, Column]:
        return super().columns(space) | (
            {"signature": lambda genes, _: signatures(genes).ravel()} if self.unique else {}
        )

    def start(self, share: Workspace, lines: Array, variation: Variation) -> Search:
        return OverlappingSearch(self, share, lines, variation)


class OverlappingSearch(Search):
    """Unless children compete with their own parents, the best child is matched with the worst of the members that
    the replacement picks, and so on. With `if_not_worse`, that keeps the best of them all.
    """

    def __init__(self, settings: Overlapping, share: Workspace, lines: Array, variation: Variation) -> None:
        super().__init__(share, lines)
        self._replacement, self._unique = settings.entry, settings.unique
        draws_few = all(isinstance(selection, Tournament | Rank | Random) for selection in settings.selections)
        is_eager = draws_few and variation.is_foreseeable and len(lines) == 1 and 3 * settings.births <= settings.steps
        self._breeder = (EagerBreeder if is_eager else Breeder)(
            self, settings.selections, variation, distinct=settings.distinct
        )
        self._eager = self._breeder if isinstance(self._breeder, EagerBreeder) else None
        self._doomed: Doomed | None = None
        self._leaders: Leaders | None = None
        if settings.steps > 1 and not share.by_pareto and pays_to_list(self.pools, settings.births):
            self._start_shortlists(selects_best=any(isinstance(s, Best) for s in settings.selections))
        self._births, self._per_generation = settings.births, settings.births_in_generation
        self._draws, self._unused_keys = self._replacement.draws, np.zeros(len(lines), np.uint64)
        self._born: dict[int, Array] = {}
        self._is_culled = bool(variation.culled)
        if self._replacement.among_parents:
            self._breeder.parents = np.zeros((len(share.offspring), variation.arity), np.int64)

    def _start_shortlists(self, *, selects_best: bool) -> None:
        if isinstance(self._replacement, Queueing):
            self._doomed = Doomed(self.pools, self._replacement)
        if len(self.lines) == 1 and (selects_best or self._replacement.spares_best):
            self._leaders = Leaders(self.pools)
            self._breeder.consult(self._leaders if selects_best else None)

    def _births_in(self, step: int) -> int:
        """A generation's last step may be short. Another island's algorithm may have more steps than this one."""
        left = self._per_generation - (step - 1) % self.share.steps * self._births
        return self._births if left >= self._births else max(left, 0)

    def breed(self, step: int) -> Iterator[Batch]:
        births = self._births_in(step)
        return self._breeder.breed(step, births) if births else iter(())

    def survive(self, step: int) -> None:
        if births := self._births_in(step):
            if self._is_culled or births not in self._born:
                self._born[births] = self._breeder.born(births)
            self._breeder.remember(step)
            self.enter(step, self._born[births])
        if step % self.share.steps == 0:  # migrants may come
            self.refresh()

    def refresh(self) -> None:
        for memory in (self._eager, self._doomed, self._leaders):
            if memory:
                memory.forget()

    def enter(self, step: int, entrants: Array) -> None:
        """`entrants` are rows of the offspring, with shape (islands, count). One whose cost is NaN is absent."""
        share, replacement = self.share, self._replacement.at(self.share.generation(step))
        if self._unique:
            self._bar_duplicates(entrants)
        keys = keys_for(share.seed, SURVIVAL, step, self.islands) if self._draws else self._unused_keys
        cost, child_cost = self.judge(keys, entrants)
        leaders, parents = self._leaders.holding(cost) if self._leaders else None, self._breeder.parents
        doomed = self._doomed.holding(share.population, cost, entrants.shape[1]) if self._doomed else None
        competition = Competition(
            share.population, cost, self.pools, keys, share.offspring, child_cost, parents, leaders, doomed
        )
        is_matched = entrants.shape[1] > 1 and not replacement.among_parents
        if is_matched:
            entrants = _sorted_by(child_cost.take(entrants), entrants)[:, : len(self.pools.offsets)].copy()
        places = replacement.places(competition, entrants)
        if is_matched and replacement.kind != "worst":
            places = _sorted_by(-cost.take(places), places)
        taken = replacement.admit(competition, entrants, places)
        if self._eager:
            self._eager.note_replaced(taken)
        if self._leaders:
            self._leaders.note_replaced(cost, taken)

    def judge(self, keys: Array, entrants: Array) -> tuple[Array, Array]:
        """The costs by which members and children meet."""
        population, offspring = self.share.population, self.share.offspring
        if self.share.by_pareto:
            members, absent = self.pools.rows, np.isnan(offspring.cost[entrants])
            values = np.concatenate(
                [population.values.take(members, axis=0), offspring.values.take(entrants, axis=0)], axis=1
            )
            costs = self.share.ranking.costs(values.reshape(-1, values.shape[2])).reshape(*values.shape[:2], -1)
            costs[:, members.shape[1] :][absent] = FAILED
            ranks = pareto_cost(costs)
            population.cost[members] = ranks[:, : members.shape[1]]
            offspring.cost[entrants] = np.where(absent, np.nan, ranks[:, members.shape[1] :])
        return population.cost, offspring.cost

    def _bar_duplicates(self, entrants: Array) -> None:
        population, offspring = self.share.population, self.share.offspring
        table = np.empty(2 << (2 * entrants.shape[1]).bit_length() + 3, np.int64)
        hashes = population.columns["signature"], offspring.columns["signature"]
        _bar(*hashes, *self.pools, entrants, table, offspring.cost)


def _sorted_by(costs: Array, rows: Array) -> Array:
    """NaN comes last."""
    ordered: Array = rows.take(extremes.in_order(costs) + np.arange(0, rows.size, rows.shape[1])[:, None])
    return ordered


@kernel
def _bar(
    members: Array, children: Array, anchors: Array, offsets: Array, entrants: Array, table: Array, cost: Array
) -> None:
    """Gives NaN to each child whose signature an earlier child or a member has. The children go into a hash table."""
    mask = np.uint64(len(table) - 1)
    for pool in range(len(entrants)):
        for i in range(len(table)):
            table[i] = -1
        for i in range(entrants.shape[1] + len(offsets)):
            child = entrants[pool, i] if i < entrants.shape[1] else -1
            if child >= 0 and np.isnan(cost[child]):
                continue
            signature = children[child] if child >= 0 else members[anchors[pool] + offsets[i - entrants.shape[1]]]
            cell = signature & mask
            while table[cell] >= 0 and children[table[cell]] != signature:
                cell = cell + np.uint64(1) & mask
            if table[cell] >= 0:
                cost[child if child >= 0 else table[cell]] = np.nan
            elif child >= 0:
                table[cell] = child
