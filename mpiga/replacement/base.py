import math
from abc import abstractmethod
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.population import Pools, Population
from mpiga.core.settings import AnyCase, Choice
from mpiga.core.streams import draw, uniform
from mpiga.operators import Operator
from mpiga.schedules import Step

__all__ = ["Replacement"]

Acceptance = Literal["always", "if_not_worse", "if_better", "boltzmann"]
_ALWAYS, _IF_NOT_WORSE, _IF_BETTER, _BOLTZMANN = range(4)
_RULES = {"always": _ALWAYS, "if_not_worse": _IF_NOT_WORSE, "if_better": _IF_BETTER, "boltzmann": _BOLTZMANN}


class Competition(NamedTuple):
    """Pools that newcomers want to enter."""

    population: Population
    cost: Array  # by which its rows are judged; changed as newcomers enter
    pools: Pools
    keys: Array  # one for each pool; draw -1 is taken
    newcomers: Population
    newcomer_cost: Array  # NaN for one that is barred
    parents: Array | None = None  # for each row of the newcomers


class Replacement(Operator, Choice):
    """Picks a place for each newcomer. `accept` then says whether it gets the place."""

    among_parents: ClassVar[bool] = False

    accept: AnyCase[Acceptance] = Field(default="always", kw_only=True)
    temperature: Step = Field(default=1.0, kw_only=True)

    @property
    def draws(self) -> bool:
        """Whether it needs keys."""
        return self.accept == "boltzmann" or not (self.among_parents or self.kind == "worst")

    @abstractmethod
    def places(self, competition: Competition, entrants: Array) -> Array:
        """A row of the population for each of `entrants`, which are rows of the newcomers with shape (pools, count)."""

    def admit(self, competition: Competition, entrants: Array, places: Array) -> Array:
        """Put the entrants that are accepted in their places, and return those places."""
        moves = np.empty((2, entrants.size), np.int64)
        rule = _RULES[self.accept]
        count = _judge(
            competition.cost,
            competition.newcomer_cost,
            entrants,
            places,
            competition.keys,
            rule,
            self.temperature,
            moves,
        )
        taken = moves[0, :count]
        if count:
            competition.population.copy(taken, competition.newcomers, moves[1, :count])
        return taken


@kernel
def _judge(
    cost: Array, newcomer_cost: Array, entrants: Array, places: Array, keys: Array, rule: int, heat: float, moves: Array
) -> int:
    """In order, so that of two who want the same place, the second meets the first."""
    count = 0
    for pool in range(len(entrants)):
        for i in range(entrants.shape[1]):
            entrant, place = np.uint64(entrants[pool, i]), np.uint64(places[pool, i])
            new, old = newcomer_cost[entrant], cost[place]
            accepted = new < old if rule == _IF_BETTER else new <= (np.inf if rule == _ALWAYS else old)
            if rule == _BOLTZMANN and not accepted:
                accepted = uniform(draw(keys[pool], -1), i) < math.exp((old - new) / heat)
            cost[place], moves[0, count], moves[1, count] = new if accepted else old, place, entrant
            count += accepted
    return count
