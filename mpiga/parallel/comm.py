"""Non-blocking point-to-point messages between ranks."""

import pickle
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mpiga.arrays import Array
from mpiga.parallel.waiting import wait_for

T = TypeVar("T")


class Tag(IntEnum):
    WORK = 1
    VALUES = 2
    EXCHANGE = 3
    STRIPE = 4
    REDUCE = 5
    BROADCAST = 6
    FAULT = 7
    FAREWELL = 8


class Transfer(NamedTuple):
    """A message under way. Its array must be left alone until it is done."""

    request: Any
    array: Array


class Comm:
    """The first `size` ranks of an mpi4py communicator. With none, a single process that never loads MPI."""

    def __init__(self, mpi_comm: Any = None, size: int | None = None) -> None:
        self._comm = mpi_comm
        self.rank: int = mpi_comm.Get_rank() if mpi_comm else 0
        self.size: int = size or (mpi_comm.Get_size() if mpi_comm else 1)
        self.is_root = self.rank == 0
        if mpi_comm:
            from mpi4py import MPI

            self._anyone, self._status = MPI.ANY_SOURCE, MPI.Status()

    def first(self, size: int) -> "Comm":
        return Comm(self._comm, size)

    def send(self, array: Array, rank: int, tag: Tag) -> Transfer:
        return Transfer(self._comm.Isend(array, rank, tag), array)

    def receive(self, array: Array, rank: int, tag: Tag) -> Transfer:
        return Transfer(self._comm.Irecv(array, rank, tag), array)

    def poll(self, dtype: Any, tag: Tag, rank: int | None = None) -> tuple[int, Array] | None:
        """The sender and the flat contents of a message that has come, from `rank` or from anyone."""
        source = self._anyone if rank is None else rank
        # MPI promises only that repeated probes see a message: the first may just take it off the network.
        message = self._comm.Improbe(source, tag, self._status) or self._comm.Improbe(source, tag, self._status)
        if message is None:
            return None
        array = np.empty(self._status.count // np.dtype(dtype).itemsize, dtype)
        self.finish([Transfer(message.Irecv(array), array)])
        return self._status.source, array

    def await_message(self, dtype: Any, tag: Tag, rank: int | None = None) -> tuple[int, Array]:
        return wait_for(lambda: self.poll(dtype, tag, rank))

    @staticmethod
    def done(transfers: Sequence[Transfer]) -> bool:
        """Also lets MPI move them along."""
        return all(transfer.request.Test() for transfer in transfers)

    def finish(self, transfers: Sequence[Transfer]) -> None:
        if not self.done(transfers):
            wait_for(lambda: self.done(transfers), sum(transfer.array.nbytes for transfer in transfers))

    # Ranks confer in small pickled messages along a binomial tree. mpi4py's own collectives for objects block.

    def reduce(self, value: T, merge: Callable[[T, T], T]) -> T:
        """On rank 0, all ranks' values merged in rank order."""
        for child in self._children():
            value = merge(value, self._receive_object(child, Tag.REDUCE))
        if self.rank:
            self._send_object(value, [self._parent()], Tag.REDUCE)
        return value

    def broadcast(self, value: T | None) -> T:
        """Rank 0's value, on every rank."""
        shared: Any = self._receive_object(self._parent(), Tag.BROADCAST) if self.rank else value
        if children := self._children():
            self._send_object(shared, children[::-1], Tag.BROADCAST)
        return shared  # type: ignore[no-any-return]

    def _parent(self) -> int:
        return self.rank & (self.rank - 1)

    def _children(self) -> list[int]:
        reach = min(self.rank & -self.rank or self.size, self.size - self.rank)
        return [self.rank + 2**level for level in range((reach - 1).bit_length())]

    def _send_object(self, value: object, ranks: list[int], tag: Tag) -> None:
        message = np.frombuffer(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), np.uint8)
        self.finish([self.send(message, rank, tag) for rank in ranks])

    def _receive_object(self, rank: int, tag: Tag) -> Any:
        return pickle.loads(self.await_message(np.uint8, tag, rank)[1].data)
