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

    def settle(self, setup: Setup, owners: Comm) -> LocalPopulation:
        return _IslandPopulations(self, setup, owners)


class _IslandPopulations(LocalPopulation):
    def __init__(self, model: Islands, setup: Setup, owners: Comm) -> None:
        self._model = model
        super().__init__(setup, owners)
        self._migration = Migration(model, self.share, owners) if model.count > 1 and model.migrants else None
        self._waiting = ImmigrantQueue(model, self.share) if model.asynchronous and self._migration else None
        self.may_renew, state = model.trigger == "convergence", self.share.state
        self._first_state = {name: rows.copy() for name, rows in state.items()}
        if self.may_renew:
            state["best_when_checked"] = np.full(len(self.tile.ys), np.inf)
            state["to_restart"] = np.zeros(self.tile.stored_shape, bool)

    def _ranks_by_pareto(self) -> bool:
        return super()._ranks_by_pareto() and not self._model.per_objective

    @property
    def is_refilling(self) -> bool:
        return self.is_founding or (self.may_renew and bool(self.share.state["to_restart"][0].any()))

    @property
    def is_regular(self) -> bool:
        return super().is_regular and (self.is_founding or not self.is_refilling)

    def tell(self, step: int, batch: Batch) -> None:
        if self._model.per_objective:
            self._cost_on(batch.slots // self.line_slots, batch.candidates)
        super().tell(step, batch)

    def advance(self, step: int) -> None:
        is_restart = self.is_refilling and not self.is_founding
        if is_restart:
            self._finish_restart()
        else:
            super().advance(step)

    def _finish_restart(self) -> None:
        self.share.state["to_restart"][:] = False
        for name, rows in self._first_state.items():
            self.share.state[name][:] = rows
        self._refilled()

    def _cost_on(self, islands: Array, individuals: Population) -> None:
        costs = self.setup.ranking.costs(individuals.values[: len(islands)])
        individuals.cost[: len(islands)] = costs[np.arange(len(islands)), islands % costs.shape[1]]

    def _sample(self, step: int, cells: Array) -> Array:
        parts = self._model.count if self._model.start == "separate" else 1
        return self.setup.sample(step, cells, self.tile.tiling.shape[1], parts)

    def _refill_block(self, step: int, cells: Array) -> Batch:
        if self.is_founding:
            return super()._refill_block(step, cells)
        cells = cells[self.share.state["to_restart"].ravel()[self.tile.rows(cells)]]
        return Batch(cells, self.tile.rows(cells), Population(genes=self._sample(step, cells)))

    def _end_generation(self, generation: int) -> None:
        if generation % self._model.interval or (self.may_renew and not self._all_converged()) or not generation:
            return
        share, policy, taken = self.share, self._model.at(generation), np.empty(0, np.int64)
        native_best = extremes.best(share.population.cost, self.tile.lines, int(self.may_renew))
        if self._migration:
            if self._waiting:  # those sent last time have had a whole interval to come
                self._waiting.seat(self._received())
            vacated = self._migration.send(policy, generation)
            immigrants = self._waiting.immigrants if self._waiting else self._received()
            assert immigrants
            if "born" in immigrants.arrivals.columns:
                immigrants.arrivals.columns["born"][:] = generation * share.steps
            taken = self._migration.admit(policy, generation, immigrants, vacated)
            share.rank_by_pareto(self.tile.lines)
        if self.may_renew:
            self._mark_for_restart(np.append(native_best, taken))

    def flush(self) -> None:
        super().flush()
        if self._waiting:
            self._waiting.seat(self._received())

    def _received(self) -> Immigrants | None:
        immigrants = self._migration.receive() if self._migration else None
        if immigrants and self._model.per_objective:
            self._cost_on(immigrants.line + self.tile.ys.start, immigrants.arrivals)
        return immigrants

    def _refilled(self) -> None:
        if self._waiting:  # their values are as old as the population's were
            self._waiting.empty()
        super()._refilled()

    def _all_converged(self) -> bool:
        """Whether no island's best has improved since the last check."""
        cost, before = self.share.population.cost, self.share.state["best_when_checked"]
        now = cost[extremes.best(cost, self.tile.lines, 1)[:, 0]]
        converged, before[:] = bool((now >= before).all()), now
        return self.owners.agree(converged, operator.and_)

    def _mark_for_restart(self, kept: Array) -> None:
        """Each island keeps its best and its immigrants, and always draws at least its worst anew."""
        marks, cost = self.share.state["to_restart"].ravel(), self.share.population.cost
        marks[:], marks[kept] = True, False
        full = ~self.share.state["to_restart"].any(axis=1)
        marks[extremes.worst(cost, self.tile.lines, 1)[full]] = True
