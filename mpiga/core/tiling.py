"""Which rank holds which individuals.

Every population is a logical grid, numbered row by row: a torus as it stands, and islands with one island
to a line. A rank's share is a rectangle of it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.population import Pools, Population


@dataclass(frozen=True)
class Tiling:
    shape: tuple[int, int]
    splits: tuple[int, int]  # tiles down and across
    halo: tuple[int, int] = (0, 0)  # how far beyond its tile a rank keeps copies, down and across

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def owners(self) -> int:
        """How many ranks hold a tile. They are the first ones."""
        return self.splits[0] * self.splits[1]

    def owner(self, cells: Array) -> Array:
        y, x = np.divmod(cells, self.shape[1])
        down, across = self.splits
        ranks: Array = y * down // self.shape[0] * across + x * across // self.shape[1]
        return ranks

    def tile(self, rank: int) -> Tile:
        ys, xs = (
            range(-(-index * length // parts), -(-(index + 1) * length // parts))
            for index, length, parts in zip(divmod(rank, self.splits[1]), self.shape, self.splits, strict=True)
        )
        return Tile(self, ys, xs)

    def stripes(self, cells: int) -> Iterator[Tile]:
        """All cells in order, at most so many at a time: whole lines, or pieces of one."""
        (height, width), plain = self.shape, replace(self, halo=(0, 0))
        for y in range(0, height, lines := max(1, cells // width)):
            for x in range(0, width, cells):
                yield Tile(plain, range(y, min(y + lines, height)), range(x, min(x + cells, width)))


@dataclass(frozen=True)
class Tile:
    """A rank's rectangle. Its cells, framed by the halo, are stored line by line as a population's rows."""

    tiling: Tiling
    ys: range
    xs: range

    @property
    def size(self) -> int:
        return len(self.ys) * len(self.xs)

    @property
    def stored_shape(self) -> tuple[int, int]:
        return len(self.ys) + 2 * self.tiling.halo[0], len(self.xs) + 2 * self.tiling.halo[1]

    @property
    def stored_size(self) -> int:
        return self.stored_shape[0] * self.stored_shape[1]

    @cached_property
    def lines(self) -> Pools:
        """The rank's own rows, with a pool for each line of the tile."""
        starts = self.row_at(np.arange(self.ys.start, self.ys.stop), self.xs.start)
        return Pools(starts, np.arange(len(self.xs)))

    def overlap(self, other: Tile) -> Tile:
        pairs = (self.ys, other.ys), (self.xs, other.xs)
        return Tile(self.tiling, *(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs))

    def parts(self) -> dict[int, Tile]:
        """Of this rectangle, by the rank that holds them."""
        tiling, across = self.tiling, self.tiling.splits[1]
        corners = np.array([self.ys[0], self.ys[-1]]) * tiling.shape[1] + [self.xs[0], self.xs[-1]]
        (top, left), (bottom, right) = (divmod(rank, across) for rank in tiling.owner(corners).tolist())
        ranks = (y * across + x for y in range(top, bottom + 1) for x in range(left, right + 1))
        return {rank: self.overlap(tiling.tile(rank)) for rank in ranks}

    def view(self, population: Population, part: Tile | None = None) -> Population:
        """The rows that a part of this tile has in its population, with an axis down and one across."""
        part = part or self
        y, x = divmod(self.row_at(part.ys.start, part.xs.start), self.stored_shape[1])
        grids = {name: c.reshape(self.stored_shape + c.shape[1:]) for name, c in population.columns.items()}
        return Population(**{name: grid[y : y + len(part.ys), x : x + len(part.xs)] for name, grid in grids.items()})

    def cells(self, start: int = 0, stop: int | None = None) -> Array:
        """The numbers of a slice of the tile's cells."""
        width, places = self.tiling.shape[1], np.arange(*slice(start, stop).indices(self.size))
        _regrid(places, len(self.xs), width, self.ys.start * width + self.xs.start, cells := np.empty_like(places))
        return cells

    def rows(self, cells: Array) -> Array:
        rows = np.empty(len(cells), np.int64)
        _regrid(cells, self.tiling.shape[1], self.stored_shape[1], self.row_at(0, 0), rows)
        return rows

    def row_at(self, y: Any, x: Any) -> Any:
        """The row for a position in the tile or its halo, not wrapped round the torus."""
        above, left = self.tiling.halo
        return (y - self.ys.start + above) * self.stored_shape[1] + x - self.xs.start + left


@kernel
def _regrid(old: Array, old_width: int, new_width: int, origin: int, new: Array) -> None:
    """From the numbers of places in one grid to their numbers in another."""
    for i in range(len(old)):
        y = int((old[i] + 0.5) / old_width)  # exact below 2^51, and unlike an integer division it vectorizes
        new[i] = origin + old[i] + y * (new_width - old_width)
