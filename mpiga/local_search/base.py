from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from mpiga.core.arrays import Array
from mpiga.core.population import Population
from mpiga.core.settings import AnyCase, Choice, Probability
from mpiga.operators import Operator

__all__ = ["LocalSearch"]


class Start(NamedTuple):
    space: Any
    candidate: Population  # of one row
    # Evaluates a genome, and returns its cost. It ends the search, by an exception, when the allowance is spent.
    cost: Callable[[Array], float]
    rng: np.random.Generator
    generation: int


class LocalSearch(Operator, Choice):
    """The candidate gets the best value that its search has seen."""

    evaluations: Annotated[int, Field(ge=1, le=100_000)] = Field(default=200, kw_only=True)  # for each, at most
    lamarckian: bool = Field(default=True, kw_only=True)  # the candidate takes the better genes too
    on: AnyCase[Literal["all", "first", "children"]] = Field(default="all", kw_only=True)
    probability: Probability = Field(default=1.0, kw_only=True)  # for each candidate

    def workspace_bytes(self, space: Any) -> int:
        """The memory that one search takes, where that is much more than a genome."""
        return 0

    @abstractmethod
    def improve(self, start: Start) -> None:
        """Given the same costs it must ask for the same genomes: an interrupted search is replayed."""
