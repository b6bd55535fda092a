"""Classic functions of bit strings. All are maximized."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from mpiga.core.arithmetic import popcount
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import kernel
from mpiga.core.settings import Natural
from mpiga.core.streams import draw, uniform
from mpiga.problems.base import Builtin


class _OnBits(Builtin):
    goal = "maximize"
    space: ClassVar[dict[str, Any]] = {"kind": "bits"}
    dtype: ClassVar[Any] = np.int8


class OneMax(_OnBits):
    """The number of ones."""

    kind = "onemax"
    batch = "packed"
    dtype = np.uint64

    def fill(self, x: Array, values: Array) -> None:
        _count_ones(x, values)


class _Blocks(_OnBits):
    """A sum over consecutive blocks, each scored by its number of ones."""

    @abstractmethod
    def scores(self) -> Array: ...

    def check(self, size: int) -> None:
        if size % (block := len(self.scores()) - 1):
            raise InputError(f"{self.kind} needs a multiple of {block} bits, not {size}")

    def fill(self, x: Array, values: Array) -> None:
        _score_blocks(x, self.scores(), values)


class Trap(_Blocks):
    """A block of `k` bits scores k if all are ones, and otherwise k - 1 less its ones."""

    kind = "trap"

    k: Annotated[int, Field(ge=2, le=10_000)] = 4

    def scores(self) -> Array:
        return np.append(np.arange(self.k - 1.0, -1, -1), self.k)


class MMDP(_Blocks):
    """The massively multimodal deceptive problem (Goldberg, Deb and Horn, 1992): 1 at best for each 6 bits."""

    kind = "mmdp"

    def scores(self) -> Array:
        return np.array([1, 0, 0.360384, 0.640576, 0.360384, 0, 1])


class NK(_OnBits):
    """Kauffman's landscape: the mean over bits of a uniform random score of the bit and the `k` after it.

    The string is a ring. `instance` picks the scores, whatever the run's seed.
    """

    kind = "nk"

    k: Annotated[int, Field(ge=0, le=61)] = 4
    instance: Natural = 0

    def check(self, size: int) -> None:
        if size <= self.k:
            raise InputError(f"{self.kind} needs more than k = {self.k} bits, not {size}")

    def fill(self, x: Array, values: Array) -> None:
        _nk(x, self.k, self.instance, values)


@kernel
def _count_ones(words: Array, values: Array) -> None:
    for i in range(len(words)):
        total, row = 0, words[i]
        for j in range(len(row)):
            total += popcount(row[j])
        values[i] = total


@kernel
def _score_blocks(x: Array, scores: Array, values: Array) -> None:
    block = len(scores) - 1
    for i in range(len(x)):
        total = 0.0
        for start in range(0, x.shape[1], block):
            ones = np.uint64(0)
            for j in range(start, start + block):
                ones += np.uint64(x[i, np.uint64(j)] != 0)
            total += scores[ones]
        values[i] = total


@kernel
def _nk(x: Array, k: int, instance: int, values: Array) -> None:
    """A score is a draw from the bit's own stream, at the index that the pattern spells: no tables."""
    size = x.shape[1]
    for i in range(len(x)):
        total, pattern = 0.0, 0
        for j in range(size + k):
            pattern = (pattern << 1 | (x[i, j if j < size else j - size] != 0)) & ((2 << k) - 1)
            if j >= k:
                total += uniform(draw(np.uint64(instance), j - k), pattern)
        values[i] = total / size
