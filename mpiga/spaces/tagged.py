"""Bits that know which they are, so that their order can evolve (Whitley, 1994, section 3.1.3)."""

from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from mpiga.core.arrays import Array, Word
from mpiga.core.jit import inline, kernel
from mpiga.spaces.bits import BitString


class TaggedBits(BitString):
    """Strings of `size` (tag, bit) pairs. Their order changes what crossover keeps together, never the point.

    All start in the plain order. A genome holds the packed bits in its own order, then a 32-bit tag for each.
    """

    kind = "tagged_bits"
    must_align = True

    size: Annotated[int, Field(ge=1, lt=2**32)]

    @cached_property
    def width(self) -> int:
        return self.words + (self.size + 1) // 2

    def tags(self, genes: Array) -> Array:
        """A view."""
        return genes.view(np.uint32)[:, 2 * self.words : 2 * self.words + self.size]

    def sample(self, keys: Array) -> Array:
        return self._tagged(super().sample(keys))

    def align(self, genes: Array, parents: Array) -> tuple[Array, Array]:
        aligned = genes.take(parents[:, :1].repeat(parents.shape[1]), axis=0)
        _align(genes, genes.view(np.uint32), parents, self.words, np.empty(self.size, np.uint64), aligned)
        return aligned, np.arange(parents.size).reshape(parents.shape)

    def decode(self, genes: Array, *, batch: bool) -> Array:
        points = np.empty((len(genes), self.size), np.int8 if batch else np.int64)
        _decode(genes, genes.view(np.uint32), self.words, points)
        return points

    def packed(self, genes: Array) -> Array:
        return self._pack(self.decode(genes, batch=True))[:, : self.words].copy()

    def _pack(self, points: Array) -> Array:
        return self._tagged(super()._pack(points))

    def _tagged(self, genes: Array) -> Array:
        self.tags(genes)[:] = np.arange(self.size)
        return genes


@inline
def bit_at(words: Array, place: int) -> Word:
    return words[np.uint64(place) >> np.uint64(6)] >> np.uint64(place & 63) & np.uint64(1)


@inline
def _by_tag(words: Array, tags: Array, point: Array) -> None:
    for place in range(len(point)):
        point[tags[place]] = bit_at(words, place)


@kernel
def _decode(genes: Array, halves: Array, words: int, points: Array) -> None:
    for i in range(len(genes)):
        _by_tag(genes[i], halves[i, 2 * words :], points[i])


@kernel
def _align(genes: Array, halves: Array, parents: Array, words: int, point: Array, aligned: Array) -> None:
    """`aligned` comes with copies of each first parent, and the mates' bits are written over them in its order."""
    arity = parents.shape[1]
    for i in range(len(parents)):
        order = halves[parents[i, 0], 2 * words :]
        for j in range(1, arity):
            _by_tag(genes[parents[i, j]], halves[parents[i, j], 2 * words :], point)
            for word in range(words):
                bits, tags = np.uint64(0), order[64 * word : min(64 * word + 64, len(point))]
                for place in range(len(tags)):
                    bits |= point[tags[place]] << np.uint64(place)
                aligned[i * arity + j, word] = bits
