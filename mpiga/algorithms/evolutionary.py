"""Algorithms in which a whole generation of children competes with the parents."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mpiga.algorithms.overlapping import Overlapping
from mpiga.algorithms.strategy import State
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.settings import AnyCase, Count, SettingError, Several
from mpiga.core.streams import below, draw
from mpiga.crossover import Arithmetic, Differential
from mpiga.mutation import Gaussian
from mpiga.operators import Scope
from mpiga.replacement import Parent, Replacement, Worst
from mpiga.selection import InTurn, Random, Selection
from mpiga.spaces import Continuous, Parameters, Space


def _self_adapted(space: Space) -> dict[str, Any]:
    if not isinstance(space, Continuous):
        return {}
    has_choices = isinstance(space, Parameters) and len(space.choices)  # each mutation draws a choice anew
    return {"mutation": Gaussian(adapt="self", rate=None if has_choices else 1.0)}


class _Plus(Overlapping):
    @property
    def entry(self) -> Replacement:
        return Worst(accept="if_not_worse")


class NSGA2(_Plus):
    """For several objectives (Deb and others, 2002): the best of parents and children by front, then by crowding."""

    kind = "nsga2"

    unique: bool = Field(default=True, kw_only=True)


class ES(_Plus):
    """A (mu, lambda) or (mu + lambda) evolution strategy: `population` parents and `children`, by default 7 each.

    On reals, a child is the mean of two random parents, mutated with self-adapted steps.
    """

    kind = "es"

    population: Annotated[int, Field(ge=1, lt=2**62)] = 15
    children: Count | None = None
    survival: AnyCase[Literal["comma", "plus"]] = "comma"
    selection: Several[Selection] = Field(default=(Random(),), kw_only=True)

    @model_validator(mode="after")
    def _enough_children(self) -> Self:
        if self.survival == "comma" and self.births <= self.population:
            raise SettingError(f'comma survival needs more children than parents ({self.population}); "plus" does not')
        return self

    @property
    def births(self) -> int:
        return self.children or 7 * self.population

    @property
    def entry(self) -> Replacement:
        return Worst() if self.survival == "comma" else super().entry

    def defaults(self, scope: Scope) -> dict[str, Any]:
        averaging = {"crossover": Arithmetic(weights=(1, 1), rate=1)} if isinstance(scope.space, Continuous) else {}
        return super().defaults(scope) | averaging | _self_adapted(scope.space)


class EP(_Plus):
    """Evolutionary programming (Fogel): each member has one mutated child. Of both, those survive who are no worse than
    the most of `opponents` random others."""

    kind = "ep"

    opponents: Annotated[int, Field(ge=1, le=100_000)] = 10
    selection: Several[Selection] = Field(default=(InTurn(),), kw_only=True)

    def defaults(self, scope: Scope) -> dict[str, Any]:
        return super().defaults(scope) | {"crossover": []} | _self_adapted(scope.space)

    def start(self) -> State:
        state = super().start()
        self._draws = True
        return state

    def _costs_to_compare(self, keys: Array, entrants: Array) -> tuple[Array, Array]:
        """Each one's count of lost contests."""
        cost, child_cost = super()._costs_to_compare(keys, entrants)
        members = self._pools.rows
        both = np.hstack([cost[members], child_cost[entrants]])
        losses = np.empty(both.shape)
        _count_losses(both, keys, self.opponents, losses)
        member_losses = np.empty(len(cost))
        member_losses[members] = losses[:, : self.population]
        child_losses = np.empty(len(child_cost))
        child_losses[entrants] = losses[:, self.population :]
        return member_losses, child_losses


class DE(_Plus):
    """Differential evolution, rand/1/bin, for reals: each member's child replaces it if it is not worse.

    `selection = ["in_turn", "best", "random"]` gives best/1/bin.
    """

    kind = "de"

    population: Annotated[int, Field(ge=4, lt=2**62)] = 50
    selection: Several[Selection] = Field(default=(InTurn(), Random()), kw_only=True)
    distinct: bool = Field(default=True, kw_only=True)

    @property
    def entry(self) -> Replacement:
        return Parent("first")

    def defaults(self, scope: Scope) -> dict[str, Any]:
        return {"crossover": Differential(dither=0.5, rate=1), "mutation": []}


@kernel
def _count_losses(cost: Array, keys: Array, opponents: int, losses: Array) -> None:
    size = cost.shape[1]
    for pool in range(len(cost)):
        key, least = draw(keys[pool], -2), np.inf
        for own in cost[pool]:
            least = own if own < least else least
        for i in range(size):
            own, lost = cost[pool, i], 0
            for j in range(opponents):
                lost += cost[pool, np.uint64(below(key, i * opponents + j, size))] < own
            losses[pool, i] = np.nan if np.isnan(own) else -1 if own == least else lost  # luck must not oust the best
