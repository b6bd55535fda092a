"""Named parameters of mixed types, stored as reals.

A log-scale parameter is stored as its logarithm, and a whole number as a real that is rounded for the objective.
Choice number i is stored as exactly i + 0.5, so any other value shows that a mutation has hit it.
"""

import math
import reprlib
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError, unknown
from mpiga.core.jit import kernel
from mpiga.core.scalars import is_number, native
from mpiga.core.settings import SettingError, Settings
from mpiga.core.streams import below, draw
from mpiga.spaces import bounds
from mpiga.spaces.boxes import Continuous
from mpiga.spaces.rounding import among_options, round_column, rounded, within_bounds
from mpiga.spaces.short_forms import as_table

_LONGEST_RANGE = 10**7


class Parameter(Settings):
    """Between `low` and `high`, perhaps `integer` or on a `log` scale; or one of `choices`; or a fixed `value`."""

    low: float | None = None
    high: float | None = None
    log: bool = False
    integer: bool = False
    choices: Annotated[tuple[Any, ...], Field(min_length=1)] | None = None
    value: Any = None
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
        for option in self._exact_options:
            if not isinstance(option, str | int | float | None):
                raise SettingError(f"choices and values are text, numbers or booleans (got {reprlib.repr(option)})")
        return self

    def describe(self) -> dict[str, Any]:
        """`was` is about other runs, and is no part of this one."""
        return {name: value for name, value in super().describe().items() if name != "was"}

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

    @property
    def stored_range(self) -> tuple[float, float]:
        if self.low is None or self.high is None:
            return (0, len(self.options)) if len(self.options) > 1 else (0.5, 0.5)
        margin = 0.5 * (self.integer and self.low < self.high)  # the ends get their full share
        return self._scaled(self.low - margin), self._scaled(self.high + margin)

    @property
    def grain(self) -> float:
        if self.high is None or not self.integer:
            return float(bool(self.options))
        return self._scaled(self.high + 0.5) - self._scaled(self.high - 0.5)

    def _scaled(self, value: float) -> float:
        return math.log(value) if self.log else value

    @cached_property
    def _table(self) -> Array:
        return np.array(self.options, None if len(set(map(type, self.options))) == 1 else object)

    def decode(self, stored: Array, low: Any = 0, high: Any = 0) -> Array:
        """It also serves for others that differ only in `low` and `high`."""
        if self.options:
            return np.asarray(self._table.take(stored.astype(np.int64), mode="clip"))
        values = np.exp(stored) if self.log else stored
        values = np.minimum(np.maximum(np.rint(values) if self.integer else values, low), high)
        return np.asarray(values, np.int64 if self.integer else np.float64)

    def encode(self, value: Any, *, strict: bool) -> float:
        value = native(value)
        if self.low is None or self.high is None:
            return self._place_of(among_options(value, self._exact_options, self._formats)) + 0.5
        value = within_bounds(value, self.low, self.high, self._formats)
        is_finite = (is_number(value) or isinstance(value, bool)) and abs(value) < math.inf
        if not is_finite or (strict and not (self.low <= value <= self.high and not (self.integer and value % 1))):
            wanted = "a whole number" if self.integer else "a number"
            raise InputError(f"{reprlib.repr(value)} is not {wanted} within [{self.low}, {self.high}]")
        return self._scaled(min(max(value, self.low), self.high))

    def _place_of(self, value: Any) -> int:
        options = self._exact_options
        if value not in options:
            raise InputError(unknown("choice", value, map(str, options)))
        first = options.index(value)
        # True, 1 and 1.0 are equal, yet they may be three choices.
        same = (i for i in range(first, len(options)) if type(options[i]) is type(value))
        return next((i for i in same if options[i] == value), first)


class Parameters(Continuous):
    """The objective gets a dict by name, or in a batch a dict of columns. Choices are never blended.

    `parameters` maps each name to a table with `low` and `high` (and `log`, `integer`), or `choices`, or a
    fixed `value`. A bare pair of numbers is low and high, any other list is choices, and a bare number or text is a
    fixed value.
    """

    kind = "parameters"
    must_unblend = True

    parameters: Annotated[dict[str, Parameter], Field(min_length=1)]

    @field_validator("parameters", mode="before")
    @classmethod
    def _short_forms(cls, parameters: Any) -> Any:
        if not isinstance(parameters, Mapping):
            return parameters
        return {
            name: given if isinstance(given, Mapping | Parameter) else as_table(name, given)
            for name, given in parameters.items()
        }

    @model_validator(mode="after")
    def _pass_formats_on(self) -> Self:
        vars(self)["parameters"] = {
            name: parameter.with_formats(self.formats.get(name, ())) for name, parameter in self.parameters.items()
        }
        return self

    def with_formats(self, formats: dict[str, tuple[str, ...]]) -> Self:
        return self.replace(formats=formats)

    def __eq__(self, other: object) -> bool:
        """Their order is that of the genes."""
        return (
            isinstance(other, Parameters) and list(self.parameters) == list(other.parameters) and super().__eq__(other)
        )

    __hash__ = Continuous.__hash__

    @property
    def size(self) -> int:
        return len(self.parameters)

    @cached_property
    def choices(self) -> Array:
        return np.flatnonzero([len(parameter.options) > 1 for parameter in self.parameters.values()])

    @cached_property
    def grains(self) -> Array:
        return np.array([parameter.grain for parameter in self.parameters.values()])

    def _ends(self, *, at_start: bool) -> Array:
        return bounds.ends([parameter.stored_range for parameter in self.parameters.values()], self.size, self.dtype)

    def sample(self, keys: Array) -> Array:
        return self._centered(super().sample(keys))

    def place(self, units: Array, keys: Array) -> Array:
        return self._centered(super().place(units, keys))

    def _centered(self, genes: Array) -> Array:
        genes[:, self.choices] = np.minimum(np.floor(genes[:, self.choices]) + 0.5, self.high[self.choices] - 0.5)
        return genes

    def unblend(self, children: Array, genes: Array, parents: Array, keys: Array) -> None:
        _inherit_choices(children, genes, parents, keys, self.choices)

    def repair(self, genes: Array, keys: Array) -> None:
        _redraw_choices(genes, keys, self.choices, self.high)
        super().repair(genes, keys)

    def decode(self, genes: Array, *, batch: bool) -> Any:
        blocks = [first.decode(genes.T[places], *ends) for first, places, ends in self._forms]
        if batch or self.formats:
            views = [column for block in blocks for column in block]
            columns = dict(zip(self.parameters, map(views.__getitem__, self._order), strict=True))
            for name in self.formats.keys() & columns.keys():
                round_column(columns[name], self.formats[name])
            if batch:
                return columns
        table, names = np.empty(genes.shape, object), list(self.parameters)
        for (_, places, _), block in zip(self._forms, blocks, strict=True):
            table[:, places] = block.T
        return [dict(zip(names, row, strict=True)) for row in table.tolist()]

    def snapped(self, genes: Array) -> Array:
        snapped = genes.copy()
        for first, places, ends in self._forms:
            if first.integer and not first.options:
                values = first.decode(genes.T[places], *ends).T
                snapped[:, places] = np.log(values) if first.log else values
        return snapped

    @cached_property
    def _forms(self) -> list[tuple[Parameter, Array, Array]]:
        """Parameters that are decoded together: the first, the places of all, and their lows and highs."""
        alike, every = defaultdict(list), list(self.parameters.values())
        for place, parameter in enumerate(every):
            alike[parameter.log, parameter.integer, repr(parameter.options)].append(place)
        ends = np.array([(p.low, p.high) for p in every], float).T[..., None]
        return [(every[places[0]], np.array(places), ends[:, places]) for places in alike.values()]

    @cached_property
    def _order(self) -> list[int]:
        return list(np.concatenate([places for _, places, _ in self._forms]).argsort().tolist())

    def encode(self, points: Any) -> Array:
        return self._genomes(points, strict=True)

    def repack(self, values: Any, like: Array) -> Array:
        return self._genomes(values, strict=False)

    def _genomes(self, points: Any, *, strict: bool) -> Array:
        if isinstance(points, Mapping):
            if len(lengths := {len(column) for column in points.values() if np.ndim(column)}) > 1:
                raise InputError(f"the columns should be equally long, but have {sorted(lengths)} values")
            count = max(lengths, default=1)
            rows = (
                list(zip(*(c if np.ndim(c) else [c] * count for c in points.values()), strict=True)) if points else [()]
            )
            points = [dict(zip(points, row, strict=True)) for row in rows]
        if not isinstance(points, list | tuple) or not all(isinstance(point, Mapping) for point in points):
            raise InputError("a point is a table of values by name")
        return np.array([self._genome(point, strict) for point in points], self.dtype).reshape(-1, self.size)

    def _genome(self, point: Mapping[str, Any], strict: bool) -> list[float]:
        for name in point.keys() - self.parameters.keys():
            raise InputError(unknown("parameter", name, self.parameters))
        genome = []
        for name, parameter in self.parameters.items():
            try:
                genome.append(parameter.encode(point.get(name, parameter.value), strict=strict))
            except InputError as error:
                raise InputError(f"{name}: {error if name in point else 'a value is missing'}") from None
        return genome


@kernel
def _inherit_choices(children: Array, genes: Array, parents: Array, keys: Array, choices: Array) -> None:
    for i in range(len(children)):
        for j in choices:
            inherited = False
            for parent in parents[i]:
                inherited |= children[i, j] == genes[parent, j]
            if not inherited:
                children[i, j] = genes[parents[i, below(draw(keys[i], -2), j, parents.shape[1])], j]


@kernel
def _redraw_choices(genes: Array, keys: Array, choices: Array, high: Array) -> None:
    for i in range(len(genes)):
        for j in choices:
            if not (0 < genes[i, j] < high[j] and genes[i, j] % 1 == 0.5):
                genes[i, j] = below(draw(keys[i], -2), j, int(high[j])) + 0.5
