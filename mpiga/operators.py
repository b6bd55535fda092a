"""What all families of operators have in common."""

import copy
import re
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.errors import InputError
from mpiga.core.population import Pools, Population
from mpiga.core.ranking import Ranking
from mpiga.core.settings import Choice, SettingError
from mpiga.core.streams import Generators
from mpiga.schedules import PerBit, Schedule
from mpiga.spaces import Space

# A column that individuals carry: its rows for these genomes in this step, where breeding has not set them.
Column = Callable[[Array, int], Array]


class Scope(NamedTuple):
    """What settings must suit."""

    space: Space
    ranking: Ranking
    objective: Any = None
    is_asynchronous: bool = False
    is_noisy: bool = False


@dataclass(slots=True)
class Brood:
    """A block of children in the making."""

    space: Any
    population: Population  # where the parents are
    parents: Array  # rows of it, with shape (children, parents of a mating)
    sibling: Array  # each child's place among those of its mating
    generation: int = 0
    # For each child, where its first parent stands in its pool: from 0, the best, to 1, the worst.
    inferiority: Array | None = None
    columns: Table = field(default_factory=dict)  # more that the children carry

    def turned(self, places: int) -> Brood:
        """With each mating's parents rotated, as a later sibling has them."""
        return replace(self, parents=np.roll(self.parents, -places, axis=1))


def pick(function: Callable[..., Any], what: str, cost: Array, pools: Pools, keys: Array, picked: Array) -> None:
    """Fills `picked` with the rows that a user's `function(cost, count, rng)` picks from each pool."""
    generators, count, size = Generators(), picked.shape[1], len(pools.offsets)
    for pool, (rows, key) in enumerate(zip(pools.rows, keys, strict=True)):
        picks = np.asarray(function(cost[rows], count, generators.keyed(key)))
        if picks.shape != (count,) or picks.dtype.kind not in "iu" or not 0 <= picks.min() <= picks.max() < size:
            raise InputError(f"{what} should return {count} indices below {size} (got {reprlib.repr(picks.tolist())})")
        picked[pool] = rows[picks]


def copied(returned: Any) -> Any:
    """A function may return the same buffer each time."""
    return dict(returned) if isinstance(returned, Mapping) else copy.copy(returned)


def repacked(space: Space, values: Any, like: Array, maker: str, *, as_points: bool = False) -> Array:
    """The genomes of what a user's function has returned."""
    try:
        return space.encode(values) if as_points else space.repack(values, like)
    except InputError as error:
        raise InputError(f"{maker} returned something outside the space: {error}") from None


if TYPE_CHECKING:
    _Settings = Choice
else:  # or it would found a family of its own
    _Settings = object


class Operator(_Settings):
    """Mixed into the class that founds a family."""

    spaces: ClassVar[tuple[type[Space], ...]] = (Space,)

    def check(self, scope: Scope) -> None:
        """Refuse, before any evaluation, what cannot work."""
        if not isinstance(scope.space, self.spaces):
            suitable = sorted(kind for kind, other in self.kinds.items() if isinstance(scope.space, other.spaces))
            raise InputError(
                f"{self.kind} does not work on the space {scope.space.kind}; these do: {', '.join(suitable)}"
            )
        if self.kind == "custom" and (usage := re.search(r"function\(.*?\)", self.__doc__ or "")):
            vars(self)["function"].must_take(usage[0])
        for name, schedule in self.schedules.items():
            if isinstance(schedule, PerBit) and self.kind != "bit_flip":
                raise InputError(f"per_bit is a rate for bit_flip, not for the {name} of {self.kind}")
            for generation in (0, getattr(schedule, "horizon", 0)):
                self.at(generation)

    def columns(self, space: Any) -> dict[str, Column]:
        """What this operator needs individuals to carry."""
        return {}

    def at(self, generation: int) -> Self:
        """These settings, with the values that their schedules have in this generation."""
        if not self.schedules:
            return self
        if vars(self).get("_latest", (-1,))[0] != generation:
            try:
                now = self.replace(**{name: plan.at(generation) for name, plan in self.schedules.items()})
            except SettingError as error:
                raise InputError(
                    f"the value that a schedule has for generation {generation} is out of range: {error}"
                ) from None
            vars(self)["_latest"] = generation, now
        latest: Self = vars(self)["_latest"][1]
        return latest

    @cached_property
    def schedules(self) -> dict[str, Schedule]:
        return {name: value for name in type(self).model_fields if isinstance(value := getattr(self, name), Schedule)}
