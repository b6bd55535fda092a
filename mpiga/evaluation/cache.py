"""Values of genomes that have been evaluated. It only saves calls: budgets and the search are as without it."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable

import numpy as np

from mpiga.arrays import Array


class Cache:
    """Holds digests, so its memory does not grow with the genomes. The least recently used goes first."""

    def __init__(self, size: int) -> None:
        self._size, self._values = size, OrderedDict[bytes, bytes]()

    def get(self, genome: Array) -> Array | None:
        if (values := self._values.get(key := _digest(genome))) is None:
            return None
        self._values.move_to_end(key)
        return np.frombuffer(values)

    def put(self, genome: Array, values: Array) -> None:
        self._values[_digest(genome)] = values.tobytes()
        if len(self._values) > self._size:
            self._values.popitem(last=False)

    def fill(self, genes: Array, values: Array, evaluate: Callable[[Array], Array]) -> None:
        """`evaluate` gets the rows of the distinct genomes that are new, and returns their values."""
        twins: dict[bytes, list[int]] = {}
        for row, genome in enumerate(genes):
            if (known := self.get(genome)) is None:
                twins.setdefault(genome.tobytes(), []).append(row)
            else:
                values[row] = known
        if twins:
            for rows, found in zip(
                twins.values(), evaluate(np.array([rows[0] for rows in twins.values()])), strict=True
            ):
                values[rows] = found
                self.put(genes[rows[0]], found)


def _digest(genome: Array) -> bytes:
    return hashlib.blake2b(genome.tobytes(), digest_size=16).digest()
