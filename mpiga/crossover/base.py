from abc import abstractmethod
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field

from mpiga.core.arithmetic import prefetch
from mpiga.core.arrays import Array, Word
from mpiga.core.jit import inline, kernel
from mpiga.core.settings import Choice
from mpiga.core.streams import uniform
from mpiga.operators import Brood, Operator
from mpiga.schedules import Rate
from mpiga.spaces import Space

__all__ = ["Crossover"]

type Parents = Annotated[int, Field(ge=2, le=1000)]


class Matings(NamedTuple):
    """The first arguments of a crossover's kernel."""

    genes: Array
    parents: Array  # rows of `genes`, with shape (children, parents of a mating)
    keys: Array  # one for each child; draws -1 and -2 are taken


class Crossover(Operator, Choice):
    """Makes one child from each row of parents, so a block may begin in mid-mating. Equal parents give a copy."""

    # Complementary siblings share a key and see their parents rotated by one place each. Others are independent.
    complementary: ClassVar[bool] = True
    culled: ClassVar[int] = 0  # siblings that are dropped once they are evaluated
    reads_cost: ClassVar[bool] = False

    rate: Rate = Field(default=0.9, kw_only=True)  # of a mating; the others copy their parents

    @property
    def arity(self) -> int:
        """How many parents a mating has."""
        parents: int = vars(self).get("parents", 2)
        return parents

    @property
    def siblings(self) -> int:
        """How many children it has."""
        return self.arity if self.complementary else 1

    def always(self) -> Self:
        """The same crossover, for every mating."""
        return self if self.rate == 1 else self.replace(rate=1.0)

    def cross(self, brood: Brood, keys: Array) -> Array:
        """The children. Where a mating has no crossover, `brood.parents` is changed to the first parent alone."""
        if self.rate < 1:
            _abstain(brood.parents, keys, self.rate)
        space: Space = brood.space
        genes = brood.population.genes
        parents = brood.parents
        if space.must_align:
            genes, parents = space.align(genes, parents)
        children = np.empty((len(keys), genes.shape[1]), genes.dtype)
        self.combine(brood, Matings(genes, parents, keys), children)
        if space.must_unblend:
            space.unblend(children, genes, parents, keys)
        return children

    @abstractmethod
    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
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
    for j in range(1, parents.shape[1]):
        for i in range(len(parents)):
            parents[i, j] += (parents[i, 0] - parents[i, j]) * (uniform(keys[i], -1) >= rate)
