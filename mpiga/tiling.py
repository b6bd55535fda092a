"""Which rank holds which individuals.

Every population is a logical grid, numbered row by row: a torus as it stands, and islands with one island
to a line. A rank's share is a rectangle of it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mpiga.arrays import Array
from mpiga.population import Pools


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

    def tile(self, rank: int) -> "Tile":
        ys, xs = (
            range(-(-index * length // parts), -(-(index + 1) * length // parts))
            for index, length, parts in zip(divmod(rank, self.splits[1]), self.shape, self.splits, strict=True)
        )
        return Tile(self, ys, xs)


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

    def cells(self, start: int, stop: int) -> Array:
        """The tile's cells that are numbered from `start` up to `stop`."""
        y, x = np.divmod(np.arange(self._count_below(start), self._count_below(stop)), len(self.xs))
        cells: Array = (y + self.ys.start) * self.tiling.shape[1] + x + self.xs.start
        return cells

    def rows(self, cells: Array) -> Array:
        return self.row_at(*np.divmod(cells, self.tiling.shape[1]))

    def row_at(self, y: Array, x: Array | int) -> Array:
        """The row for a position in the tile or its halo, not wrapped round the torus."""
        above, left = self.tiling.halo
        rows: Array = (y - self.ys.start + above) * self.stored_shape[1] + x - self.xs.start + left
        return rows

    def _count_below(self, cell: int) -> int:
        y, x = divmod(cell, self.tiling.shape[1])
        whole_lines = min(max(y - self.ys.start, 0), len(self.ys))
        part_line = min(max(x - self.xs.start, 0), len(self.xs)) if y in self.ys else 0
        return whole_lines * len(self.xs) + part_line
