"""Mutations of bit strings."""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.streams import below, two_below, uniforms
from mpiga.mutation.base import ChildMutation, GeneMutation
from mpiga.mutation.sites import Sites
from mpiga.operators import Brood
from mpiga.schedules import PerBit
from mpiga.spaces import BitString, TaggedBits
from mpiga.spaces.tagged import bit_at

__all__ = ["BitFlip", "Inorder", "Inversion"]


class BitFlip(GeneMutation):
    """Flips the bit; or with `redraw` draws it anew, which changes it half as often."""

    kind = "bit_flip"
    spaces = (BitString,)

    redraw: bool = False

    def site_rate(self, genes: int) -> float:
        rate = self.rate.rate if isinstance(self.rate, PerBit) else super().site_rate(genes)
        return rate / 2 if self.redraw else rate

    def change(self, brood: Brood, children: Array, keys: Array, sites: Sites) -> None:
        rows, genes = sites.rows, sites.genes
        if isinstance(self.rate, PerBit):
            kept = uniforms(sites.keys, 1)[:, 0] < np.ldexp(1.0, -brood.space.significance[genes])
            rows, genes = rows[kept], genes[kept]
        _flip(children, rows, genes)


class Inorder(GeneMutation):
    """Flips bits only from one random place to another, both included."""

    kind = "inorder"
    spaces = (BitString,)

    def change(self, brood: Brood, children: Array, keys: Array, sites: Sites) -> None:
        _flip_between(children, sites.rows, sites.genes, keys, brood.space.genes)


class Inversion(ChildMutation):
    """Reverses a segment of the (tag, bit) pairs. The point stays the same."""

    kind = "inversion"
    spaces = (TaggedBits,)

    def mutate(self, brood: Brood, children: Array, keys: Array) -> None:
        if brood.space.size > 1:
            _invert(children, brood.space.tags(children), self.chosen(keys), keys)


@kernel
def _flip(children: Array, rows: Array, genes: Array) -> None:
    for i in range(len(rows)):
        children[rows[i], genes[i] >> 6] ^= np.uint64(1) << np.uint64(genes[i] & 63)


@kernel
def _flip_between(children: Array, rows: Array, genes: Array, keys: Array, size: int) -> None:
    for i in range(len(rows)):
        one, other = below(keys[rows[i]], 0, size), below(keys[rows[i]], 1, size)
        within = (min(one, other) <= genes[i]) & (genes[i] <= max(one, other))
        children[rows[i], genes[i] >> 6] ^= np.uint64(within) << np.uint64(genes[i] & 63)


@kernel
def _invert(children: Array, tags: Array, rows: Array, keys: Array) -> None:
    for row in rows:
        words = children[row]
        first, last = two_below(keys[row], 1, tags.shape[1])
        while first < last:
            tags[row, first], tags[row, last] = tags[row, last], tags[row, first]
            differ = bit_at(words, first) ^ bit_at(words, last)
            words[first >> 6] ^= differ << np.uint64(first & 63)
            words[last >> 6] ^= differ << np.uint64(last & 63)
            first, last = first + 1, last - 1
