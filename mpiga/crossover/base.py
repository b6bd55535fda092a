from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from mpiga.arithmetic import prefetch
from mpiga.arrays import Array, Word
from mpiga.jit import inline, kernel
from mpiga.operators import Operator
from mpiga.settings import Choice, Probability
from mpiga.spaces import Space
from mpiga.streams import uniform


class Crossover(Operator, Choice):
    """Makes one child from each row of parents.

    Siblings share a key and see their parents rotated by one place, which gives the textbook's
    complementary children. Equal parents must give a copy.
    """

    arity: ClassVar[int] = 2  # parents in a mating
    siblings: ClassVar[int] = 2  # children of a mating

    rate: Probability = Field(default=0.9, kw_only=True)  # of a mating; the others copy their parents

    def cross(self, space: Space, genes: Array, parents: Array, keys: Array) -> Array:
        """The children of `parents`, which are rows of `genes`, with shape (children, arity)."""
        if self.rate < 1:
            parents = parents.copy()
            _abstain(parents, keys, self.rate)
        children = space.blank(len(parents))
        self.combine(space, genes, parents, keys, children)
        return children

    @abstractmethod
    def combine(self, space: Any, genes: Array, parents: Array, keys: Array, children: Array) -> None:
        """Fill `children`."""


@inline
def parent(genes: Array, parents: Array, child: int, which: int) -> Word:
    """The row of a child's parent. Also starts fetching a later child's, as a large population is not in the cache."""
    later = np.int64(genes.ctypes.data) + parents[min(child + 12, len(parents) - 1), which] * genes.strides[0]
    for line in range(0, min(genes.strides[0] + 56, 320), 64):
        prefetch(later + line)
    return np.uint64(parents[child, which])


@kernel
def _abstain(parents: Array, keys: Array, rate: float) -> None:
    """Mates the first parent with itself where there is no crossover. Operators leave draw -1 alone."""
    for j in range(1, parents.shape[1]):
        for i in range(len(parents)):
            parents[i, j] += (parents[i, 0] - parents[i, j]) * (uniform(keys[i], -1) >= rate)
