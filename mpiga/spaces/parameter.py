"""One named parameter, stored as a real.

A log-scale parameter is stored as its logarithm. A whole number or a value on a grid is rounded for the objective.
Choice number i is stored as exactly i + 0.5, so any other value shows that a mutation has hit it.
"""

import math
import reprlib
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError, unknown
from mpiga.core.grid import FINEST_STEP, Grid
from mpiga.core.scalars import is_number, native
from mpiga.core.settings import SettingError, Settings
from mpiga.spaces import bounds
from mpiga.spaces.rounding import among_options, rounded, within_bounds

_LONGEST_RANGE = 10**7


class Parameter(Settings):
    """Between `low` and `high`, perhaps `integer`, `log` or with a `step`; or one of `choices`; or a fixed `value`."""

    low: float | None = None
    high: float | None = None
    log: bool = False
    integer: bool = False
    choices: Annotated[tuple[Any, ...], Field(min_length=1)] | None = None
    value: Any = None
    step: Annotated[float, Field(gt=0)] | None = Field(default=None, kw_only=True)
    was: Any = Field(default=None, kw_only=True)  # For `reuse`: its value in earlier runs whose spaces lack it.
    _formats: tuple[str, ...] = ()  # that its space has for it

    @field_validator("low", "high", mode="before")
    @classmethod
    def _a_bound(cls, end: Any) -> Any:
        if isinstance(end, bool):
            raise SettingError("should be a number; for a switch, give the choices [False, True]")
        if isinstance(end, int) and abs(end) > bounds.LARGEST_REAL:  # pydantic would call it no number
            raise SettingError("should be finite, and at most 1e300 in size")
        return end

    @field_validator("step", mode="before")
    @classmethod
    def _a_step(cls, step: Any) -> Any:
        if isinstance(step, bool):
            raise SettingError(f"should be the distance between two values (got {step})")
        return step

    @field_validator("choices", mode="before")
    @classmethod
    def _not_too_many(cls, choices: Any) -> Any:
        if isinstance(choices, range) and choices[_LONGEST_RANGE:]:
            raise SettingError(f"a range of over {_LONGEST_RANGE:,} numbers needs low, high and integer instead")
        return choices

    @field_validator("choices")
    @classmethod
    def _native(cls, choices: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        return choices and tuple(map(native, choices))

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        ranged = self.low is not None or self.high is not None or self.log or self.integer
        if ranged + (self.choices is not None) + (self.value is not None) != 1:
            raise SettingError("needs low and high, or choices, or a value")
        if ranged:
            (low, _), _ = bounds.settle([self.low, self.high], 1, np.int64 if self.integer else np.float64, "low, high")
            if self.log and low <= 0:
                raise SettingError(f"a log scale needs low above 0 (got {low})")
        if self.step is not None:
            self._check_step(self.step)
        for option in self._exact_options:
            if not isinstance(option, str | int | float | None):
                raise SettingError(f"choices and values are text, numbers or booleans (got {reprlib.repr(option)})")
        return self

    def _check_step(self, step: float) -> None:
        if self.low is None or self.high is None:
            raise SettingError("a step needs low and high")
        if self.log:
            raise SettingError("a log scale takes no step; list the values as choices, or put the exponent on a grid")
        if self.integer and step % 1:
            raise SettingError(f"with integer, the step should be a whole number (got {step})")
        if self.low < self.high and step < FINEST_STEP * max(abs(self.low), abs(self.high)):
            raise SettingError(f"the step {step} is too fine for numbers as large as the bounds; leave it out")
        if self.grid and not self.grid.steps:
            raise SettingError(f"the step {step} is larger than the range from {self.low} to {self.high}")

    def describe(self) -> dict[str, Any]:
        """`was` is about other runs. An unset `step` is left out too, so that runs stored without one still match."""
        omitted = ("was",) if self.step else ("was", "step")
        return {name: value for name, value in super().describe().items() if name not in omitted}

    def with_formats(self, formats: tuple[str, ...]) -> Self:
        if formats == self._formats:
            return self
        copy = self.replace()
        copy._formats = formats
        return copy

    @property
    def _exact_options(self) -> tuple[Any, ...]:
        return self.choices or (() if self.value is None else (self.value,))

    @cached_property
    def options(self) -> tuple[Any, ...]:
        """The choices or the fixed value, as points have them."""
        return tuple(rounded(option, self._formats) for option in self._exact_options)

    @cached_property
    def grid(self) -> Grid | None:
        if self.step is None or self.low is None or self.high is None or self.low == self.high:
            return None
        return Grid(self.low, self.high, self.step)

    @property
    def spacing(self) -> float:
        """The distance between neighboring values of a range. It is 0 for a real number."""
        return self.grid.step if self.grid else float(self.integer)

    @property
    def stored_range(self) -> tuple[float, float]:
        if self.low is None or self.high is None:
            return (0, len(self.options)) if len(self.options) > 1 else (0.5, 0.5)
        margin = self.spacing / 2 * (self.low < self.high)  # the ends get their full share
        last = self.grid.last if self.grid else self.high
        return self._scaled(self.low - margin), self._scaled(last + margin)

    @property
    def grain(self) -> float:
        if self.high is None:
            return 1.0
        if self.grid or not self.integer:
            return self.spacing
        return self._scaled(self.high + 0.5) - self._scaled(self.high - 0.5)

    def _scaled(self, value: float) -> float:
        return math.log(value) if self.log else value

    @cached_property
    def _table(self) -> Array:
        return np.array(self.options, None if len(set(map(type, self.options))) == 1 else object)

    def decode(self, stored: Array, low: Any = 0, high: Any = 0) -> Array:
        """Unless it has a grid, it also serves for others that differ only in `low` and `high`."""
        if self.options:
            return np.asarray(self._table.take(stored.astype(np.int64), mode="clip"))
        values = np.exp(stored) if self.log else stored
        if self.grid:
            values = self.grid.nearest(values)
        values = np.minimum(np.maximum(np.rint(values) if self.integer else values, low), high)
        return np.asarray(values, np.int64 if self.integer else np.float64)

    def encode(self, value: Any, *, strict: bool) -> float:
        value = native(value)
        if self.low is None or self.high is None:
            return self._place_of(among_options(value, self._exact_options, self._formats)) + 0.5
        if self.grid and strict:
            return self._on_grid(value, self.grid)
        value = within_bounds(value, self.low, self.high, self._formats)
        is_finite = (is_number(value) or isinstance(value, bool)) and abs(value) < math.inf
        if not is_finite or (strict and not (self.low <= value <= self.high and not (self.integer and value % 1))):
            wanted = "a whole number" if self.integer else "a number"
            raise InputError(f"{reprlib.repr(value)} is not {wanted} within [{self.low}, {self.high}]")
        return self._scaled(min(max(value, self.low), self.high))

    def _on_grid(self, value: Any, grid: Grid) -> float:
        """The value of the grid that `value` is, but for rounding or a command's format."""
        if is_number(value) and abs(value) <= bounds.LARGEST_REAL:
            nearby = grid.around(min(max(value, grid.low), grid.last))
            meant = among_options(value, [int(near) for near in nearby] if self.integer else nearby, self._formats)
            for near in nearby:
                if abs(meant - near) <= grid.rounding:
                    return near
        raise InputError(
            f"{reprlib.repr(value)} is not on the grid from {grid.low:.15g} to {grid.last:.15g} "
            f"in steps of {grid.step:.15g}"
        )

    def _place_of(self, value: Any) -> int:
        options = self._exact_options
        if value not in options:
            raise InputError(unknown("choice", value, map(str, options)))
        first = options.index(value)
        # True, 1 and 1.0 are equal, yet they may be three choices.
        same = (i for i in range(first, len(options)) if type(options[i]) is type(value))
        return next((i for i in same if options[i] == value), first)
