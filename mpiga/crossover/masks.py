"""Crossovers that take each gene whole from one parent or the other.

They work on the stored words, where a gene is 1 bit or 64, so one kernel serves bits, reals and integers.
"""

from typing import ClassVar

import numpy as np

from mpiga.arithmetic import ALL_ONES, ones_from
from mpiga.arrays import Array, Word
from mpiga.crossover.base import Crossover, parent
from mpiga.jit import inline, kernel
from mpiga.settings import Probability
from mpiga.spaces import Bits, Box, Space
from mpiga.streams import below, draw, two_below, uniform


class _Points(Crossover):
    spaces = (Bits, Box)
    cuts: ClassVar[int]

    def combine(self, space: Space, genes: Array, parents: Array, keys: Array, children: Array) -> None:
        words, out = genes.view(np.uint64), children.view(np.uint64)
        _swap_segment(words, parents, keys, self.cuts, space.size, space.gene_bits, out)


class OnePoint(_Points):
    """The genes after one cut come from the second parent."""

    kind = "one_point"
    cuts = 1


class TwoPoint(_Points):
    """The genes between two distinct cuts come from the second parent. The genome is taken as a ring."""

    kind = "two_point"
    cuts = 2


class Uniform(Crossover):
    """Each gene comes from the second parent with probability `swap`."""

    kind = "uniform"
    spaces = (Bits, Box)

    swap: Probability = 0.5

    def combine(self, space: Space, genes: Array, parents: Array, keys: Array, children: Array) -> None:
        swap_genes = _swap_bits if space.gene_bits == 1 else _swap_words
        swap_genes(genes.view(np.uint64), parents, keys, self.swap, children.view(np.uint64))


@inline
def _mix(first: Word, second: Word, mask: Word) -> Word:
    return first ^ ((first ^ second) & mask)


@kernel
def _swap_segment(
    words: Array, parents: Array, keys: Array, cuts: int, size: int, gene_bits: int, children: Array
) -> None:
    for i in range(len(children)):
        if cuts == 1 or size == 1:
            start, stop = 1 + below(keys[i], 0, size - 1), size
        else:
            start, stop = two_below(keys[i], 0, size)
        start, stop = start * gene_bits, stop * gene_bits
        first, second, child = words[parent(words, parents, i, 0)], words[parent(words, parents, i, 1)], children[i]
        for j in range(len(child)):
            child[j] = _mix(first[j], second[j], ones_from(start - 64 * j) ^ ones_from(stop - 64 * j))


@kernel
def _swap_words(words: Array, parents: Array, keys: Array, swap: float, children: Array) -> None:
    for i in range(len(children)):
        first, second = words[parent(words, parents, i, 0)], words[parent(words, parents, i, 1)]
        child, key = children[i], keys[i]
        for j in range(len(child)):
            child[j] = _mix(first[j], second[j], ALL_ONES * np.uint64(uniform(key, j) < swap))


@kernel
def _swap_bits(words: Array, parents: Array, keys: Array, swap: float, children: Array) -> None:
    """Builds 64 biased bits at once from fair ones: a draw for each binary digit of `swap`, lowest first."""
    numerator, digits = int(swap * 2**24 + 0.5), 24
    while digits and numerator % 2 == 0:
        numerator, digits = numerator // 2, digits - 1
    for i in range(len(children)):
        first, second = words[parent(words, parents, i, 0)], words[parent(words, parents, i, 1)]
        child, key = children[i], keys[i]
        for j in range(len(child)):
            child[j] = ALL_ONES * np.uint64(numerator >> digits)
        for digit in range(digits):
            for j in range(len(child)):
                fair = draw(key, digit * len(child) + j)
                child[j] = child[j] | fair if numerator >> digit & 1 else child[j] & fair
        for j in range(len(child)):
            child[j] = _mix(first[j], second[j], child[j])
