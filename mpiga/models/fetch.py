"""Reading individuals of one population from whichever ranks hold them."""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.population import Population
from mpiga.core.tiling import Tiling
from mpiga.parallel.comm import Comm, Tag


class Fetcher:
    """For a tiling of one line. All owners call each method together."""

    def __init__(self, tiling: Tiling, owners: Comm) -> None:
        self._owners, self._me = owners, owners.rank
        self._starts = np.array([*(tiling.tile(rank).xs.start for rank in range(owners.size)), tiling.size])
        self._others = [
            (owners.rank + shift) % owners.size for shift in range(1, owners.size)
        ]  # not all the same first

    def fetch(self, own: Population, cells: Array, room: Population | None = None) -> tuple[Population, Array]:
        """Copies of these cells, made in `room` if it is given, and the row that each has there."""
        owners, fetched = self._owners, room or own.blank(len(cells))
        limits, (wanted, rows) = np.zeros(owners.size + 2, np.int64), np.empty((2, len(cells)), np.int64)
        _sort_by_owner(cells, self._starts, limits, wanted, rows)
        transfers = []
        for rank in self._others:
            part = slice(limits[rank], limits[rank + 1])
            transfers.append(owners.send(wanted[part], rank, Tag.REQUEST))
            if part.start < part.stop:
                transfers += [owners.receive(column, rank, Tag.FETCH) for column in vars(fetched[part]).values()]
        for rank in reversed(self._others):
            if len(request := owners.await_message(np.int64, Tag.REQUEST, rank)[1]):
                transfers += [owners.send(column, rank, Tag.FETCH) for column in vars(own.take(request)).values()]
        start, stop = limits[self._me : self._me + 2]
        fetched.copy(np.arange(start, stop), own, wanted[start:stop])
        owners.finish(transfers)
        return fetched, rows

    def whole(self, own: Array) -> Array:
        """A column of the whole population."""
        owners, whole = self._owners, np.empty(self._starts[-1], own.dtype)
        parts = np.split(whole, self._starts[1:-1])
        transfers = [owners.receive(parts[rank], rank, Tag.FETCH) for rank in self._others]
        transfers += [owners.send(own, rank, Tag.FETCH) for rank in self._others]
        parts[self._me][:] = own
        owners.finish(transfers)
        return whole


@kernel
def _sort_by_owner(cells: Array, starts: Array, limits: Array, wanted: Array, rows: Array) -> None:
    """A counting sort. `wanted` gets each cell's row on its owner, and `rows` each cell's place in that."""
    scale = (len(starts) - 1) / starts[-1]
    for i in range(len(cells)):
        rank = np.uint64(min(int(cells[i] * scale), len(starts) - 2))  # a division would take longer than this guess
        rows[i] = np.int64(rank) + (cells[i] >= starts[rank + np.uint64(1)]) - (cells[i] < starts[rank])
        limits[np.uint64(rows[i] + 2)] += 1
    for i in range(1, len(limits)):
        limits[i] += limits[i - 1]
    for i in range(len(cells)):
        rank, following = np.uint64(rows[i]), np.uint64(rows[i] + 1)
        rows[i] = limits[following]
        wanted[np.uint64(rows[i])], limits[following] = cells[i] - starts[rank], rows[i] + 1
