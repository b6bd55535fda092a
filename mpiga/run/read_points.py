"""Points from a CSV file, as `mpiga export` writes one or a person has edited it, and from a command line."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.errors import InputError, unknown
from mpiga.core.spreadsheets import (
    Row,
    cell_at,
    check_decimal_marks,
    is_comment,
    is_number,
    may_start_with_header,
    number_in,
    numbered_columns,
    read_csv,
    rows_under,
    title_of,
    unclear_header,
)
from mpiga.spaces import Parameter, Parameters, Space

_TITLE_ROWS = 100  # The titles are looked for among so many.


def path_of(name: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111  # Path's own raises for an unknown user.


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt")


class PointTable:
    """A point in each row. Other columns, and rows above the titles, are ignored."""

    def __init__(self, path: Path, space: Space, *, is_reused: bool = False) -> None:
        """One that `is_reused` may have a column for a fixed parameter, and lack one for a parameter with `was`."""
        self._path = path
        self._space = space
        self._parameters = space.parameters if isinstance(space, Parameters) else {}
        varied = [name for name, parameter in self._parameters.items() if parameter.value is None]
        rows, self._has_decimal_commas = read_csv(path)
        if is_reused:
            words = {title_of(cell) for _, cells in rows[:_TITLE_ROWS] for cell in cells}
            needed = {name for name in varied if self._parameters[name].was is None}
            varied = [name for name in self._parameters if name in needed or title_of(name) in words]
        self._names = varied or [f"x{j}" for j in range(space.size)]
        self._titles, self._columns, self._rows = self._layout(rows)
        if not self._rows:
            raise InputError(f"{path} holds no points")
        for line, cells in self._rows:
            if len(cells) > len(self._titles):
                raise InputError(f"{path}, line {line}: there are more cells than titles; are some commas decimal?")
        if self._has_decimal_commas:
            check_decimal_marks(path, self._rows, self._columns)

    def genomes(self) -> Array:
        return np.array([self._genome(row) for row in self._rows])

    def points(self) -> Any:
        """As a batch objective gets them, whether or not they are in the space."""
        points = [self._point(row) for row in self._rows]
        if not self._parameters:
            return np.array([list(point.values()) for point in points])
        kinds = {name: object if self._parameters[name].options else float for name in self._names}
        return {name: np.array([point[name] for point in points], kind) for name, kind in kinds.items()}

    def named_values(self, needed: Sequence[str], optional: Sequence[str]) -> Table:
        """A cell with no number is NaN."""
        columns: dict[str, int] = {}
        for name in (*needed, *optional):
            if (column := self._value_column(name, list(columns.values()))) is not None:
                columns[name] = column
            elif name in needed:
                raise InputError(f"{self._path} has no column named {name!r}")
        if self._has_decimal_commas:
            check_decimal_marks(self._path, self._rows, [*self._columns, *columns.values()])
        return {name: np.array([self._value(row, column) for row in self._rows]) for name, column in columns.items()}

    def texts(self, name: str) -> list[str]:
        if (column := self._value_column(name, [])) is None:
            raise InputError(f"{self._path} has no column named {name!r}")
        return [cell_at(cells, column) for _, cells in self._rows]

    def values(self, objectives: Sequence[str]) -> Array:
        """A column for each objective, then the violation. A cell with no number is NaN, as for a failure."""
        columns: list[int] = []
        for name in objectives:
            column = self._value_column(name, columns)
            if column is None:
                raise InputError(
                    f"{self._path} has {len(self._rows)} points, which is more than can be used, "
                    f"and no column named {name!r} to choose the best by"
                )
            columns.append(column)
        if (violation := self._value_column("violation", columns)) is not None:
            columns.append(violation)
        if self._has_decimal_commas:
            check_decimal_marks(self._path, self._rows, columns)
        values = np.zeros((len(self._rows), len(objectives) + 1))
        values[:, : len(columns)] = [[self._value(row, column) for column in columns] for row in self._rows]
        values[:, -1] = np.maximum(values[:, -1], 0)  # A constraint's own value earns nothing below 0.
        return values

    def _layout(self, rows: list[Row]) -> tuple[Sequence[str], list[int], list[Row]]:
        """The titles, the column of each gene, and the rows of points."""
        count = len(self._names)
        needs_titles = self._names[0] != "x0"
        wanted = set(map(title_of, self._names))
        for place, (line, cells) in enumerate(rows):
            found = wanted.intersection(map(title_of, cells))
            if found != wanted and not needs_titles and (columns := numbered_columns(rows, place, count)):
                return cells, columns, rows_under(rows, place)
            if found:
                return cells, self._named_columns(line, cells), rows_under(rows, place)
            if needs_titles or is_comment(cells):
                continue
            if self._is_header_with_index(rows, place):
                if len(cells) != count + 1:
                    break
                return cells, list(range(1, count + 1)), rows_under(rows, place)
            if len(cells) == count and any(map(is_number, cells)):
                if any(all(map(is_number, above)) for _, above in rows[:place]):
                    break
                return self._untitled(rows[place:])
        cure = "" if needs_titles else f"; or {count} numbers in each row"
        raise InputError(f"{self._path} needs a row of titles, with {self._shown_names()}{cure}")

    @staticmethod
    def _is_header_with_index(rows: list[Row], place: int) -> bool:
        """pandas and R leave the title of their first column empty, and number the rows in it."""
        if place + 1 == len(rows):
            return False
        cells, below = rows[place][1], rows[place + 1][1]
        return not cells[0] and not any(map(is_number, cells)) and len(below) == len(cells) and below[0].isdecimal()

    def _untitled(self, rows: list[Row]) -> tuple[Sequence[str], list[int], list[Row]]:
        """As `_layout`, for rows of numbers. A first row of 0, 1, ... is a header if it is outside the space."""
        columns = list(range(len(self._names)))
        if may_start_with_header(rows):
            try:
                self._space.encode(columns)
            except InputError:
                return self._names, columns, rows[1:]
            raise unclear_header(self._path, rows[0][0], "point", self._shown_names())
        return self._names, columns, rows

    def _shown_names(self) -> str:
        names = self._names
        return ", ".join(names if len(names) < 7 else [names[0], "...", names[-1]])

    def _named_columns(self, line: int, cells: Sequence[str]) -> list[int]:
        """Letter case counts only if all names are there as they are spelled."""
        spelling = str if set(self._names) <= set(cells) else title_of
        titles = list(map(spelling, cells))
        for name in self._names:
            if (count := titles.count(spelling(name))) != 1:
                fault = "are two columns" if count else "is no column"
                raise InputError(f"{self._path}, line {line}: there {fault} named {name!r}")
        return [titles.index(spelling(name)) for name in self._names]

    def _value_column(self, name: str, taken: list[int]) -> int | None:
        """An export adds underscores to a title that another column has, and puts the values after the genes."""
        spellings = re.compile(f"{re.escape(title_of(name))}_*")
        genes = set(map(title_of, self._parameters or self._names))
        columns = [
            column
            for column, title in enumerate(map(title_of, self._titles))
            if spellings.fullmatch(title) and title not in genes and column not in taken
        ]
        after_genes = [column for column in columns if column > max(self._columns)]
        return next(iter(after_genes or columns), None)

    def _point(self, row: Row) -> dict[str, Any]:
        line, cells = row
        try:
            named = {name: cell_at(cells, column) for name, column in zip(self._names, self._columns, strict=True)}
            return _point_of(named, self._space, self._has_decimal_commas)
        except InputError as error:
            raise InputError(f"{self._path}, line {line}: {error}") from None

    def _genome(self, row: Row) -> Any:
        point = self._point(row)
        try:
            return _encoded(point, self._space)[0]
        except InputError as error:
            raise InputError(f"{self._path}, line {row[0]}: {error}") from None

    def _value(self, row: Row, column: int) -> float:
        line, cells = row
        cell = cell_at(cells, column)
        if (number := number_in(cell, self._has_decimal_commas)) is not None:
            return number
        if any(map(str.isdigit, cell)):
            raise InputError(f"{self._path}, line {line}: {self._titles[column]} should be a number (got {cell!r})")
        return math.nan


def is_typed_point(text: str) -> bool:
    """A path that exists comes first, as its name may look like a point."""
    looks_like_point = "=" in text or "," in text or all(map(is_number, text.split()))
    return looks_like_point and not os.path.exists(text)  # noqa: PTH110  # It also takes text too long for a path.


def typed_genome(text: str, space: Space) -> Array:
    """Of `k=0.3,layers=4`, or of `1,2,3` for unnamed genes. Spaces can stand for the commas, as `mpiga show` prints."""
    items = [item.strip() for item in text.split("," if "," in text else None)]
    if not isinstance(space, Parameters):
        if len(items) != space.size:
            raise InputError(f"the space needs {space.size} numbers (got {len(items)})")
        return _encoded(_point_of({f"x{j}": item for j, item in enumerate(items)}, space, False), space)
    cells: dict[str, str] = {}
    for item in items:
        name, equals, cell = map(str.strip, item.partition("="))
        if not equals:
            raise InputError(f"write each value as NAME=VALUE (got {item!r})")
        if name not in space.parameters:
            raise InputError(unknown("parameter", name, space.parameters))
        if name in cells:
            raise InputError(f"{name} is given twice")
        cells[name] = cell
    return _encoded(_point_of(cells, space, False), space)


def _point_of(cells: dict[str, str], space: Space, has_decimal_commas: bool) -> dict[str, Any]:
    parameters = space.parameters if isinstance(space, Parameters) else {}
    return {name: _gene(name, cell, parameters.get(name), has_decimal_commas) for name, cell in cells.items()}


def _encoded(point: dict[str, Any], space: Space) -> Array:
    try:
        return space.encode(point if isinstance(space, Parameters) else list(point.values()))
    except InputError as error:
        raise InputError(str(error).replace("point 0", "the point")) from None


def _gene(name: str, cell: str, parameter: Parameter | None, has_decimal_commas: bool) -> Any:
    number = number_in(cell, has_decimal_commas)
    if not (parameter and parameter.options):
        if number is None:
            raise InputError(f"{name} should be a number (got {cell!r})")
        return number
    # A spreadsheet writes True as TRUE, and 1.0 as 1.
    spelled = {"" if option is None else str(option): option for option in parameter.options}
    alike = [o for text, o in spelled.items() if text.casefold() == cell.casefold() or (o == number and o is not None)]
    if cell not in spelled and not alike and number is not None:  # It may be a choice that a format has rounded.
        return number
    if cell not in spelled and len(alike) != 1:
        raise InputError(f"{name}: {unknown('choice', cell, spelled)}")
    return spelled[cell] if cell in spelled else alike[0]
