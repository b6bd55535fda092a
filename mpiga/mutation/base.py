from abc import abstractmethod

import numpy as np
from pydantic import Field

from mpiga.core.arrays import Array
from mpiga.core.settings import Choice
from mpiga.core.streams import uniforms
from mpiga.mutation.sites import Sites, sample_sites
from mpiga.operators import Brood, Operator
from mpiga.schedules import Rate

__all__ = ["Mutation"]

_SITES_AT_ONCE = 2**14  # so that they stay in the cache even at a high rate


class Mutation(Operator, Choice):
    @property
    def reads_standing(self) -> bool:
        """Whether it needs `brood.inferiority`."""
        return False

    @abstractmethod
    def mutate(self, brood: Brood, children: Array, keys: Array) -> None:
        """Change `children` in place. Each has one key, of which draw -2 is taken."""


class GeneMutation(Mutation):
    """Changes each gene with probability `rate`; by default one gene in a child, on average."""

    rate: Rate | None = Field(default=None, kw_only=True)

    def site_rate(self, genes: int) -> float:
        return 1 / genes if self.rate is None else self.rate

    def mutate(self, brood: Brood, children: Array, keys: Array) -> None:
        genes = brood.space.genes
        rate = self.site_rate(genes)
        rows = int(_SITES_AT_ONCE / (1 + rate * genes)) + 1
        for start in range(0, len(keys) if rate else 0, rows):
            some = keys if len(keys) <= rows else keys[start : start + rows]
            self.change(brood, children, keys, sample_sites(some, start, genes, rate))

    @abstractmethod
    def change(self, brood: Brood, children: Array, keys: Array, sites: Sites) -> None:
        """Change the genes at the sites."""


class ChildMutation(Mutation):
    """Changes a whole child with `probability`."""

    probability: Rate = Field(default=0.3, kw_only=True)

    def chosen(self, keys: Array) -> Array:
        """The rows to change. This takes draw 0."""
        return np.flatnonzero(uniforms(keys, 1)[:, 0] < self.probability)
