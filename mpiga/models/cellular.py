"""One individual in each cell of a torus, mating only with its neighbors."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from mpiga.algorithms import Algorithm, Search, Setup
from mpiga.algorithms.variation import Genetic, Variation
from mpiga.arrays import Array
from mpiga.errors import InputError, notices
from mpiga.models import torus
from mpiga.models.base import Model
from mpiga.models.exchange import Exchange
from mpiga.parallel.comm import Comm
from mpiga.population import Batch, Pools, Population
from mpiga.settings import AnyCase, Count
from mpiga.streams import SELECTION, keys_for
from mpiga.tiling import Tiling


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

    def resolve(self, algorithm: Algorithm) -> tuple[Self, Algorithm]:
        height, width = shape = self.shape or _squarest(algorithm.population)
        if height * width < 2:
            raise InputError("a torus needs at least 2 cells")
        if "population" in algorithm.model_fields_set and algorithm.population != height * width:
            notices.warning("the population is the %d x %d torus, not %d", height, width, algorithm.population)
        return self.model_copy(update={"shape": shape}), algorithm.model_copy(update={"population": height * width})

    def tiling(self, algorithm: Algorithm, ranks: int) -> Tiling:
        assert self.shape
        return torus.cut(self.shape, self.radius, ranks)

    def start(self, algorithm: Algorithm, setup: Setup, owners: Comm) -> Search:
        assert isinstance(algorithm, Genetic)
        return _CellularSearch(self, algorithm, setup, owners)


def _squarest(cells: int) -> tuple[int, int]:
    height = next(n for n in range(min(math.isqrt(cells), 2**20), 0, -1) if cells % n == 0)
    return height, cells // height


class _CellularSearch(Search):
    """Breeds the cells that other ranks copy first, so that the halos travel while it breeds the rest."""

    def __init__(self, model: Cellular, algorithm: Genetic, setup: Setup, owners: Comm) -> None:
        super().__init__(setup)
        tile = self.tile
        self._selection, self._always = algorithm.selection, model.replacement == "always"
        self._variation = Variation(algorithm, self.space, self.seed)
        moves = torus.neighbors(tile.tiling.shape, model.radius, diagonal=model.neighborhood == "moore")
        self._offsets = moves @ (tile.stored_shape[1], 1)
        outward, inward = torus.halo_routes(tile)
        self._halos = Exchange(owners, self.population, outward, inward)

        sent = np.zeros(tile.stored_size, bool)
        for rank, rows in outward.items():
            sent[rows] |= rank != owners.rank
        cells = tile.cells(0, tile.tiling.size)
        rows = tile.rows(cells)
        self._border, self._interior = (self._blocks(cells[part], rows[part]) for part in (sent[rows], ~sent[rows]))
        self._border_size, self._told = int(sent.sum()), 0

    def _blocks(self, cells: Array, rows: Array) -> list[tuple[Array, Array]]:
        return [(cells[i : i + self.block], rows[i : i + self.block]) for i in range(0, len(cells), self.block)]

    def breed(self, step: int) -> Iterator[Batch]:
        self._told = 0
        for cells, rows in self._border:
            yield self._children(step, cells, rows)
        border_is_final = 0 < self._border_size == self._told  # not if the caller asks ahead of telling
        for cells, rows in self._interior:
            if border_is_final:
                self._halos.start(self.next)
            yield self._children(step, cells, rows)

    def _children(self, step: int, cells: Array, rows: Array) -> Batch:
        parents = np.empty((len(rows), self._variation.arity), np.int64)
        parents[:, 0] = rows
        keys = keys_for(self.seed, SELECTION, step, cells)
        pools = Pools(rows, self._offsets)
        parents[:, 1:] = self._selection.select(self.population.cost, pools, keys, parents.shape[1] - 1)
        genes = self._variation.children(step, self.population.genes, parents, cells, cells)
        return Batch(cells, rows, Population(genes=genes))

    def tell(self, step: int, batch: Batch) -> None:
        self._told += len(batch)
        if step == 0 or self._always:
            super().tell(step, batch)
        else:
            not_worse = batch.candidates.cost <= self.population.cost.take(batch.rows)
            self.next.put_either(batch.rows, not_worse, batch.candidates, self.population)

    def advance(self, step: int) -> None:
        self._halos.finish(self.next, self.next)
        super().advance(step)

    def restored(self) -> None:
        self._halos.finish(self.population, self.population)
