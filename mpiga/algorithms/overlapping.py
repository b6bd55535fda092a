"""Algorithms whose children must take their places from members of the population."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from pydantic import Field

from mpiga.algorithms.breeding import Breeding
from mpiga.algorithms.results import Results
from mpiga.algorithms.strategy import State
from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.pareto import pareto_cost
from mpiga.core.ranking import FAILED
from mpiga.core.signatures import signatures
from mpiga.core.streams import SURVIVAL, keys_for
from mpiga.operators import Column, Operator
from mpiga.replacement import Replacement
from mpiga.replacement.base import Competition
from mpiga.spaces import Space


class Overlapping(Breeding):
    """Unless children compete with their own parents, the best child is matched with the worst of the members that
    the replacement picks, and so on. With `if_not_worse`, that keeps the best of them all.
    """

    unique: bool = Field(default=False, kw_only=True)  # A child that equals a member is turned away.

    @property
    @abstractmethod
    def entry(self) -> Replacement:
        """How children enter the population."""

    def operators(self) -> Iterator[Operator]:
        yield from (*super().operators(), self.entry)

    def columns(self, space: Space) -> dict[str, Column]:
        columns = super().columns(space)
        if self.unique:
            columns["signature"] = lambda genes, _: signatures(genes).ravel()
        return columns

    def start(self) -> State:
        state = super().start()
        self._replacement = self.entry
        self._draws = self._replacement.draws
        self._unused_keys = np.zeros(len(self._lines), np.uint64)
        self._born: dict[int, Array] = {}
        if self._replacement.among_parents:
            self._breeder.parents = np.zeros((len(self._workspace.offspring), self.arity), np.int64)
        return state

    def tell(self, results: Results) -> None:
        births = results.births
        if births not in self._born or self._variation.culled:
            self._born[births] = self._breeder.born(births)
        self._admit(self._born[births])

    def _admit(self, entrants: Array) -> None:
        """`entrants` are rows of the offspring, with shape (islands, count). One whose cost is NaN is absent."""
        workspace = self._workspace
        if self._selector.memory:
            self._selector.remember(workspace.population.cost, self._pools)
        if self.unique:
            self._bar_duplicates(entrants)
        replacement = self._replacement.at(workspace.generation)
        keys = keys_for(workspace.seed, SURVIVAL, workspace.step, self._islands) if self._draws else self._unused_keys
        cost, child_cost = self._costs_to_compare(keys, entrants)
        competition = Competition(
            workspace.population, cost, self._pools, keys, workspace.offspring, child_cost, self._breeder.parents
        )
        is_matched = entrants.shape[1] > 1 and not replacement.among_parents
        if is_matched:
            entrants = _sorted_by(child_cost.take(entrants), entrants)[:, : self.population].copy()
        places = replacement.places(competition, entrants)
        if is_matched and replacement.kind != "worst":
            places = _sorted_by(-cost.take(places), places)
        replacement.admit(competition, entrants, places)

    def _costs_to_compare(self, keys: Array, entrants: Array) -> tuple[Array, Array]:
        """Those of the population, and those of the offspring."""
        population = self._workspace.population
        offspring = self._workspace.offspring
        if self._workspace.by_pareto:
            members = self._pools.rows
            is_absent = np.isnan(offspring.cost[entrants])
            values = np.hstack([population.values.take(members, axis=0), offspring.values.take(entrants, axis=0)])
            costs = self._workspace.ranking.costs(values.reshape(-1, values.shape[2])).reshape(*values.shape[:2], -1)
            costs[:, self.population :][is_absent] = FAILED
            ranks = self._pareto_cost(costs, keys)
            population.cost[members] = ranks[:, : self.population]
            offspring.cost[entrants] = np.where(is_absent, np.nan, ranks[:, self.population :])
        return population.cost, offspring.cost

    def _pareto_cost(self, costs: Array, keys: Array) -> Array:
        """One cost for each of an island's members and children, from their costs in several objectives."""
        return pareto_cost(costs)

    def _bar_duplicates(self, entrants: Array) -> None:
        members = self._workspace.population.columns["signature"]
        offspring = self._workspace.offspring
        table = np.empty(2 << (2 * entrants.shape[1]).bit_length() + 3, np.int64)
        _bar(members, offspring.columns["signature"], *self._pools, entrants, table, offspring.cost)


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
