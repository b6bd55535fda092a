"""One individual in each cell of a torus, mating only with its neighbors."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from mpiga.algorithms import Algorithm, Breeding, Generational, Search, Workspace
from mpiga.algorithms.variation import RelativeCosts, Variation
from mpiga.core.arrays import Array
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
        if misfit := model._misfit(algorithm, scope):
            raise InputError(f"a torus cannot have {misfit}")
        return model, (algorithm.model_copy(update={"population": height * width}),)

    def _misfit(self, algorithm: Algorithm, scope: Scope) -> str | None:
        if scope.ranking.objectives > 1:
            return "several objectives, as its cells see no front; the global and islands models can"
        if not isinstance(algorithm, Generational):
            return (
                f"{algorithm.kind}, which needs a whole population; run that under the global or islands model, "
                "or give the torus generational or canonical with any operators"
            )
        if algorithm.gap < 1:
            return "a generation gap, since every cell breeds; the global and islands models can"
        if algorithm.crossovers and algorithm.crossovers[0].culled:
            return f"{algorithm.crossovers[0].kind} crossover, since a cell has one child; use blend or arithmetic"
        if algorithm.selections[1:] or algorithm.selections[0].memory:
            return 'a list of selections or the scaling "window"; give one selection, with "worst" or "sigma"'
        if algorithm.distinct and algorithm.arity - 1 > len(self.moves()):
            return f"{algorithm.arity} distinct parents in this neighborhood; use moore, or a larger radius"
        return None

    def moves(self) -> Array:
        assert self.shape
        return torus.neighbors(self.shape, self.radius, diagonal=self.neighborhood == "moore")

    def tiling(self, population: int, ranks: int) -> Tiling:
        assert self.shape
        return torus.cut(self.shape, self.radius, ranks)

    def settle(self, setup: Setup, owners: Comm) -> LocalPopulation:
        return _Torus(self, setup, owners)


class _Torus(LocalPopulation):
    def __init__(self, model: Cellular, setup: Setup, owners: Comm) -> None:
        self._model = model
        super().__init__(setup, owners)

    def _capacity(self) -> tuple[int, int]:
        return self.tile.tiling.shape[1], self.tile.stored_size

    def _start_searches(self) -> list[Search]:
        (algorithm,) = self.setup.algorithms
        assert isinstance(algorithm, Breeding)
        self._search = _CellularSearch(self._model, algorithm, self.share, self._variation(algorithm))
        return [self._search]

    def drop_step(self) -> None:
        self._search.halos.finish(self.share.offspring, self.share.offspring)


class _CellularSearch(Search):
    """Breeds the cells that other ranks copy first, so that the halos travel while it breeds the rest."""

    def __init__(self, model: Cellular, algorithm: Breeding, share: Workspace, variation: Variation) -> None:
        super().__init__(share, np.arange(len(share.tile.ys)))
        tile, owners = share.tile, share.owners
        self._selection, self._distinct, self._variation = algorithm.selections[0], algorithm.distinct, variation
        self._always = model.replacement == "always"
        self._offsets = model.moves() @ (tile.stored_shape[1], 1)
        if variation.arity == 1:  # with no crossover, the one parent is the resident or a neighbor
            self._offsets = np.sort(np.append(self._offsets, 0))
        outward, inward = torus.halo_routes(tile)
        self.halos = Exchange(owners, share.population, outward, inward)

        sent = np.zeros(tile.stored_size, bool)
        for rank, rows in outward.items():
            sent[rows] |= rank != owners.rank
        self._is_sent = tile.view(Population(sent=sent)).columns["sent"].ravel()
        border = np.concatenate([np.empty(0, np.int64), *self._blocks(sent=True)])
        self._border = [border[start : start + share.block] for start in range(0, len(border), share.block)]
        self._interior = list(self._blocks(sent=False)) if tile.size <= _MOST_KEPT else None
        self._border_size, self._told, self._eldest = int(sent.sum()), 0, np.zeros(share.block, np.int64)

    def _blocks(self, *, sent: bool) -> Iterator[Array]:
        for start in range(0, self.share.tile.size, block := self.share.block):
            if len(cells := self.share.tile.cells(start, start + block)[self._is_sent[start : start + block] == sent]):
                yield cells

    def breed(self, step: int) -> Iterator[Batch]:
        self._told = 0
        for cells in self._border:
            yield self._children(step, cells)
        border_is_final = 0 < self._border_size == self._told  # not if the caller asks ahead of telling
        for cells in self._interior or self._blocks(sent=False):
            if border_is_final:
                self.halos.start(self.share.offspring)
            yield self._children(step, cells)

    def _children(self, step: int, cells: Array) -> Batch:
        share, arity, generation, rows = self.share, self._variation.arity, step - 1, self.share.tile.rows(cells)
        selection, mates, pools = self._selection.at(generation), max(arity - 1, 1), Pools(rows, self._offsets)
        select = selection.select_distinct if self._distinct and mates > 1 else selection.select
        parents = np.empty((len(rows), arity), np.int64)
        parents[:, 0] = rows
        parents[:, -mates:] = select(
            Contenders(share.population.cost, pools, keys_for(share.seed, SELECTION, step, cells)), mates
        )
        brood = Brood(share.space, share.population, parents, self._eldest[: len(rows)], generation)
        if self._variation.reads_standing:
            cost = share.population.cost
            brood.inferiority = RelativeCosts(cost, pools).of(cost[parents[:, 0]], np.arange(len(rows)))
        return Batch(cells, rows, self._variation.children(step, brood, cells))

    def tell(self, batch: Batch) -> None:
        self._told += len(batch)
        if self._always:
            super().tell(batch)
        else:
            population = self.share.population
            not_worse = batch.candidates.cost <= population.cost.take(batch.rows)
            self.share.offspring.put_either(batch.rows, not_worse, batch.candidates, population)

    def survive(self, step: int) -> None:
        share = self.share
        self.halos.finish(share.offspring, share.offspring)
        share.population, share.offspring = share.offspring, share.population

    def refresh(self) -> None:
        self.halos.finish(self.share.population, self.share.population)
