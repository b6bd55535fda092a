"""The cases on which each candidate is evaluated, and how their values become one."""

import reprlib
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.fingerprints import fingerprint
from mpiga.core.ranking import Ranking
from mpiga.core.scalars import is_number
from mpiga.core.settings import Choice, SettingError, Settings, UserFunction

_MOST_SCENARIOS = 10_000


class Scenario(Settings):
    """It is known by what it holds, and not by its name or its place."""

    name: str
    value: Any

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "digest": fingerprint(self.value)[-16:]}

    @property
    def placeholders(self) -> dict[str, Any]:
        """For a command."""
        return {"scenario": self.name, **self.value} if isinstance(self.value, Mapping) else {"scenario": self.value}


class Case(NamedTuple):
    """What a caller gets in place of a point."""

    x: Any
    scenario: Scenario


def scenarios_of(given: Any) -> tuple[Scenario, ...] | None:
    """From a list of cases, a table of them by name, or their count."""
    if given is None:
        return None
    given = range(min(int(given), _MOST_SCENARIOS + 1)) if isinstance(given, Integral) else given
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise SettingError(
            f"should be a list of cases, a table of them by name, or a count (got {reprlib.repr(given)})"
        )
    pairs = list(given.items() if isinstance(given, Mapping) else map(_named, enumerate(given)))
    if not 1 <= len(pairs) <= _MOST_SCENARIOS:
        raise SettingError(f"should have from 1 to {_MOST_SCENARIOS:,} cases")
    # Validation would turn an array into a list.
    scenarios = tuple(Scenario.model_construct(name=str(name), value=value) for name, value in pairs)
    for key in ("digest", "name"):
        if len({scenario.describe()[key] for scenario in scenarios}) < len(scenarios):
            raise SettingError("should all differ, and so should their names")
    return scenarios


def _named(numbered: tuple[int, Any]) -> tuple[Any, Any]:
    place, value = numbered
    if isinstance(value, Scenario):
        return value.name, value.value
    if isinstance(value, Mapping):
        return value.get("name", place), value
    return value if isinstance(value, str) or is_number(value) else place, value


class Combine(Choice):
    """How a candidate's objectives follow from those in the scenarios."""

    @abstractmethod
    def of(self, objectives: Array, is_maximized: Array) -> Array:
        """From the shape (scenarios, candidates, objectives). No candidate has failed."""

    def values(self, each: Array, ranking: Ranking) -> Array:
        """From the values in each scenario. A constraint counts where it is worst, and outputs are averaged."""
        has_succeeded = ~ranking.has_failed(each).any(axis=0)
        each = each[:, has_succeeded]
        constraints = ranking.constraints(each)
        worst = ranking.limits.excess(constraints).argmax(axis=0, keepdims=True)
        with np.errstate(invalid="ignore", over="ignore"):
            objectives = self.of(each[..., : ranking.objectives], np.array(ranking.goals) == "maximize")
            outputs = _total(ranking.outputs_in(each)) / len(each)
        values = np.full((len(has_succeeded), ranking.width), np.nan)
        values[has_succeeded] = ranking.values_of(objectives, np.take_along_axis(constraints, worst, 0)[0], outputs)
        return values


def _total(numbers: Array) -> Array:
    """The sum is taken in order, so that it does not depend on the count of candidates."""
    return np.asarray(numbers.cumsum(axis=0)[-1])


class Mean(Combine):
    kind = "mean"

    def of(self, objectives: Array, is_maximized: Array) -> Array:
        return _total(objectives) / len(objectives)


class Sum(Combine):
    kind = "sum"

    def of(self, objectives: Array, is_maximized: Array) -> Array:
        return _total(objectives)


class Worst(Combine):
    kind = "worst"

    def of(self, objectives: Array, is_maximized: Array) -> Array:
        return np.where(is_maximized, objectives.min(axis=0), objectives.max(axis=0))


class Custom(Combine):
    """It calls function(values) with one objective's value in each scenario."""

    kind = "custom"

    function: UserFunction

    def of(self, objectives: Array, is_maximized: Array) -> Array:
        combined = [self.function.call(values.copy()) for values in objectives.reshape(len(objectives), -1).T]
        for returned in (returned for returned in combined if not is_number(returned)):
            raise InputError(f"combine should return one number, but returned {reprlib.repr(returned)}")
        return np.array(combined, np.float64).reshape(objectives.shape[1:])
