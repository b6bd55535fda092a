"""Genomes as 64-bit words, in which a gene is 1 bit or all 64. So one kernel serves bits, reals and integers."""

import numpy as np

from mpiga.core.arithmetic import nth_one, popcount
from mpiga.core.arrays import Array, Word
from mpiga.core.jit import inline


@inline
def mix(first: Word, second: Word, mask: Word) -> Word:
    return first ^ ((first ^ second) & mask)


@inline
def differing(first: Word, second: Word, gene_bits: int) -> Word:
    """The lowest bit of each gene in which two words differ."""
    return first ^ second if gene_bits == 1 else np.uint64(first != second)


@inline
def count_differing(first: Array, second: Array, gene_bits: int, before: Array) -> int:
    """Also fills `before` with how many genes differ before each word."""
    total = 0
    for j in range(len(first)):
        before[j] = total
        total += popcount(differing(first[j], second[j], gene_bits))
    return total


@inline
def find_differing(first: Array, second: Array, gene_bits: int, before: Array, n: int) -> int:
    """The bit at which the n-th differing gene begins."""
    word, span = 0, len(first)
    while span > 1:
        half = span // 2
        word, span = word + half * (before[np.uint64(word + half)] <= n), span - half
    if gene_bits > 1:
        return 64 * word
    return 64 * word + nth_one(first[word] ^ second[word], n - before[word])
