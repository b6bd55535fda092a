from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from mpiga.core.arrays import Array
from mpiga.core.settings import Count, SettingError
from mpiga.crossover.base import Crossover, Matings
from mpiga.crossover.masks import Uniform
from mpiga.crossover.permutations import Order
from mpiga.operators import Brood, Scope
from mpiga.spaces import Permutation, Space

__all__ = ["HillClimbing"]

_ORDER, _UNIFORM = Order(rate=1), Uniform(rate=1)


def or_plain(crossover: Crossover | None, space: Space) -> Crossover:
    return crossover or (_ORDER if isinstance(space, Permutation) else _UNIFORM)


class HillClimbing(Crossover):
    """Crossover hill climbing (Jones, 1995). The child is the best of `attempts`, which all count as evaluations.

    An attempt by `crossover` (by default `uniform` or `order`) that beats the worse parent takes its place in the
    later attempts. After `patience` failures in a row, a random point does.
    """

    kind = "hill_climbing"
    complementary = False

    crossover: Crossover | None = None
    attempts: Annotated[int, Field(ge=1, le=100_000)] = 10
    patience: Count = 5

    @model_validator(mode="after")
    def _of_two_parents(self) -> Self:
        inner = self.crossover
        if inner and (inner.arity != 2 or inner.culled or isinstance(inner, HillClimbing)):
            raise SettingError("should be a plain crossover of two parents, such as uniform or order", ("crossover",))
        return self

    def check(self, scope: Scope) -> None:
        super().check(scope)
        or_plain(self.crossover, scope.space).check(scope)

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        """The first attempt. The others are made where it is evaluated, from the parents that it carries there."""
        or_plain(self.crossover, brood.space).at(brood.generation).combine(brood, matings, children)
        carried: Any = brood.population.genes[brood.parents]
        brood.columns["mates"] = carried.reshape(len(children), 2 * children.shape[1])
        brood.columns["mate_costs"] = brood.population.cost[brood.parents]
