"""The geometry of a torus: neighborhoods, tiles and halos."""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.tiling import Tile, Tiling
from mpiga.models.exchange import Routes, routes


def neighbors(shape: tuple[int, int], radius: int, *, diagonal: bool) -> Array:
    """(dy, dx) of each neighbor. A small torus wraps onto itself, but no cell is listed twice."""
    down, across = (np.arange(-min(radius, (n - 1) // 2), min(radius, n // 2) + 1) for n in shape)
    moves = np.stack(np.meshgrid(down, across, indexing="ij"), axis=-1).reshape(-1, 2)
    distance = abs(moves).max(axis=1) if diagonal else abs(moves).sum(axis=1)
    within: Array = moves[(distance > 0) & (distance <= radius)]
    return within


def cut(shape: tuple[int, int], radius: int, ranks: int) -> Tiling:
    """The tiling whose largest tile, halo included, is smallest."""
    height, width = shape
    above, left = min(radius, height // 2), min(radius, width // 2)

    def burden(splits: tuple[int, int]) -> tuple[int, int]:
        ys, xs = -(-height // splits[0]), -(-width // splits[1])
        return (ys + above) * (xs + left), splits[1]  # whole lines are contiguous in memory

    options = ((down, min(ranks // down, width)) for down in range(1, min(ranks, height) + 1))
    return Tiling(shape, min(options, key=burden), (above, left))


def halo_routes(tile: Tile) -> tuple[Routes, Routes]:
    """The rows that a tile sends, and those that it receives. It may be its own neighbor."""
    tiling = tile.tiling
    cells, rows = _halo(tile)
    inward = routes(tiling.owner(cells), rows)
    me = tiling.owner(np.array(tile.ys.start * tiling.shape[1] + tile.xs.start))
    wanted = {rank: _halo(tiling.tile(rank))[0] for rank in inward}  # being neighbors is mutual
    return {rank: tile.rows(cells[tiling.owner(cells) == me]) for rank, cells in wanted.items()}, inward


def _halo(tile: Tile) -> tuple[Array, Array]:
    """The cell that each place in the halo copies, and its row."""
    (height, width), (above, left), ys, xs = tile.tiling.shape, tile.tiling.halo, tile.ys, tile.xs
    wide = range(xs.start - left, xs.stop + left)
    sides = (
        (range(ys.start - above, ys.start), wide),
        (range(ys.stop, ys.stop + above), wide),
        (ys, range(xs.start - left, xs.start)),
        (ys, range(xs.stop, xs.stop + left)),
    )
    y, x = np.hstack([np.mgrid[a.start : a.stop, b.start : b.stop].reshape(2, -1) for a, b in sides])
    return y % height * width + x % width, tile.row_at(y, x)
