"""Keyed random streams.

A stream is SplitMix64 (Steele, Lea and Flood, 2014) started from a key, and any of its draws can be
computed directly. Keys come from the seed, a purpose, the step and a logical slot, never from the rank.
So no generator has state to save, and it does not matter who breeds a child, or when.
"""

import math

import numpy as np

from mpiga.core.arithmetic import log2, multiply_high, quarter_sine
from mpiga.core.arrays import Array, Word
from mpiga.core.jit import inline, kernel

# Purposes. Stored runs depend on these numbers. The i-th operator of a list adds i * PURPOSES.
SAMPLING, SELECTION, CROSSOVER, MUTATION, SURVIVAL, LEARNING, EMIGRATION, IMMIGRATION, ROUTING, STRATA = range(10)
NOISE, PROPOSAL, RESTART = range(10, 13)
PURPOSES = 64


def keys_for(seed: int, purpose: int, step: int, slots: Array) -> Array:
    """One stream's key for each slot: a candidate, an island or a cell."""
    keys = np.empty(len(slots), np.uint64)
    _derive(seed, purpose, step, slots, keys)
    return keys


def uniforms(keys: Array, count: int) -> Array:
    """The first `count` draws of each stream, as numbers between 0 and 1."""
    numbers = np.empty((len(keys), count))
    _fill_uniform(keys, numbers)
    return numbers


def normals(keys: Array, count: int) -> Array:
    words = np.empty((len(keys), count), np.uint64)
    fill_words(keys, words)
    _to_normal(words.reshape(-1))
    return words.view(np.float64)


class Generators:
    """NumPy generators for the user's code. One is keyed anew for each call, as making one takes 10 µs."""

    def __init__(self) -> None:
        self._bits = np.random.PCG64DXSM(0)
        self._generator, self._state = np.random.Generator(self._bits), self._bits.state

    def keyed(self, key: Word, index: int = 0) -> np.random.Generator:
        self._state["state"]["state"] = (int(key) + index * 0x9E3779B97F4A7C15) % 2**64 << 64 | int(key)
        self._bits.state = self._state
        return self._generator


@kernel
def fill_words(keys: Array, words: Array) -> None:
    for i in range(len(words)):
        row, key = words[i], keys[i]
        for j in range(len(row)):
            row[j] = draw(key, j)


@kernel
def _fill_uniform(keys: Array, numbers: Array) -> None:
    for i in range(len(numbers)):
        for j in range(numbers.shape[1]):
            numbers[i, j] = uniform(keys[i], j)


@kernel
def _to_normal(words: Array) -> None:
    for i in range(len(words)):
        words[i] = np.float64(normal(words[i])).view(np.uint64)


@kernel
def _derive(seed: int, purpose: int, step: int, slots: Array, keys: Array) -> None:
    key = step_key(seed, purpose, step)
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
def step_key(seed: int, purpose: int, step: int) -> Word:
    return draw(draw(np.uint64(seed), purpose), step)


@inline
def fraction(word: Word) -> float:
    """A word's top 52 bits as a number strictly between 0 and 1."""
    return (float(np.int64(word >> np.uint64(12))) + 0.5) * 2.0**-52


@inline
def uniform(key: Word, index: int) -> float:
    return fraction(draw(key, index))


@inline
def normal(word: Word) -> float:
    """Box and Muller's method, with the radius from the word's top bits and the angle from its lowest 24."""
    angle = (float(np.int64(word) & (2**24 - 1)) + 0.5) * 2.0**-23 - 1
    return math.sqrt(-2 * math.log(2) * log2(fraction(word))) * quarter_sine(angle)


@inline
def cauchy(word: Word) -> float:
    angle = 2 * fraction(word) - 1
    return quarter_sine(angle) / quarter_sine(1 - abs(angle))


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


@inline
def shuffle(key: Word, index: int, items: Array) -> None:
    """Fisher-Yates. Takes a draw for each item."""
    for i in range(1, len(items)):
        other = np.uint64(below(key, index + i, i + 1))
        items[i], items[other] = items[other], items[i]
