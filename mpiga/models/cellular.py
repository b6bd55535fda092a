"""One individual in each cell of a torus, mating only with its neighbors."""

from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Literal, Self, cast

import numpy as np
from pydantic import Field

from mpiga.algorithms import Breeding, Results, Strategy
from mpiga.algorithms.strategy import State
from mpiga.algorithms.variation import RelativeCosts
from mpiga.algorithms.vectorized import Vectorized
from mpiga.core.arrays import Array, Table
from mpiga.core.errors import InputError, notices
from mpiga.core.population import Batch, Pools, Population
from mpiga.core.settings import AnyCase, Count
from mpiga.core.streams import SELECTION, keys_for
from mpiga.core.tiling import Tiling
from mpiga.models import torus
from mpiga.models.base import Algorithms, Model
from mpiga.models.exchange import Exchange
from mpiga.models.local_population import LocalPopulation
from mpiga.models.setup import Setup
from mpiga.models.topology import squarest
from mpiga.operators import Brood, Scope
from mpiga.parallel.comm import Comm
from mpiga.selection.base import Contenders

_MOST_KEPT = 2**20  # numbers of cells, from step to step


class Cellular(Model):
    """A torus of `shape` (height, width); by default the squarest one that holds the algorithm's population.

    In each generation every cell mates with a neighbor chosen by the algorithm's selection, and has one child.
    `replacement` says when the child takes the cell. The algorithm's `elite` plays no part.
    """

    kind = "cellular"

    shape: tuple[Count, Count] | None = None
    neighborhood: AnyCase[Literal["von_neumann", "moore"]] = "von_neumann"
    radius: Annotated[int, Field(ge=1, le=100)] = 1
    replacement: AnyCase[Literal["if_not_worse", "always"]] = "if_not_worse"

    def resolve(self, algorithms: Algorithms, scope: Scope) -> tuple[Self, Algorithms]:
        _, (algorithm,) = super().resolve(algorithms, scope)
        height, width = shape = self.shape or squarest(algorithm.population)
        if height * width < 2:
            raise InputError("a torus needs at least 2 cells")
        if "population" in algorithm.model_fields_set and algorithm.population != height * width:
            notices.warning("the population is the %d x %d torus, not %d", height, width, algorithm.population)
        model = self.model_copy(update={"shape": shape})
        if obstacle := model._why_not(algorithm, scope):
            raise InputError(f"a torus cannot have {obstacle}")
        return model, (algorithm.model_copy(update={"population": height * width}),)

    def _why_not(self, algorithm: Strategy, scope: Scope) -> str | None:
        if scope.ranking.objectives > 1:
            return "several objectives, as its cells see no front; the global and islands models can"
        if obstacle := algorithm.why_not("cellular"):
            return obstacle
        breeding = cast(Breeding, algorithm)
        if breeding.distinct and breeding.arity - 1 > len(self.moves()):
            return f"{breeding.arity} distinct parents in this neighborhood; use moore, or a larger radius"
        return None

    def moves(self) -> Array:
        assert self.shape
        return torus.neighbors(self.shape, self.radius, diagonal=self.neighborhood == "moore")

    def tiling(self, population: int, ranks: int) -> Tiling:
        assert self.shape
        return torus.cut(self.shape, self.radius, ranks)

    def local_population(self, setup: Setup, owners: Comm) -> LocalPopulation:
        return _Torus(self, setup, owners)


class _Torus(LocalPopulation):
    def __init__(self, model: Cellular, setup: Setup, owners: Comm) -> None:
        self._model = model
        self._told = 0
        super().__init__(setup, owners)

    def tell(self, batch: Batch) -> None:
        self._told += len(batch)
        if self.is_refilling or self._model.replacement == "always":
            super().tell(batch)
            return
        batch.candidates.cost = self.setup.ranking.cost(batch.candidates.values)
        self._complete(batch)
        population = self.workspace.population
        is_not_worse = batch.candidates.cost <= population.cost.take(batch.rows)
        self.workspace.offspring.put_either(batch.rows, is_not_worse, batch.candidates, population)

    def drop_step(self) -> None:
        self._halos.finish(self.workspace.offspring, self.workspace.offspring)

    def resume(self, step: int, strategy_states: Mapping[int, Table], *, is_founding: bool) -> None:
        super().resume(step, strategy_states, is_founding=is_founding)
        self._halos.finish(self.workspace.population, self.workspace.population)

    def _capacity(self) -> tuple[int, int]:
        return self.tile.tiling.shape[1], self.tile.stored_shape[1]

    def _start_strategies(self) -> list[Vectorized]:
        self._halos = Exchange(self.owners, self.workspace.population, *torus.halo_routes(self.tile))
        lines = np.arange(len(self.tile.ys))
        settings = _CellularGA.model_construct(**dict(self.setup.algorithms[0]))
        moves = self._model.moves()
        return [settings.bound(self.workspace, lines, _moves=moves, _halos=self._halos, _told=self._count_told)]

    def _count_told(self) -> int:
        return self._told

    def _end_refill(self) -> None:
        self.is_founding = False
        self.is_refilling = False
        self._halos.finish(self.workspace.population, self.workspace.population)


class _CellularGA(Breeding):
    """It first breeds the cells that other ranks copy, so that the halos travel while it breeds the rest."""

    def start(self) -> State:
        workspace = self._workspace
        tile = workspace.tile
        self._moves: Array
        self._halos: Exchange
        self._told: Callable[[], int]  # It counts the candidates that the model has been told.
        self._offsets = self._moves @ (tile.stored_shape[1], 1)
        if self.arity == 1:  # With no crossover, the one parent is the resident or a neighbor.
            self._offsets = np.sort(np.append(self._offsets, 0))
        is_sent = np.zeros(tile.stored_size, bool)
        for rank, rows in torus.halo_routes(tile)[0].items():
            is_sent[rows] |= rank != workspace.owners.rank
        self._is_sent = tile.view(Population(is_sent=is_sent)).columns["is_sent"].ravel()
        border = np.concatenate([np.empty(0, np.int64), *self._blocks(are_sent=True)])
        self._border = [border[start : start + workspace.block] for start in range(0, len(border), workspace.block)]
        self._border_size = len(border)
        self._interior = list(self._blocks(are_sent=False)) if tile.size <= _MOST_KEPT else None
        self._eldest = np.zeros(workspace.block, np.int64)
        self._selection = self.selections[0]
        return {}

    def ask(self, count: int) -> Iterator[Batch]:
        before = self._told()
        for cells in self._border:
            yield self._children(cells)
        # The border is not final if the caller asks ahead of telling.
        is_border_final = 0 < self._border_size == self._told() - before
        for cells in self._interior or self._blocks(are_sent=False):
            if is_border_final:
                self._halos.start(self._workspace.offspring)
            yield self._children(cells)

    def tell(self, results: Results) -> None:
        workspace = self._workspace
        self._halos.finish(workspace.offspring, workspace.offspring)
        workspace.population, workspace.offspring = workspace.offspring, workspace.population

    def _blocks(self, *, are_sent: bool) -> Iterator[Array]:
        tile = self._workspace.tile
        block = self._workspace.block
        for start in range(0, tile.size, block):
            if len(cells := tile.cells(start, start + block)[self._is_sent[start : start + block] == are_sent]):
                yield cells

    def _children(self, cells: Array) -> Batch:
        workspace = self._workspace
        variation = self._variation
        cost = workspace.population.cost
        rows = workspace.tile.rows(cells)
        pools = Pools(rows, self._offsets)
        selection = self._selection.at(workspace.generation)
        mates = max(variation.arity - 1, 1)
        select = selection.select_distinct if self.distinct and mates > 1 else selection.select
        keys = keys_for(workspace.seed, SELECTION, workspace.step, cells)
        parents = np.empty((len(rows), variation.arity), np.int64)
        parents[:, 0] = rows
        parents[:, -mates:] = select(Contenders(cost, pools, keys), mates)
        brood = Brood(workspace.space, workspace.population, parents, self._eldest[: len(rows)], workspace.generation)
        if variation.reads_standing:
            brood.inferiority = RelativeCosts(cost, pools).of(cost[parents[:, 0]], np.arange(len(rows)))
        return Batch(cells, rows, variation.children(workspace.step, brood, cells))
