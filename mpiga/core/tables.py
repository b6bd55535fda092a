"""A run's tables as flat, named columns: what pandas, CSV and JSON need."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mpiga.core.arrays import Array, Table


def of_points(points: Any, before: Table, after: Table) -> Table:
    """A column for each gene or parameter. One of the others whose name a parameter has gets an underscore."""
    genes = dict(points) if isinstance(points, Mapping) else {f"x{j}": column for j, column in enumerate(points.T)}
    taken = {name.casefold() for name in genes}

    def renamed(table: Table) -> Table:
        return {_unused(name, taken): column for name, column in table.items()}

    return renamed(before) | genes | renamed(after)


def _unused(name: str, taken: set[str]) -> str:
    while name.casefold() in taken:
        name += "_"
    taken.add(name.casefold())
    return name


def of_values(values: Array, names: Sequence[str]) -> Table:
    """A column for each objective, and for the violation if there are more."""
    columns = np.reshape(values, (len(values), -1 if len(values) else len(names))).T
    violation = {_unused("violation", set(names)): columns[-1]} if len(columns) > len(names) else {}
    return dict(zip(names, columns, strict=False)) | violation


def extended(table: Table, columns: Sequence[tuple[str, Array]]) -> Table:
    """A further column whose name is taken gets an underscore."""
    taken = {name.casefold() for name in table}
    return table | {_unused(name, taken): column for name, column in columns}


def flattened(table: Table, names: Sequence[str]) -> Table:
    """Where a column has a value for each objective, as `mean` can."""
    flat: Table = {}
    for title, column in table.items():
        flat |= {title: column} if column.ndim == 1 else of_values(column, [f"{title}_{name}" for name in names])
    return flat
