"""A run's tables as flat, named columns: what pandas, CSV and JSON need."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.spreadsheets import title_of

if TYPE_CHECKING:
    from mpiga.core.limits import Limits


def of_points(points: Any, before: Table, after: Table) -> Table:
    """A column for each gene or parameter. One of the others whose name a parameter has gets an underscore."""
    genes = dict(points) if isinstance(points, Mapping) else {f"x{j}": column for j, column in enumerate(points.T)}
    taken = set(map(title_of, genes))

    def renamed(table: Table) -> Table:
        return {_unused(name, taken): column for name, column in table.items()}

    return renamed(before) | genes | renamed(after)


def _unused(name: str, taken: set[str]) -> str:
    while title_of(name) in taken:
        name += "_"
    taken.add(title_of(name))
    return name


def of_values(values: Array, names: Sequence[str], limits: Limits | None = None, outputs: Sequence[str] = ()) -> Table:
    """A column for each objective, and for any violation; then those of the constraints and of the outputs."""
    objectives, constraints, further = np.hsplit(values, [len(names), len(names) + len(limits or ())])
    table = dict(zip(names, objectives.T, strict=True))
    if further.shape[1] and (limits or not outputs):
        table = extended(table, [("violation", values[:, -1])])
    if limits:
        table = with_constraints(table, limits.names, constraints, limits.margins(constraints))
    return extended(table, list(zip(outputs, further.T, strict=False)))


def with_constraints(table: Table, names: Sequence[str], values: Array, margins: Array) -> Table:
    """The values come first, so that a constraint such as gain_margin keeps its name beside one named gain."""
    titles = [*names, *(f"{name}_margin" for name in names)]
    return extended(table, list(zip(titles, [*values.T, *margins.T], strict=True)))


def extended(table: Table, columns: Sequence[tuple[str, Array]]) -> Table:
    """A further column whose name is taken gets an underscore."""
    taken = set(map(title_of, table))
    return table | {_unused(name, taken): column for name, column in columns}


def flattened(table: Table, names: Sequence[str]) -> Table:
    """Where a column has a value for each objective, as `mean` can."""
    flat: Table = {}
    for title, column in table.items():
        flat |= {title: column} if column.ndim == 1 else of_values(column, [f"{title}_{name}" for name in names])
    return flat
