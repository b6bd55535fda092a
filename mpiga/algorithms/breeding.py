"""The settings of an algorithm that selects parents, crosses them and mutates the children."""

from typing import Any

from pydantic import Field

from mpiga import crossover, mutation, spaces
from mpiga.algorithms.base import Algorithm
from mpiga.core.errors import InputError
from mpiga.core.settings import Several, several
from mpiga.crossover import Crossover, HillClimbing
from mpiga.mutation import Mutation
from mpiga.operators import Scope
from mpiga.selection import Selection, Tournament

_USUAL: dict[type, tuple[Any, Any]] = {
    spaces.TaggedBits: (crossover.TwoPoint(), [mutation.BitFlip(), mutation.Inversion()]),
    spaces.BitString: (crossover.Uniform(), mutation.BitFlip()),
    spaces.Continuous: (crossover.SBX(), mutation.Polynomial()),
    spaces.Integers: (crossover.Uniform(), mutation.Reset()),
    spaces.Permutation: (crossover.Order(), mutation.Reverse()),
}


class Breeding(Algorithm):
    selection: Several[Selection] = Field(default=(Tournament(),), kw_only=True)
    crossover: Several[Crossover] | None = Field(default=None, kw_only=True)  # None: one that suits the space
    mutation: Several[Mutation] | None = Field(default=None, kw_only=True)
    distinct: bool = Field(default=False, kw_only=True)  # no individual mates with itself

    @property
    def selections(self) -> tuple[Selection, ...]:
        return several(self.selection)

    @property
    def crossovers(self) -> tuple[Crossover, ...]:
        return several(self.crossover)

    @property
    def mutations(self) -> tuple[Mutation, ...]:
        return several(self.mutation)

    def defaults(self, space: spaces.Space) -> dict[str, Any]:
        usual = next(pair for family, pair in _USUAL.items() if isinstance(space, family))
        return dict(zip(("crossover", "mutation"), usual, strict=True))

    def check(self, scope: Scope) -> None:
        first, *later = self.crossovers or (None,)
        if not 1 <= len(self.selections) <= self.arity:
            raise InputError(f"a mating has {self.arity} parents, so give one selection or up to {self.arity}")
        if self.distinct and self.arity > self.population:
            raise InputError(f"a population of {self.population} has no {self.arity} distinct parents")
        if any(c.arity != self.arity for c in later):
            raise InputError("crossovers in a list must take the same number of parents")
        for c in self.crossovers if later else ():
            if c.culled or isinstance(c, HillClimbing) or (c.reads_cost and c is not first):
                raise InputError(f"{c.kind} needs evaluated parents or children, so use it as the only crossover")
        if isinstance(first, HillClimbing) and self.local_search:
            raise InputError("hill_climbing is a local search already; use it, or local_search with another crossover")
        super().check(scope)
