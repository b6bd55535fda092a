"""Which ranks share a host, its cores, or an evaluation."""

import contextlib
import os
import socket
from collections.abc import Iterator
from typing import NamedTuple

import psutil

from mpiga.core.background import repeating
from mpiga.core.errors import RankDied
from mpiga.parallel.comm import Comm
from mpiga.parallel.world import World

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class Placement(NamedTuple):
    local_rank: int
    local_size: int
    cores: int  # this rank's share
    hosts: list[int]  # a number for the host of each rank
    neighbor: tuple[int, int]  # the next rank on this host, in a ring, and its process id


def place(comm: Comm) -> Placement:
    """On all ranks together."""
    allowed = frozenset(psutil.Process().cpu_affinity() if psutil.LINUX else range(os.cpu_count() or 1))
    hosts = comm.agree(
        {socket.gethostname(): [(comm.rank, allowed, os.getpid())]},
        lambda a, b: a | {h: a.get(h, []) + b[h] for h in b},
    )
    neighbors = hosts[socket.gethostname()]
    numbers = sorted((rank, number) for number, ranks in enumerate(hosts.values()) for rank, *_ in ranks)
    rivals = sum(bool(cores & allowed) for _, cores, _ in neighbors)
    local_rank = [rank for rank, *_ in neighbors].index(comm.rank)
    return Placement(
        local_rank,
        len(neighbors),
        max(1, len(allowed) // rivals),
        [n for _, n in numbers],
        neighbors[(local_rank + 1) % len(neighbors)][::2],
    )


def watching_neighbor(world: World, placement: Placement) -> contextlib.AbstractContextManager[None]:
    """Unless it is told otherwise, srun lets the others wait for a dead rank until the time limit."""
    rank, pid = placement.neighbor

    def look() -> None:
        if not psutil.pid_exists(pid):
            world.abort(RankDied([rank]))

    is_needed = "SLURM_STEP_NUM_TASKS" in os.environ and not world.outlives_ranks and rank != world.rank
    # A rank in a container of its own cannot see the others.
    return repeating(look, 1) if is_needed and psutil.pid_exists(pid) else contextlib.nullcontext()


@contextlib.contextmanager
def limited_threads(placement: Placement) -> Iterator[None]:
    """Holds libraries to this rank's cores, unless the user has set a number. Later ones and child programs too."""
    if placement.local_size == 1 or any(os.environ.get(name) for name in _THREAD_VARIABLES):
        yield
        return
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController()
    lower = {pool["prefix"]: min(pool["num_threads"], placement.cores) for pool in pools.info()}
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(placement.cores)))
    try:
        with pools.limit(limits=lower):
            yield
    finally:
        for name in _THREAD_VARIABLES:
            os.environ.pop(name, None)
