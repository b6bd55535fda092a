from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from mpiga import spaces
from mpiga.algorithms.search import Search, Workspace
from mpiga.algorithms.variation import Variation
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.settings import Choice, several
from mpiga.crossover import Crossover, HillClimbing
from mpiga.local_search import LocalSearch
from mpiga.mutation import Mutation
from mpiga.operators import Column, Operator, Scope
from mpiga.selection import Selection


class Algorithm(Choice):
    """A list of crossovers or mutations applies them in turn, and `[]` applies none.

    A list of selections gives each parent of a mating its own; the last serves for the rest.
    """

    default_kind = "generational"
    is_sharded: ClassVar[bool] = False  # under the global model, each rank always breeds a slice

    population: Annotated[int, Field(ge=2, lt=2**62)] = 100
    local_search: LocalSearch | None = Field(default=None, kw_only=True)

    @property
    def selections(self) -> tuple[Selection, ...]:
        return ()

    @property
    def crossovers(self) -> tuple[Crossover, ...]:
        return ()

    @property
    def mutations(self) -> tuple[Mutation, ...]:
        return ()

    @property
    def arity(self) -> int:
        return self.crossovers[0].arity if self.crossovers else 1

    @property
    def learning(self) -> LocalSearch | HillClimbing | None:
        """What makes more evaluations than one of a candidate."""
        return self.local_search or next((c for c in self.crossovers if isinstance(c, HillClimbing)), None)

    @property
    def steps(self) -> int:
        """How many make a generation."""
        return 1

    @property
    @abstractmethod
    def births(self) -> int:
        """How many children an island has in a step, at most."""

    @property
    def slots(self) -> int:
        """How many candidates that takes."""
        if not self.crossovers or not self.crossovers[0].culled:
            return self.births
        return Variation(self.crossovers, (), 0).matings(self.births) * self.crossovers[0].siblings

    @property
    def room(self) -> int:
        """How many rows of offspring an island needs."""
        return self.slots

    @property
    def is_regular(self) -> bool:
        """Whether every step makes one evaluation in each slot."""
        return self.learning is None

    def defaults(self, space: spaces.Space) -> dict[str, Any]:
        """For the fields that are None."""
        return {}

    def usual_stop(self, space: spaces.Space) -> dict[str, int]:
        """For a run with no stop rule."""
        return {"stall": 200, "generations": 10_000}

    def resolve(self, scope: Scope) -> Self:
        """These settings with the space's defaults filled in. Refuses parts that cannot work together."""
        defaults = {role: part for role, part in self.defaults(scope.space).items() if getattr(self, role) is None}
        for role, part in defaults.items():
            if isinstance(part, Operator) and not isinstance(scope.space, part.spaces):
                raise InputError(
                    f"the {role} of {self.kind}, {part.kind}, does not work on the space {scope.space.kind}; give it "
                    "another, or use an algorithm that suits any space: generational, steady_state, es or nsga2"
                )
        settled = self.replace(**defaults)
        for operator in settled.operators():
            operator.check(scope)
        settled.check(scope)
        return settled

    def operators(self) -> Iterator[Operator]:
        yield from (*self.selections, *self.crossovers, *self.mutations, *several(self.local_search))

    def columns(self, space: spaces.Space) -> dict[str, Column]:
        return {name: column for operator in self.operators() for name, column in operator.columns(space).items()}

    def check(self, scope: Scope) -> None:
        if self.learning and scope.ranking.objectives > 1:
            raise InputError(f"{self.learning.kind} needs one objective to climb; leave it out for several")

    @abstractmethod
    def start(self, share: Workspace, lines: Array, variation: Variation) -> Search:
        """A search with a separate population on each of these lines of the tile."""
