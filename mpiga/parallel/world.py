"""All ranks of a run: how they agree that input is bad, and end together when one fails."""

import contextlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Container, Iterator
from typing import Any, NoReturn

import numpy as np

from mpiga.core.errors import InputError, RankDied, exit_status, explain
from mpiga.parallel.comm import Comm, Tag, Transfer
from mpiga.parallel.launch import load_mpi

_HEARING_SECONDS = 0.3  # for which a failed rank listens for others that have failed too


class World(Comm):
    def __init__(self, mpi_comm: Any = None) -> None:
        super().__init__(mpi_comm)
        self.vital = self.size  # the run survives the death of ranks from this one on, if the job does
        self.allows_threads = self.size > 1 and self._mpi.Query_thread() == self._mpi.THREAD_MULTIPLE
        self._aborting = threading.Lock()

    # Where ranks may die, none but the first passes on what is for others.

    def parent(self) -> int:
        return 0 if self.outlives_ranks else super().parent()

    def children(self) -> list[int]:
        return list(range(1, self.size * self.is_root)) if self.outlives_ranks else super().children()

    @property
    def whereabouts(self) -> str:
        return f"on rank {self.rank} of {self.size}"

    @contextlib.contextmanager
    def in_groups(self, size: int) -> Iterator[tuple[Comm | None, Comm | None, Any]]:
        """The first ranks of all whole groups, on those ranks; and this rank's group, for us and for the user."""
        if size == 1:
            yield self, None, None
            return
        undefined, is_spare = load_mpi().UNDEFINED, self.rank >= self.size // size * size
        leaders = self._comm.Split(undefined if is_spare or self.rank % size else 0)
        ours, theirs = (self._comm.Split(undefined if is_spare else self.rank // size) for _ in range(2))
        yield Comm(leaders) if leaders else None, Comm(ours) if ours else None, theirs or None
        for comm in filter(None, (leaders, ours, theirs)):
            comm.Free()

    def together[T](self, action: Callable[[], T]) -> T:
        """Run `action` on every rank. If any of them finds bad input, all raise the first such error."""
        if self.size == 1:
            return action()
        with self.guarded():
            try:
                value, problem = action(), None
            except InputError as error:
                problem = f"{error} (on rank {self.rank})" if self.rank else str(error)
        if problem := self.agree(problem, lambda first, second: first or second):
            raise InputError(problem)
        return value

    @contextlib.contextmanager
    def guarded(self, keep: Callable[[BaseException], None] | None = None) -> Iterator[None]:
        """For work whose errors other ranks cannot know about: one ends the job, and is passed to `keep`."""
        try:
            yield
        except BaseException as error:
            if self.size > 1:
                self.abort(error, keep)
            if keep:
                keep(error)
            raise

    def abort(self, error: BaseException, keep: Callable[[BaseException], None] | None = None) -> NoReturn:
        """End all ranks. Of those that fail at about the same time, one tells the user."""
        self._aborting.acquire()  # against this rank's other threads
        status = exit_status(error)
        try:
            if speakers_status := self._give_way(status):
                if self.outlives_ranks:
                    self._follow(speakers_status)
                time.sleep(10)  # the speaker ends the job long before this
            if not isinstance(error, KeyboardInterrupt | RankDied):
                error.add_note(self.whereabouts)
            sys.stdout.flush()
            print(explain(error), end="", file=sys.stderr, flush=True)
            if keep:
                keep(error)
            time.sleep(0.1)  # launchers drop output that is still on its way
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # MPI would add a message of its own
        finally:
            if self.outlives_ranks:  # Abort would leave ranks running and lose the status; they go by the notice
                os._exit(status)
            load_mpi().COMM_WORLD.Abort(status)  # on a duplicate, MPICH would lose the status
        raise error

    def check_vitals(self, needed: Container[int]) -> None:
        """Ends the job, where the launcher does not, if a rank has failed or one of the `needed` has died.

        A rank that exits with an error does not count as dead for Open MPI, so only its notice tells.
        """
        has_failed = self.has_message(Tag.FAULT)
        if (lost := [rank for rank in self.dead() if rank in needed]) or has_failed:
            self.abort(RankDied(lost))

    def _give_way(self, status: int) -> int | None:
        """The exit status of another rank that has failed, if that is the one to speak."""
        time.sleep(0.02 * math.log2(1 + self.rank))  # so that thousands do not all write to each other
        if heard := self.poll(np.uint8, Tag.FAULT):
            return int(heard[1][0])
        sent, deadline = self._give_notice(status), time.monotonic() + _HEARING_SECONDS
        while time.monotonic() < deadline:
            self.done(sent)
            if (heard := self.poll(np.uint8, Tag.FAULT)) and heard[0] < self.rank:
                return int(heard[1][0])
            time.sleep(0.005)
        return None

    def _give_notice(self, status: int) -> list[Transfer]:
        notice = np.full(1, status, np.uint8)
        return [self.send(notice, rank, Tag.FAULT) for rank in range(self.size) if rank != self.rank]

    def _follow(self, status: int) -> NoReturn:
        time.sleep(1)  # until the speaker has stopped listening
        if self.is_root:  # it alone is sure to be connected with all
            self.done(self._give_notice(status))
        os._exit(status)
