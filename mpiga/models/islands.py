"""Separate populations that swap migrants now and then."""

import operator
from typing import Literal, Self

import numpy as np
from pydantic import Field

from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Batch, Population
from mpiga.core.settings import AnyCase
from mpiga.core.tiling import Tiling
from mpiga.models import topology
from mpiga.models.base import Algorithms, Model
from mpiga.models.local_population import LocalPopulation
from mpiga.models.migration import ImmigrantQueue, Immigrants, Migration, Policy
from mpiga.models.setup import Setup
from mpiga.operators import Column, Operator, Scope
from mpiga.parallel.comm import Comm
from mpiga.spaces import Space


class Islands(Operator, Policy, Model):
    """`count` islands, each with the algorithm's `population`. A list of algorithms is dealt out to them in turn.

    After every `interval` generations each island, with `probability`, sends `migrants` along its edges of the
    `topology`. The selection `emigrants` picks them, and `replacement` who makes way for those that `accept` lets in.
    If `asynchronous`, they enter an interval later, so that no island waits for them.
    """

    kind = "islands"

    trigger: AnyCase[Literal["interval", "convergence"]] = Field(default="interval", kw_only=True)
    start: AnyCase[Literal["overlapping", "separate"]] = Field(default="overlapping", kw_only=True)
    per_objective: bool = Field(default=False, kw_only=True)

    def resolve(self, algorithms: Algorithms, scope: Scope) -> tuple[Self, Algorithms]:
        sizes = {a.population for a in algorithms if "population" in a.model_fields_set} or {algorithms[0].population}
        if len(sizes) > 1:
            raise InputError(f"all islands have the same population, so give only one (got {sorted(sizes)})")
        (size,) = sizes
        if len(algorithms) > self.count:
            raise InputError(f"there are {len(algorithms)} algorithms, but only {self.count} islands")
        if self.migrants + (self.trigger == "convergence") >= size:
            raise InputError(f"migrants ({self.migrants}) must leave some of an island's population ({size})")
        topology.check(self.topology, self.count)
        for part in (self, self.emigrants, self.replacement):
            part.check(scope)
        self._check_ranking(scope)
        if self.replacement.among_parents or self.emigrants.memory:
            raise InputError(
                "migrants have no parents and no past on an island: use a replacement such as worst, random or "
                'kill_tournament, and emigrants without scaling "window"'
            )
        if self.asynchronous and (self.move or self.trigger != "interval"):
            raise InputError("asynchronous migrants are copies, sent at intervals; leave out move and trigger")
        if self.start == "separate" and not len(scope.space.varied):
            raise InputError(f'this {scope.space.kind} space has no axes to divide; use start = "overlapping"')
        return self, tuple(a if a.population == size else a.replace(population=size) for a in algorithms)

    def _check_ranking(self, scope: Scope) -> None:
        objectives = scope.ranking.objectives
        if self.per_objective and not 1 < objectives <= self.count:
            raise InputError("per_objective needs several objectives, and at least as many islands")
        if objectives > 1 and not self.per_objective and (self.accept != "always" or self.trigger != "interval"):
            raise InputError("an island has no best or mean of several objectives; use the default accept and trigger")

    def columns(self, space: Space) -> dict[str, Column]:
        return self.replacement.columns(space)

    def tiling(self, population: int, ranks: int) -> Tiling:
        return Tiling((self.count, population), (min(self.count, ranks), 1))

    def local_population(self, setup: Setup, owners: Comm) -> LocalPopulation:
        return _IslandPopulations(self, setup, owners)


class _IslandPopulations(LocalPopulation):
    refills_all_rows = False

    def __init__(self, model: Islands, setup: Setup, owners: Comm) -> None:
        self._model = model
        super().__init__(setup, owners)
        workspace = self.workspace
        self._interval = model.interval * workspace.steps_per_generation
        self._migration = Migration(model, workspace) if model.count > 1 and model.migrants else None
        self._waiting = ImmigrantQueue(model, workspace, self.state) if model.asynchronous and self._migration else None
        self._needs_completing |= model.per_objective
        self.may_refill = model.trigger == "convergence"
        if self.may_refill:
            self.state["best_when_checked"] = np.full(len(self.tile.ys), np.inf)
            self.state["to_restart"] = np.zeros(self.tile.stored_shape, bool)

    def flush(self) -> None:
        if self._waiting:
            self._waiting.put(self._received())

    def _ranks_by_pareto(self) -> bool:
        return super()._ranks_by_pareto() and not self._model.per_objective

    def _awaits_refill(self) -> bool:
        return self.may_refill and bool(self.state["to_restart"][0].any())

    def _complete(self, batch: Batch) -> None:
        super()._complete(batch)
        if self._model.per_objective:
            self._cost_on(batch.slots // self.line_slots, batch.candidates)

    def _cost_on(self, islands: Array, individuals: Population) -> None:
        costs = self.setup.ranking.costs(individuals.values[: len(islands)])
        individuals.cost[: len(islands)] = costs[np.arange(len(islands)), islands % costs.shape[1]]

    def _sample(self, cells: Array) -> Array:
        parts = self._model.count if self._model.start == "separate" else 1
        return self.setup.sample(self.step, cells, self.tile.tiling.shape[1], parts)

    def _refill_block(self, cells: Array) -> Batch:
        if self.is_founding:
            return super()._refill_block(cells)
        cells = cells[self.state["to_restart"].ravel()[self.tile.rows(cells)]]
        return Batch(cells, self.tile.rows(cells), Population(genes=self._sample(cells)))

    def _end_refill(self) -> None:
        if self._waiting:  # Their values are as old as the population's were.
            self._waiting.empty()
        if self.may_refill and not self.is_founding:
            self.state["to_restart"][:] = False
        if self.may_refill and not self.step:  # The first check compares with the first population.
            self._all_converged()
        super()._end_refill()
        self.is_refilling = self._awaits_refill()

    def _exchange(self, generation: int) -> None:
        if self.may_refill and not self._all_converged():
            return
        native_best = extremes.best(self.workspace.population.cost, self.tile.lines, int(self.may_refill))
        taken = self._migrate(self._migration, generation) if self._migration else np.empty(0, np.int64)
        if self.may_refill:
            self._mark_for_restart(np.append(native_best, taken))

    def _migrate(self, migration: Migration, generation: int) -> Array:
        """Returns the rows that immigrants have taken."""
        policy = self._model.at(generation)
        if self._waiting:  # Those that were sent last time have had a whole interval to come.
            self._waiting.put(self._received())
        vacated = migration.send(policy, generation)
        immigrants = self._waiting.immigrants if self._waiting else self._received()
        assert immigrants
        if "born" in immigrants.arrivals.columns:
            immigrants.arrivals.columns["born"][:] = self.step
        cost = migration.screen(policy, generation, immigrants)
        welcome = np.flatnonzero(~np.isnan(cost))
        for strategy in self._strategies:
            strategy.introduce(immigrants.arrivals.take(welcome), immigrants.line[welcome])
        taken = migration.admit(policy, generation, immigrants, cost, vacated)
        self.workspace.rank_by_pareto(self.tile.lines)
        return taken

    def _received(self) -> Immigrants | None:
        immigrants = self._migration.receive() if self._migration else None
        if immigrants and self._model.per_objective:
            self._cost_on(immigrants.line + self.tile.ys.start, immigrants.arrivals)
        return immigrants

    def _all_converged(self) -> bool:
        """Whether no island's best has improved since the last check."""
        cost = self.workspace.population.cost
        before = self.state["best_when_checked"]
        now = cost[extremes.best(cost, self.tile.lines, 1)[:, 0]]
        has_converged = bool((now >= before).all())
        before[:] = now
        return self.owners.agree(has_converged, operator.and_)

    def _mark_for_restart(self, kept: Array) -> None:
        """Each island keeps its best and its immigrants, and always draws at least its worst anew."""
        marks = self.state["to_restart"].ravel()
        marks[:] = True
        marks[kept] = False
        keeps_all = ~self.state["to_restart"].any(axis=1)
        marks[extremes.worst(self.workspace.population.cost, self.tile.lines, 1)[keeps_all]] = True
        self.is_refilling = True
