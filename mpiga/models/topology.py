"""Which island sends to which."""

import math
from typing import Literal

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError

Named = Literal["ring", "two_way_ring", "torus", "hypercube", "star", "complete", "none", "random"]
Topology = Named | tuple[tuple[int, int], ...]

_MOST_COMPLETE = 2048  # islands: the edges grow with the square


def squarest(cells: int) -> tuple[int, int]:
    height = next(n for n in range(min(math.isqrt(cells), 2**20), 0, -1) if cells % n == 0)
    return height, cells // height


def check(topology: Topology, count: int) -> None:
    if topology == "hypercube" and count & (count - 1):
        raise InputError(f"a hypercube needs a power of 2 of islands, not {count}; a torus takes any number")
    if topology == "complete" and count > _MOST_COMPLETE:
        raise InputError(f"a complete topology takes up to {_MOST_COMPLETE} islands; a hypercube mixes nearly as fast")
    for edge in () if isinstance(topology, str) else topology:
        if not all(0 <= island < count for island in edge):
            raise InputError(f"the edge {list(edge)} names an island that is not among 0 to {count - 1}")


def edges(topology: Topology, count: int) -> tuple[Array, Array]:
    """Sources and targets, in order of the targets, with no loop and no edge twice."""
    sources, targets = (np.ravel(ends).astype(np.int64) for ends in np.broadcast_arrays(*_ends(topology, count)))
    return in_order(sources, targets, count)


def in_order(sources: Array, targets: Array, count: int) -> tuple[Array, Array]:
    targets, sources = np.divmod(np.unique((targets * count + sources)[sources != targets]), count)
    return sources, targets


def _ends(topology: Topology, count: int) -> tuple[Array, Array]:
    each = np.arange(count)[:, None]
    match topology:
        case "ring" | "two_way_ring":
            return each, (each + np.array([1] if topology == "ring" else [1, -1])) % count
        case "torus":
            grid = each.reshape(squarest(count))
            return each, np.stack([np.roll(grid, step, axis).ravel() for step in (1, -1) for axis in (0, 1)], axis=1)
        case "hypercube":
            return each, each ^ 1 << np.arange(count.bit_length() - 1)
        case "star":
            return each * (1, 0), each * (0, 1)
        case "complete":
            return each, each.T
        case "none" | "random":
            return each, each
        case _:
            listed = np.reshape(topology, (-1, 2))
            return listed[:, 0], listed[:, 1]
