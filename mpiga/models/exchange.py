"""A fixed pattern of individuals sent between ranks, for migrants and halos alike."""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.population import Population
from mpiga.parallel.comm import Comm, Tag, Transfer

Routes = dict[int, Array]  # rows by rank; both ends list a pair's individuals in the same order


def routes(ranks: Array, rows: Array) -> Routes:
    return {int(rank): rows[ranks == rank] for rank in np.unique(ranks)}


class Exchange:
    """One message for each pair of ranks. Work done between `start` and `finish` overlaps the transfer."""

    def __init__(self, comm: Comm, like: Population, outward: Routes, inward: Routes) -> None:
        self._comm = comm
        self._local = (inward[comm.rank], outward[comm.rank]) if comm.rank in inward else None
        self._outward, self._inward = (
            [(rank, rows, *like.parcel(len(rows))) for rank, rows in side.items() if rank != comm.rank]
            for side in (outward, inward)
        )
        self._transfers: list[Transfer] | None = None

    def start(self, source: Population) -> None:
        """Send, unless that has been done. A repeated call lets MPI move the messages along."""
        if self._transfers is not None:
            self._comm.done(self._transfers)
            return
        self._transfers = [self._comm.receive(words, rank, Tag.EXCHANGE) for rank, _, _, words in self._inward]
        for rank, rows, parcel, words in self._outward:
            parcel.copy(np.arange(len(rows)), source, rows)
            self._transfers.append(self._comm.send(words, rank, Tag.EXCHANGE))

    def finish(self, source: Population, target: Population) -> None:
        self.start(source)
        if self._local:
            target.copy(self._local[0], source, self._local[1])
        self._comm.finish(self._transfers or [])
        self._transfers = None
        for _, rows, parcel, _ in self._inward:
            target.put(rows, parcel)
