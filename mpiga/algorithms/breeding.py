"""Algorithms that select parents, cross them and mutate the children."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import Field

from mpiga import crossover, mutation, spaces
from mpiga.algorithms.breeder import Breeder, ParentSelector
from mpiga.algorithms.strategy import Mode, State
from mpiga.algorithms.variation import RelativeCosts, Variation
from mpiga.algorithms.vectorized import Vectorized
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Batch
from mpiga.core.settings import Several, several
from mpiga.crossover import Crossover, HillClimbing
from mpiga.local_search import LocalSearch
from mpiga.mutation import Mutation
from mpiga.operators import Operator, Scope
from mpiga.selection import Selection, Tournament

_USUAL: dict[type, tuple[Any, Any]] = {
    spaces.TaggedBits: (crossover.TwoPoint(), [mutation.BitFlip(), mutation.Inversion()]),
    spaces.BitString: (crossover.Uniform(), mutation.BitFlip()),
    spaces.Continuous: (crossover.SBX(), mutation.Polynomial()),
    spaces.Integers: (crossover.Uniform(), mutation.Reset()),
    spaces.Permutation: (crossover.Order(), mutation.Reverse()),
}


class Breeding(Vectorized):
    """A list of crossovers or mutations applies them in turn, and `[]` applies none.

    A list of selections gives each parent of a mating its own; the last serves for the rest.
    """

    takes_several_objectives = True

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

    @property
    def arity(self) -> int:
        return self.crossovers[0].arity if self.crossovers else 1

    @property
    def learning(self) -> LocalSearch | HillClimbing | None:
        return self.local_search or next((c for c in self.crossovers if isinstance(c, HillClimbing)), None)

    @property
    def culling(self) -> Crossover | None:
        """A crossover that drops some children once they are evaluated."""
        return next((crossover for crossover in self.crossovers if crossover.culled), None)

    @property
    def slots(self) -> int:
        if not (crossover := self.culling):
            return self.births
        return Variation(self.crossovers, (), 0).matings(self.births) * crossover.siblings

    @property
    def parents_per_child(self) -> float:
        return self.arity / (self.crossovers[0].siblings if self.crossovers else 1)

    @property
    def parents(self) -> Array | None:
        return self._breeder.parents

    @functools.cached_property
    def _variation(self) -> Variation:
        """A model may give the copy another."""
        return Variation(self.crossovers, self.mutations, self._workspace.seed)

    def start(self) -> State:
        workspace = self._workspace
        self._selector = ParentSelector(workspace, self._islands, self.selections, self._variation, self.distinct)
        first_slots = self._islands * workspace.slots
        self._breeder = Breeder(workspace, self._variation, first_slots, self._lines * workspace.offspring_rows)
        return self._selector.state

    def ask(self, count: int) -> Iterable[Batch]:
        population = self._workspace.population
        chosen = self._selector.select(population.cost, self._pools, count)
        costs = RelativeCosts(population.cost, self._pools) if self._variation.reads_standing else None
        blocks = self._breeder.kept_blocks.get(count) or self._breeder.blocks(count, chosen.shape[1])
        return map(functools.partial(self._breeder.children, population, chosen, costs), blocks)

    def why_not(self, mode: Mode) -> str | None:
        if mode == "cooperative":
            learning = self.learning
            reason = "which changes whole genomes and cannot keep to a group; use islands"
            return f"{learning.kind}, {reason}" if learning else None
        if mode == "asynchronous" and self.culling:
            return f"{self.culling.kind} crossover, which must compare all children of a mating; use blend"
        return super().why_not(mode)

    def operators(self) -> Iterator[Operator]:
        yield from (*self.selections, *self.crossovers, *self.mutations, *super().operators())

    def defaults(self, scope: Scope) -> dict[str, Any]:
        usual = next(pair for family, pair in _USUAL.items() if isinstance(scope.space, family))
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
