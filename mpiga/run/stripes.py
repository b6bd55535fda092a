"""Moving tables between their owners and rank 0, a stripe at a time, so that no rank needs room for a whole one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mpiga.algorithms.workspace import Workspace
from mpiga.core.population import Population
from mpiga.core.tiling import Tile
from mpiga.evaluation.pending import merged
from mpiga.models import LocalPopulation
from mpiga.parallel.comm import Comm, Tag
from mpiga.storage import stripe_rows

if TYPE_CHECKING:
    from mpiga.storage.format import LongTable


def collect(workspace: Workspace, owners: Comm) -> Iterator[Population]:
    """On rank 0, the population's stripes in logical order. Other owners must run through it too, and get nothing."""
    like, home = workspace.population, workspace.tile
    for stripe in home.tiling.stripes(stripe_rows(like.row_bytes)):
        if not owners.is_root:
            if (part := stripe.overlap(home)).size:
                _send(home.view(workspace.population, part), part, owners, 0)
            continue
        whole, parts = like.blank(stripe.size), stripe.parts()
        for rank, part in parts.items():
            if rank and len(parts) == 1:
                whole = _receive(like, part, owners, rank)
            else:
                source = (
                    part.view(_receive(like, part, owners, rank)) if rank else home.view(workspace.population, part)
                )
                stripe.view(whole, part)[:] = source
        yield whole


def gather(workspace: Workspace, owners: Comm) -> Population:
    """On rank 0, a copy of the whole population."""
    if owners.size == 1:
        return workspace.population.take(workspace.tile.lines.rows.ravel())
    whole, start = workspace.population.blank(workspace.tile.tiling.size if owners.is_root else 0), 0
    for stripe in collect(workspace, owners):
        whole[start : (start := start + len(stripe))] = stripe
    return whole


def distribute(workspace: Workspace, owners: Comm, stored: LongTable | Population | None) -> None:
    """Fill each owner's rows. Only rank 0 has what is `stored`."""
    like, home, start = workspace.population, workspace.tile, 0
    for stripe in home.tiling.stripes(stripe_rows(like.row_bytes)):
        if stored is None:
            if (part := stripe.overlap(home)).size:
                home.view(workspace.population, part)[:] = part.view(_receive(like, part, owners, 0))
            continue
        rows = stored[start : (start := start + stripe.size)]
        whole = rows if isinstance(rows, Population) else Population(**rows)
        for rank, part in stripe.parts().items():
            if rank:
                _send(stripe.view(whole, part), part, owners, rank)
            else:
                home.view(workspace.population, part)[:] = stripe.view(whole, part)


def collect_pending(table: Population, owners: Comm) -> tuple[int, Iterator[Population]]:
    """The same for the owners' pending evaluations: their count, and their stripes in slot order."""
    slots, rows = table.columns["slots"], stripe_rows(table.row_bytes)
    size, last = owners.agree((len(slots), slots.max(initial=0)), lambda a, b: (a[0] + b[0], max(a[1], b[1])))
    limits = slots.searchsorted(np.arange(0, last + rows + 1, rows))
    return size, (owners.reduce(table[limits[i] : limits[i + 1]], merged) for i in range(len(limits) - 1))


def distribute_pending(search: LocalPopulation, stored: LongTable | None) -> Iterator[Population]:
    """The stored entries for this owner's slots."""
    stripes = iter(stored or ())
    while stripe := search.owners.broadcast(next(stripes, {})):
        yield Population(**stripe).take(np.flatnonzero(search.holds(stripe["slots"])))


def _send(source: Population, part: Tile, owners: Comm, rank: int) -> None:
    parcel, words = Population(**{name: grid[0] for name, grid in source.columns.items()}).parcel(part.size)
    part.view(parcel)[:] = source
    owners.finish([owners.send(words, rank, Tag.STRIPE)])


def _receive(like: Population, part: Tile, owners: Comm, rank: int) -> Population:
    parcel, words = like.parcel(part.size)
    owners.finish([owners.receive(words, rank, Tag.STRIPE)])
    return parcel
