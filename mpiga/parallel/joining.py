"""How ranks come together for a run, and part as they exit."""

import atexit
import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from mpiga.core.background import repeating
from mpiga.core.errors import InputError, RunError
from mpiga.parallel import survivors
from mpiga.parallel.comm import Tag
from mpiga.parallel.launch import load_mpi, start_mpi, under_launcher
from mpiga.parallel.waiting import wait_for
from mpiga.parallel.world import World


@contextlib.contextmanager
def open_world(mpi_comm: Any = None) -> Iterator[World]:
    """A private duplicate of the communicator, by default of all ranks. A lone process starts no MPI."""
    everyone = None
    if mpi_comm is None and _uses_mpi():
        everyone, mpi_comm = whole_job(), load_mpi().COMM_WORLD
    if mpi_comm is not None and not (hasattr(mpi_comm, "Idup") and mpi_comm):
        raise InputError(f"comm should be an mpi4py communicator that this rank belongs to (got {mpi_comm!r})")
    if mpi_comm is None or mpi_comm.Get_size() == 1:
        yield World()
        return
    world = World(duplicate := _duplicate(mpi_comm, everyone))
    watching = repeating(lambda: world.check_vitals(range(world.vital)), 0.2)
    try:
        with watching if world.outlives_ranks else contextlib.nullcontext():
            yield world
            if world.outlives_ranks and (dead := world.broadcast(world.dead())):
                survivors.departed.append(duplicate.Get_group().Incl(dead))
    finally:
        duplicate.Free()


def only_this_rank() -> Any:
    return start_mpi().COMM_SELF if _uses_mpi() else None


def _uses_mpi() -> bool:
    return under_launcher() or "mpi4py.MPI" in sys.modules


def _duplicate(mpi_comm: Any, everyone: World | None = None) -> Any:
    living = set(survivors.living_ranks() if everyone and everyone.outlives_ranks else ())

    def check() -> None:
        if everyone and (farewell := everyone.poll(np.uint8, Tag.FAREWELL)):
            everyone.abort(RunError(f"rank {farewell[0]} has exited, but the others have gone on to another run"))
        if everyone and living:
            everyone.check_vitals(living)

    if survivors.departed:
        if everyone:
            survivors.roll_call(everyone, Tag.ROLL_CALL, check)
        return survivors.regroup(mpi_comm)
    copy, request = mpi_comm.Idup()

    def is_ready() -> bool:
        check()
        return bool(request.Test())

    wait_for(is_ready)
    return copy


@functools.cache
def whole_job() -> World:
    """Starts MPI. From then on an uncaught error on any rank ends all, with one message."""
    mpi = start_mpi()
    if mpi.COMM_WORLD.Get_size() == 1:
        return World()
    everyone, nothing = World(_duplicate(mpi.COMM_WORLD)), np.empty(0, np.uint8)
    sys.excepthook = lambda _type, error, _traceback: everyone.abort(error)

    @atexit.register
    def say_farewell() -> None:
        """To the next rank only: if any is left waiting, one that is has a predecessor that has gone."""
        if not mpi.Is_finalized():
            living = survivors.living_ranks() if survivors.departed else range(everyone.size)
            sent = everyone.send(nothing, living[(living.index(everyone.rank) + 1) % len(living)], Tag.FAREWELL)
            if everyone.outlives_ranks:  # in MPI_Finalize, this rank would not hear of another's error
                survivors.roll_call(everyone, Tag.LAST_CALL, lambda: everyone.check_vitals(needed=()))
            else:  # MPI wants every message received before it ends, and UCX complains on standard output
                wait_for(lambda: everyone.poll(np.uint8, Tag.FAREWELL))
            everyone.finish([sent])

    return everyone
