"""Memory: refusing a population that cannot fit, and keeping the allocator out of the way."""

import socket
from collections import Counter

import numpy as np
import psutil

from mpiga.errors import InputError
from mpiga.parallel.comm import Comm
from mpiga.spaces import Space
from mpiga.tiling import Tiling

_LARGE_BYTES = 2**28


def population_bytes(space: Space, individuals: int) -> int:
    return individuals * (space.genome_bytes + 16)


def is_large(space: Space, tiling: Tiling) -> bool:
    """Whether the population is too large to gather on one rank unasked."""
    return population_bytes(space, tiling.size) > _LARGE_BYTES


def check_room(space: Space, tiling: Tiling, comm: Comm) -> None:
    """On all ranks together. Each owner needs two generations, and three numbers more for each individual."""
    rows = tiling.tile(comm.rank).stored_size if comm.rank < tiling.owners else 0
    host, need = socket.gethostname(), 2 * population_bytes(space, rows) + 24 * rows
    need = comm.broadcast(comm.reduce(Counter({host: need}), Counter.__add__))[host]
    if need > (room := psutil.virtual_memory().available):
        raise InputError(
            f"a population of {tiling.size:,} with {space.size:,} genes each needs {need / 1e9:,.1f} GB of memory "
            f"on one host, which has {room / 1e9:,.1f} GB free; make it smaller, or spread islands or a torus "
            "over more hosts"
        )


def keep_freed_blocks() -> None:
    """glibc hands freed arrays back to the system, and faults them in again, unless it has seen a larger one."""
    np.empty(2**25 - 2**16, np.uint8)
