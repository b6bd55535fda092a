from abc import abstractmethod
from typing import Any

from pydantic import Field

from mpiga.arrays import Array
from mpiga.mutation.sites import Sites, sample_sites
from mpiga.operators import Operator
from mpiga.settings import Choice, Probability
from mpiga.spaces import Space

_SITES_AT_ONCE = 2**16  # bounds the memory that a high rate takes


class Mutation(Operator, Choice):
    @abstractmethod
    def mutate(self, space: Any, children: Array, keys: Array) -> None:
        """Change `children` in place. Each has one key."""


class GeneMutation(Mutation):
    """Changes each gene with probability `rate`; by default one gene in a child, on average."""

    rate: Probability | None = Field(default=None, kw_only=True)

    def mutate(self, space: Space, children: Array, keys: Array) -> None:
        size = space.size
        rate = 1 / size if self.rate is None else self.rate
        rows = int(_SITES_AT_ONCE / (1 + rate * size)) + 1
        for start in range(0, len(children) if rate else 0, rows):
            sites = sample_sites(keys[start : start + rows], size, rate)
            self.change(space, children[start : start + rows], sites)

    @abstractmethod
    def change(self, space: Any, children: Array, sites: Sites) -> None:
        """Change the genes at the sites."""
