"""Memory: refusing a population that cannot fit, and keeping the allocator out of the way."""

import socket
from collections import Counter

import numpy as np
import psutil

from mpiga.algorithms.local_search_plan import LocalSearchPlan
from mpiga.core.errors import InputError
from mpiga.core.tiling import Tiling
from mpiga.models import Global
from mpiga.parallel.comm import Comm
from mpiga.run.plan import Plan
from mpiga.spaces import Space

_LARGE_BYTES = 2**28
# For each use of memory: what a refusal blames, and its cure.
_USES = {
    "population": (
        "a population",
        "make it smaller, or spread islands, a torus or a sharded population over more hosts",
    ),
    "traces": (
        "the local search in a population",
        "give it fewer evaluations or attempts, or make the population smaller",
    ),
    "workspace": (
        "the local search in a population",
        'its method keeps a value for each pair of genes, so use "l_bfgs_b" or "tnc"',
    ),
}


def population_bytes(space: Space, individuals: int) -> int:
    return individuals * (space.genome_bytes + 16)


def is_large(space: Space, tiling: Tiling) -> bool:
    """Whether the population is too large to gather on one rank unasked."""
    return population_bytes(space, tiling.size) > _LARGE_BYTES


def needed(plan: Plan, tiling: Tiling, rank: int) -> float:
    return sum(_needs(plan, tiling, rank).values())


def _needs(plan: Plan, tiling: Tiling, rank: int) -> dict[str, float]:
    """The bytes for each use. An owner needs its share, room for the offspring, and their pending values."""
    space, algorithms = plan.space, plan.algorithms
    rows = tiling.tile(rank).stored_size if rank < tiling.owners else 0
    offspring = rows * max(algorithm.offspring_rows / algorithm.population for algorithm in algorithms)
    if tiling.splits[1] > 1 and isinstance(plan.model, Global):  # a shard's fetched parents
        offspring = rows * (1 + algorithms[0].parents_per_child)
    if (least := (rows + offspring) * (space.genome_bytes + 16)) > psutil.virtual_memory().total:
        return {"population": least}  # even the columns of no one could take too much
    entries = max(rows, offspring)
    searches = [algorithm.local_search for algorithm in algorithms if algorithm.local_search]
    return {
        "population": (rows + offspring) * plan.individual.row_bytes + entries * 24,
        "traces": entries * 2 * LocalSearchPlan(algorithms, space, plan.ranking, 0).row_bytes,
        "workspace": max((search.workspace_bytes(space) for search in searches), default=0),
    }


def check_room(plan: Plan, tiling: Tiling, comm: Comm, rank: int | None = None) -> None:
    """On all ranks together. `rank` is this one's among those that evaluate, if that differs."""
    host = socket.gethostname()
    own = _needs(plan, tiling, comm.rank if rank is None else rank)
    everywhere = comm.agree(Counter({(host, use): size for use, size in own.items()}), Counter.__add__)
    needs = {use: everywhere[host, use] for use in _USES}
    need = sum(needs.values())
    if need > (room := psutil.virtual_memory().available):
        subject, cure = _USES[max(needs, key=needs.__getitem__)]
        raise InputError(
            f"{subject} of {tiling.size:,} with {plan.space.size:,} genes each needs {need / 1e9:,.1f} GB of memory "
            f"on one host, which has {room / 1e9:,.1f} GB free; {cure}"
        )


def keep_freed_blocks() -> None:
    """glibc hands freed arrays back to the system, and faults them in again, unless it has seen a larger one."""
    np.empty(2**25 - 2**16, np.uint8)
