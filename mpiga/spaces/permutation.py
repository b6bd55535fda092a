from typing import Annotated

import numpy as np
from pydantic import Field

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.streams import below
from mpiga.spaces.base import Space


class Permutation(Space):
    """Orderings of 0, 1, ..., size - 1."""

    kind = "permutation"
    dtype = np.uint32
    gene_bits = 32

    size: Annotated[int, Field(ge=1, lt=2**32)]

    def sample(self, keys: Array) -> Array:
        genes = self.blank(len(keys))
        _shuffle(keys, genes)
        return genes

    @property
    def varied(self) -> Array:
        return np.arange(0)

    def distances(self, first: Array, second: Array) -> Array:
        """The share of neighbors in the first that are not neighbors in the second."""
        places = np.empty(second.shape, np.int64)
        np.put_along_axis(places, second, np.arange(self.size), axis=1)
        places = np.take_along_axis(places, first, axis=1)
        gaps = abs(places - np.roll(places, 1, axis=1))
        return np.asarray(((gaps > 1) & (gaps < self.size - 1)).mean(axis=1))

    def decode(self, genes: Array, *, batch: bool) -> Array:
        return genes.astype(np.int64)

    def holds(self, points: Array) -> Array:
        return np.asarray((np.sort(points) == np.arange(self.size)).all(axis=1))

    def _fault(self, point: Array) -> str:
        return f"it must hold each of 0 to {self.size - 1} once"


@kernel
def _shuffle(keys: Array, genes: Array) -> None:
    """Fisher-Yates, inside out."""
    for i in range(len(genes)):
        for j in range(genes.shape[1]):
            other = below(keys[i], j, j + 1)
            genes[i, j] = genes[i, other]
            genes[i, other] = j
