"""Hashes of genomes, by which equal ones are found."""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.streams import draw


def signatures(genes: Array, words: int = 1) -> Array:
    """A row of independent 64-bit hashes for each genome."""
    hashes = np.empty((len(genes), words), np.uint64)
    _hash(np.ascontiguousarray(genes).view(f"u{genes.itemsize}"), hashes)
    return hashes


@kernel
def _hash(genes: Array, hashes: Array) -> None:
    for i in range(len(genes)):
        for word in range(hashes.shape[1]):
            total, genome = np.uint64(0), genes[i]
            for j in range(len(genome)):
                total += draw(draw(np.uint64(word), j) ^ np.uint64(genome[j]), 0)
            hashes[i, word] = total
