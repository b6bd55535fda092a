from typing import ClassVar

import numpy as np

from mpiga.arithmetic import ones_from
from mpiga.arrays import Array
from mpiga.jit import kernel
from mpiga.settings import Count
from mpiga.spaces.base import Space
from mpiga.streams import draw


class Bits(Space):
    """Strings of `size` bits. Bit j is stored as bit j % 64 of word j // 64; spare bits are 0."""

    kind = "bits"
    dtype = np.uint64
    gene_bits: ClassVar[int] = 1

    size: Count

    @property
    def width(self) -> int:
        return -(-self.size // 64)

    def sample(self, keys: Array) -> Array:
        genes = self.blank(len(keys))
        _sample(keys, self.size, genes)
        return genes

    def decode(self, genes: Array, *, batch: bool) -> Array:
        bits = np.unpackbits(genes.view(np.uint8), axis=1, count=self.size, bitorder="little")
        # Python's sum() over int8 would overflow silently, so single candidates are wide.
        return bits.view(np.int8) if batch else bits.astype(np.int64)

    def _fault(self, point: Array) -> str | None:
        return None if np.isin(point, (0, 1)).all() else "bits are 0 or 1"

    def _pack(self, points: Array) -> Array:
        genes = np.zeros((len(points), self.width), self.dtype)
        packed = np.packbits(points != 0, axis=1, bitorder="little")
        genes.view(np.uint8)[:, : packed.shape[1]] = packed
        return genes


@kernel
def _sample(keys: Array, size: int, genes: Array) -> None:
    for i in range(len(genes)):
        for word in range(genes.shape[1]):
            genes[i, word] = draw(keys[i], word) & ~ones_from(size - 64 * word)
