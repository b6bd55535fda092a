"""Moving the population between its owners and rank 0, a stripe at a time, so that no rank needs room for it all."""

from collections.abc import Callable, Iterator

import numpy as np

from mpiga.algorithms import Share
from mpiga.arrays import Array, Table
from mpiga.models.exchange import routes
from mpiga.parallel.comm import Comm, Tag
from mpiga.population import Population
from mpiga.storage import stripes


def collect(share: Share, owners: Comm) -> Iterator[Population]:
    """On rank 0, the stripes in logical order. Other owners must run through it too, and get nothing."""
    population = share.population
    for start, stop, rows in _stripes(share):
        if not owners.is_root:
            if len(rows):
                _send(population, rows, owners, 0)
            continue
        stripe = population.blank(stop - start)
        for rank, places in _places(share, start, stop).items():
            if rank == 0:
                stripe.copy(places, population, rows)
            else:
                stripe.put(places, _receive(population, len(places), owners, rank))
        yield stripe


def gather(share: Share, owners: Comm) -> Population:
    """On rank 0, a copy of the whole population."""
    if owners.size == 1:
        return share.population.take(share.tile.lines.rows.ravel())
    whole, start = share.population.blank(share.tile.tiling.size if owners.is_root else 0), 0
    for stripe in collect(share, owners):
        whole.put(np.arange(start, start := start + len(stripe)), stripe)
    return whole


def distribute(share: Share, owners: Comm, read: Callable[[int, int], Table] | None) -> None:
    """Fill each owner's rows. Only rank 0 has `read`."""
    population = share.population
    for start, stop, rows in _stripes(share):
        if read is None:
            if len(rows):
                population.put(rows, _receive(population, len(rows), owners, 0))
            continue
        stripe = Population(**read(start, stop))
        for rank, places in _places(share, start, stop).items():
            if rank == 0:
                population.copy(rows, stripe, places)
            else:
                _send(stripe, places, owners, rank)


def _stripes(share: Share) -> Iterator[tuple[int, int, Array]]:
    """Each stripe's limits, and this rank's rows within it."""
    tile = share.tile
    for start, stop in stripes(tile.tiling.size, share.population.row_bytes):
        yield start, stop, tile.rows(tile.cells(start, stop))


def _places(share: Share, start: int, stop: int) -> dict[int, Array]:
    return routes(share.tile.tiling.owner(np.arange(start, stop)), np.arange(stop - start))


def _send(source: Population, rows: Array, owners: Comm, rank: int) -> None:
    parcel, words = source.parcel(len(rows))
    parcel.copy(np.arange(len(rows)), source, rows)
    owners.finish([owners.send(words, rank, Tag.STRIPE)])


def _receive(like: Population, size: int, owners: Comm, rank: int) -> Population:
    parcel, words = like.parcel(size)
    owners.finish([owners.receive(words, rank, Tag.STRIPE)])
    return parcel
