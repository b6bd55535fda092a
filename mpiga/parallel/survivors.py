"""Synchronizing between runs, and after the last, in a job that outlives its ranks."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mpiga.parallel.comm import Comm, Tag
from mpiga.parallel.launch import load_mpi
from mpiga.parallel.waiting import wait_for

departed: list[Any] = []  # groups of processes


def _living(mpi_comm: Any) -> Any:
    return functools.reduce(load_mpi().Group.Difference, departed, mpi_comm.Get_group())


def living_ranks() -> list[int]:
    """Of the whole job."""
    everyone = load_mpi().COMM_WORLD
    ranks: list[int] = _living(everyone).Translate_ranks(None, everyone.Get_group())
    return ranks


def roll_call(everyone: Comm, tag: Tag, check: Callable[[], None]) -> None:
    """Returns once all the living have come. Meanwhile it calls `check`, which may end the job."""

    def has_come(rank: int) -> bool:
        is_settled = bool(everyone.poll(np.uint8, tag, rank)) or rank in everyone.dead()
        check()
        return is_settled

    first, *others = living_ranks()
    partners, nothing = others if everyone.rank == first else [first], np.empty(0, np.uint8)
    sent = [] if everyone.rank == first else [everyone.send(nothing, first, tag)]
    for rank in partners:
        wait_for(functools.partial(has_come, rank))
    everyone.finish(sent or [everyone.send(nothing, rank, tag) for rank in partners])


def regroup(mpi_comm: Any) -> Any:
    """A new communicator of its living ranks. This blocks.

    In Open MPI 5.0 it can hang if another thread calls MPI meanwhile. Shrink can crash, and Ishrink and
    Create_group fail.
    """
    return load_mpi().Intracomm.Create_from_group(_living(mpi_comm), "mpiga")
