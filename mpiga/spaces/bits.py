from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from mpiga.core.arithmetic import ones_from, popcount
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import kernel
from mpiga.core.settings import Count
from mpiga.core.streams import draw
from mpiga.spaces.base import Space, numbers


class BitString(Space):
    """Gene j is stored as bit j % 64 of word j // 64. Spare bits are 0."""

    dtype = np.uint64
    gene_bits: ClassVar[int] = 1

    @cached_property
    def words(self) -> int:
        return -(-self.genes // 64)

    @cached_property
    def width(self) -> int:
        return self.words

    @property
    def significance(self) -> Array:
        """Of each bit within its number, from 0 for the least. A plain string is one number."""
        return np.arange(self.genes)

    def sample(self, keys: Array) -> Array:
        genes = self.blank(len(keys))
        _sample(keys, self.genes, genes)
        return genes

    def distances(self, first: Array, second: Array) -> Array:
        return np.asarray(np.bitwise_count(self.packed(first) ^ self.packed(second)).sum(axis=1) / self.genes)

    def shades(self, genes: Array, rows: Array) -> Array:
        _count_differences(genes, rows, self.words, shades := np.empty((len(rows), 2), np.uint8))
        return shades

    def place(self, units: Array, keys: Array) -> Array:
        return self._pack(units > 0.5)

    def decode(self, genes: Array, *, batch: bool) -> Array:
        # Python's sum() over int8 would overflow silently, so single candidates are wide.
        return self.bits_of(genes).view(np.int8) if batch else self.bits_of(genes).astype(np.int64)

    def packed(self, genes: Array) -> Array:
        """The points, 64 bits to a word, and read-only."""
        words = genes.view()
        words.setflags(write=False)
        return words

    def bits_of(self, genes: Array) -> Array:
        return np.unpackbits(genes.view(np.uint8), axis=1, count=self.genes, bitorder="little")

    def unpack(self, genes: Array) -> Array:
        return self.bits_of(genes).astype(np.int64)

    def repack(self, values: Any, like: Array) -> Array:
        bits, genes = numbers(values, self.genes), like.copy()
        if not BitString.holds(self, bits).all():
            raise InputError(BitString._fault(self, bits))
        if len(bits) != len(genes):
            raise InputError(f"{len(genes)} strings are needed, not {len(bits)}")
        genes[:, : self.words] = BitString._pack(self, bits)[:, : self.words]
        return genes

    def holds(self, points: Array) -> Array:
        return np.asarray(((points == 0) | (points == 1)).all(axis=1))

    def _fault(self, point: Array) -> str:
        return "bits are 0 or 1"

    def _pack(self, points: Array) -> Array:
        genes = np.zeros((len(points), self.width), self.dtype)
        packed = np.packbits(points != 0, axis=1, bitorder="little")
        genes.view(np.uint8)[:, : packed.shape[1]] = packed
        return genes


class Bits(BitString):
    """Strings of `size` bits."""

    kind = "bits"

    size: Count


@kernel
def _count_differences(genes: Array, rows: Array, words: int, shades: Array) -> None:
    """From two fixed random strings, in up to three words."""
    for i in range(len(rows)):
        genome, first, second = genes[rows[i]], 0, 0
        for word in range(min(words, 3)):
            first += popcount(genome[word] ^ draw(np.uint64(1), word))
            second += popcount(genome[word] ^ draw(np.uint64(2), word))
        shades[i, 0], shades[i, 1] = first, second


@kernel
def _sample(keys: Array, size: int, genes: Array) -> None:
    for i in range(len(genes)):
        for word in range(genes.shape[1]):
            genes[i, word] = draw(keys[i], word) & ~ones_from(size - 64 * word)
