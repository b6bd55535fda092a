"""Algorithms that breed a few children at a time, each of which can be a parent in the next step."""

from typing import Any, Self

from pydantic import Field, model_validator

from mpiga import replacement, selection
from mpiga.algorithms.overlapping import Overlapping
from mpiga.core.settings import Count, SettingError, Several
from mpiga.crossover import PCX
from mpiga.operators import Scope
from mpiga.replacement import Replacement
from mpiga.selection import Selection


class SteadyState(Overlapping):
    """Each step breeds `children`, which enter by `replacement`. A generation is as many as the population holds."""

    kind = "steady_state"

    children: Count = 1
    replacement: Replacement = replacement.Worst()

    @model_validator(mode="after")
    def _leave_room(self) -> Self:
        if self.children >= self.population + self.replacement.among_parents:
            raise SettingError(f"children ({self.children}) must be less than population ({self.population})")
        return self

    @property
    def entry(self) -> Replacement:
        return self.replacement

    @property
    def births(self) -> int:
        return self.children

    @property
    def steps_per_generation(self) -> int:
        return -(-self.population // self.children)

    @property
    def is_regular(self) -> bool:
        return super().is_regular and self.population % self.children == 0

    @property
    def births_per_generation(self) -> int:
        return self.population


class Genitor(SteadyState):
    """Whitley's steady-state GA: rank selection and one child, which replaces the worst."""

    kind = "genitor"

    selection: Several[Selection] = Field(default=(selection.Rank(),), kw_only=True)


class G3(SteadyState):
    """The generalized generation gap (Deb, Joshi and Anand, 2002), for reals.

    The best and two random members have two children about the best, which compete with two random members.
    """

    kind = "g3"

    selection: Several[Selection] = Field(default=(selection.Best(), selection.Random()), kw_only=True)
    distinct: bool = Field(default=True, kw_only=True)
    children: Count = 2
    replacement: Replacement = replacement.Random(elitist=False, accept="if_better")

    def defaults(self, scope: Scope) -> dict[str, Any]:
        return {"crossover": PCX(rate=1), "mutation": []}
