"""All ranks of a run: how they start, agree that input is bad, and end together when one fails."""

import contextlib
import functools
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import numpy as np

from mpiga.errors import InputError, exit_status, explain
from mpiga.parallel.comm import Comm, Tag
from mpiga.parallel.launch import launched_ranks, load_mpi, under_launcher
from mpiga.parallel.waiting import wait_for

T = TypeVar("T")

_HEARING_SECONDS = 0.3  # for which a failed rank listens for others that have failed too


class World(Comm):
    def together(self, action: Callable[[], T]) -> T:
        """Run `action` on every rank. If any of them finds bad input, all raise the first such error."""
        if self.size == 1:
            return action()
        with self.guarded():
            try:
                value, problem = action(), None
            except InputError as error:
                problem = f"{error} (on rank {self.rank})" if self.rank else str(error)
        if problem := self.broadcast(self.reduce(problem, lambda first, second: first or second)):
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
        try:
            if not self._speaks_for_all():
                time.sleep(10)  # the speaker ends the job long before this
            error.add_note(f"on rank {self.rank} of {self.size}")
            sys.stdout.flush()
            print(explain(error), end="", file=sys.stderr, flush=True)
            if keep:
                keep(error)
            time.sleep(0.1)  # launchers drop output that is still on its way
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # MPI would add a message of its own
        finally:
            load_mpi().COMM_WORLD.Abort(exit_status(error))  # on a duplicate, MPICH would lose the status
        raise error

    def _speaks_for_all(self) -> bool:
        time.sleep(0.02 * math.log2(1 + self.rank))  # so that thousands do not all write to each other
        if self.poll(np.uint8, Tag.FAULT):
            return False
        notice = np.zeros(1, np.uint8)
        sent = [self.send(notice, rank, Tag.FAULT) for rank in range(self.size) if rank != self.rank]
        deadline = time.monotonic() + _HEARING_SECONDS
        while time.monotonic() < deadline:
            self.done(sent)
            if (heard := self.poll(np.uint8, Tag.FAULT)) and heard[0] < self.rank:
                return False
            time.sleep(0.005)
        return True


@contextlib.contextmanager
def open_world(mpi_comm: Any = None) -> Iterator[World]:
    """A private duplicate of the communicator, by default of all ranks. A lone process starts no MPI."""
    if mpi_comm is None and (under_launcher() or "mpi4py.MPI" in sys.modules):
        mpi_comm = _whole_job()
    if mpi_comm is not None and not (hasattr(mpi_comm, "Idup") and mpi_comm):
        raise InputError(f"comm should be an mpi4py communicator that this rank belongs to (got {mpi_comm!r})")
    if mpi_comm is None or mpi_comm.Get_size() == 1:
        yield World()
        return
    duplicate = _duplicate(mpi_comm)
    try:
        yield World(duplicate)
    finally:
        duplicate.Free()


def _duplicate(mpi_comm: Any) -> Any:
    duplicate, request = mpi_comm.Idup()
    wait_for(request.Test)
    return duplicate


@functools.cache
def _whole_job() -> Any:
    mpi = load_mpi()
    if not mpi.Is_initialized():
        mpi.Init()
    everyone = mpi.COMM_WORLD
    if everyone.Get_size() == 1 < launched_ranks():
        raise InputError(
            f"the launcher started {launched_ranks()} separate copies instead of one MPI job, because it does not "
            f"belong to this MPI library ({mpi.get_vendor()[0]}). Use `mpiga run -n`, the library's own mpiexec, "
            "or srun with --mpi=pmi2 (MPICH) or --mpi=pmix (Open MPI)"
        )
    if everyone.Get_size() > 1:
        # An uncaught error would leave the other ranks waiting, or be printed once by each of them.
        last_resort = World(_duplicate(everyone))
        sys.excepthook = lambda _type, error, _traceback: last_resort.abort(error)
    return everyone
