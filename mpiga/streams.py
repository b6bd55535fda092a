"""Keyed random streams.

A stream is SplitMix64 (Steele, Lea and Flood, 2014) started from a key, and any of its draws can be
computed directly. Keys come from the seed, a purpose, the step and a logical slot, never from the rank.
So no generator has state to save, and it does not matter who breeds a child, or when.
"""

import numpy as np

from mpiga.arithmetic import multiply_high
from mpiga.arrays import Array, Word
from mpiga.jit import inline, kernel

# Purposes. Stored runs depend on these numbers. The i-th operator of a list adds i * PURPOSES.
SAMPLING, SELECTION, CROSSOVER, MUTATION = range(4)
PURPOSES = 64


def keys_for(seed: int, purpose: int, step: int, slots: Array) -> Array:
    """One stream's key for each slot (a candidate, an island or a cell)."""
    keys = np.empty(len(slots), np.uint64)
    _derive(seed, purpose, step, slots, keys)
    return keys


@kernel
def _derive(seed: int, purpose: int, step: int, slots: Array, keys: Array) -> None:
    key = draw(draw(np.uint64(seed), purpose), step)
    for i in range(len(slots)):
        keys[i] = draw(key, slots[i])


@inline
def draw(key: Word, index: int) -> Word:
    """The 64 random bits at `index` of a stream. They can serve as the key of another."""
    z = key + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def fraction(word: Word) -> float:
    """A word's top 52 bits as a number strictly between 0 and 1."""
    return (float(np.int64(word >> np.uint64(12))) + 0.5) * 2.0**-52


@inline
def uniform(key: Word, index: int) -> float:
    return fraction(draw(key, index))


@inline
def below(key: Word, index: int, limit: int) -> int:
    """A whole number from 0 to limit - 1."""
    number: int = multiply_high(draw(key, index), np.uint64(limit))
    return number


@inline
def two_below(key: Word, index: int, limit: int) -> tuple[int, int]:
    """Two distinct whole numbers below `limit` >= 2, in order. Takes two draws."""
    first, second = below(key, index, limit), below(key, index + 1, limit - 1)
    second += second >= first
    return min(first, second), max(first, second)
