"""Non-blocking point-to-point messages between ranks."""

import pickle
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import RankDied
from mpiga.parallel.launch import is_fault_tolerant
from mpiga.parallel.waiting import wait_for


class Tag(IntEnum):
    WORK = 1
    VALUES = 2
    EXCHANGE = 3
    STRIPE = 4
    REDUCE = 5
    BROADCAST = 6
    FAULT = 7
    FAREWELL = 8
    RELAY = 9
    REQUEST = 10
    FETCH = 11
    ROLL_CALL = 12
    LAST_CALL = 13
    SCATTER = 14


class Transfer(NamedTuple):
    """A message under way. Its array must be left alone until it is done."""

    request: Any
    array: Array
    is_sent: bool


def as_words(data: bytes) -> Array:
    """Padded with zeros. Open MPI counts to 2^31, which in words is 16 GiB."""
    return np.frombuffer(data + bytes(-len(data) % 8), np.uint64)


class Comm:
    """The first `size` ranks of an mpi4py communicator. With none, a single process that never loads MPI.

    Where the job outlives its ranks, what is sent to a dead one is dropped, and what it was sending never comes.
    """

    def __init__(self, mpi_comm: Any = None, size: int | None = None) -> None:
        self._comm = mpi_comm
        self.rank: int = mpi_comm.Get_rank() if mpi_comm else 0
        self.size: int = size or (mpi_comm.Get_size() if mpi_comm else 1)
        self.is_root, self.outlives_ranks = self.rank == 0, bool(mpi_comm) and is_fault_tolerant()
        if mpi_comm:
            from mpi4py import MPI

            self._mpi = MPI

    def first(self, size: int) -> Comm:
        return Comm(self._comm, size)

    def send(self, array: Array, rank: int, tag: Tag) -> Transfer:
        try:
            return Transfer(self._comm.Isend(array, rank, tag), array, True)
        except self._mpi.Exception as error:
            self._expect_death(error)
            return Transfer(self._mpi.Request(), array, True)

    def receive(self, array: Array, rank: int, tag: Tag) -> Transfer:
        return Transfer(self._comm.Irecv(array, rank, tag), array, False)

    def poll(self, dtype: Any, tag: Tag, rank: int | None = None) -> tuple[int, Array] | None:
        """The sender and the flat contents of a message that has come, from `rank` or from anyone."""
        source, status = self._mpi.ANY_SOURCE if rank is None else rank, self._mpi.Status()
        try:
            # MPI promises only that repeated probes see a message: the first may just take it off the network.
            message = self._comm.Improbe(source, tag, status) or self._comm.Improbe(source, tag, status)
            if message is None:
                return None
            array = np.empty(status.Get_count(self._mpi.Datatype.fromcode(np.dtype(dtype).char)), dtype)
            self.finish([Transfer(message.Irecv(array), array, False)])
        except self._mpi.Exception as error:
            self._expect_death(error)
            return None
        except RankDied:
            return None
        return status.source, array

    def has_message(self, tag: Tag) -> bool:
        try:
            return bool(self._comm.Iprobe(self._mpi.ANY_SOURCE, tag))
        except self._mpi.Exception as error:
            self._expect_death(error)
            return False

    def await_message(self, dtype: Any, tag: Tag, rank: int | None = None) -> tuple[int, Array]:
        return wait_for(lambda: self.poll(dtype, tag, rank))

    def done(self, transfers: Sequence[Transfer]) -> bool:
        """Also lets MPI move them along."""
        for transfer in transfers:
            try:
                if not transfer.request.Test():
                    return False
            except self._mpi.Exception as error:
                self._expect_death(error)
                if not transfer.is_sent:
                    raise RankDied(self.dead()) from None
        return True

    def finish(self, transfers: Sequence[Transfer]) -> None:
        if not self.done(transfers):
            wait_for(lambda: self.done(transfers), sum(transfer.array.nbytes for transfer in transfers))

    def dead(self) -> list[int]:
        """The ranks that are known to have died. The news comes in as messages are polled for."""
        if not (self.outlives_ranks and self._comm.Ack_failed()):  # until then, probes for any sender fail
            return []
        failed, everyone = self._comm.Get_failed(), self._comm.Get_group()
        ranks: list[int] = failed.Translate_ranks(None, everyone)
        failed.Free()
        everyone.Free()
        return ranks

    def _expect_death(self, error: Any) -> None:
        deaths = self._mpi.ERR_PROC_FAILED, self._mpi.ERR_PROC_FAILED_PENDING
        if not (self.outlives_ranks and error.error_class in deaths):
            raise error
        self._comm.Ack_failed()

    # Ranks confer in small pickled messages along a binomial tree. mpi4py's own collectives for objects block.

    def reduce[T](self, value: T, merge: Callable[[T, T], T]) -> T:
        """On rank 0, all ranks' values merged in rank order."""
        for child in self.children():
            value = merge(value, self._receive_object(child, Tag.REDUCE))
        if self.rank:
            self._send_object(value, [self.parent()], Tag.REDUCE)
        return value

    def broadcast[T](self, value: T | None) -> T:
        """Rank 0's value, on every rank."""
        shared: Any = self._receive_object(self.parent(), Tag.BROADCAST) if self.rank else value
        if children := self.children():
            self._send_object(shared, children[::-1], Tag.BROADCAST)
        return shared  # type: ignore[no-any-return]

    def agree[T](self, value: T, merge: Callable[[T, T], T]) -> T:
        """All ranks' values merged, on every rank."""
        return self.broadcast(self.reduce(value, merge))

    def scatter[T](self, value_for: Callable[[int], T]) -> T:
        """Rank 0 calls `value_for` for each rank in turn, and each gets its own value."""
        if self.rank:
            return self._receive_object(0, Tag.SCATTER)  # type: ignore[no-any-return]
        for rank in range(1, self.size):
            self._send_object(value_for(rank), [rank], Tag.SCATTER)
        return value_for(0)

    def parent(self) -> int:
        return self.rank & (self.rank - 1)

    def children(self) -> list[int]:
        reach = min(self.rank & -self.rank or self.size, self.size - self.rank)
        return [self.rank + 2**level for level in range((reach - 1).bit_length())]

    def _send_object(self, value: object, ranks: list[int], tag: Tag) -> None:
        message = as_words(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
        self.finish([self.send(message, rank, tag) for rank in ranks])

    def _receive_object(self, rank: int, tag: Tag) -> Any:
        return pickle.loads(self.await_message(np.uint64, tag, rank)[1].data)
