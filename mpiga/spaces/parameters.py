"""The space of named parameters of mixed types."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError, unknown
from mpiga.core.jit import kernel
from mpiga.core.streams import below, draw
from mpiga.spaces import bounds
from mpiga.spaces.boxes import Continuous
from mpiga.spaces.parameter import Parameter
from mpiga.spaces.rounding import round_column
from mpiga.spaces.short_forms import as_table


class Parameters(Continuous):
    """The objective gets a dict by name, or in a batch a dict of columns. Choices are never blended.

    `parameters` maps each name to a table with `low` and `high` (and `log`, `integer`, `step`), or `choices`, or a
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
            if first.spacing:
                values = first.decode(genes.T[places], *ends).T
                snapped[:, places] = np.log(values) if first.log else values
        return snapped

    @cached_property
    def _forms(self) -> list[tuple[Parameter, Array, Array]]:
        """Parameters that are decoded together: the first, the places of all, and their lows and highs."""
        alike, every = defaultdict(list), list(self.parameters.values())
        for place, parameter in enumerate(every):
            grid = parameter.grid and (parameter.low, parameter.high, parameter.step)
            alike[parameter.log, parameter.integer, grid, repr(parameter.options)].append(place)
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
