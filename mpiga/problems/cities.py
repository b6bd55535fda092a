"""Reading a TSP from a spreadsheet of coordinates."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mpiga.core.errors import InputError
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
from mpiga.problems.tsp import TSP

_AXES = {"x": "x", "y": "y", "z": "z", "lat": "lat", "latitude": "lat"}
_AXES |= dict.fromkeys(("lon", "lng", "long", "longitude"), "lon")
_METRICS = {("x", "y"): "EXACT", ("x", "y", "z"): "EXACT", ("lat", "lon"): "ARC"}


def read_cities(path: str | os.PathLike[str]) -> TSP:
    """A city in each row, under the headings x and y (and z), or lat and lon in degrees. Two bare columns are x and y.

    Distances are not rounded. Those on the globe are in kilometers.
    """
    path = Path(path)
    rows, has_decimal_commas = read_csv(path)
    places, metric, rows = _layout(path, rows)
    if not rows or (not metric and any(len(cells) != 2 for _, cells in rows)):
        raise InputError(f"{path} should list cities under the headings x and y, or lat and lon")
    if not metric and may_start_with_header(rows):
        raise unclear_header(path, rows[0][0], "city", "x and y")
    if "".join(rows[-1][1][:1]).lower().rstrip("s:") in ("total", "sum", "grand total"):
        raise InputError(f"{path}, line {rows[-1][0]}: this looks like a total and no city; remove it, or rename it")
    if has_decimal_commas:
        check_decimal_marks(path, rows, places)

    def coordinate(line: int, cells: Sequence[str], place: int) -> float:
        cell = cell_at(cells, place)
        value = number_in(cell, has_decimal_commas)
        if value is None or not abs(value) <= (1e150 if metric != "ARC" else 90 if place == places[0] else 360):
            cure = "" if metric else "; the headings should be x and y, or lat and lon"
            raise InputError(
                f"{path}, line {line}: {cell!r} is no {'angle in degrees' if metric == 'ARC' else 'coordinate'}{cure}"
            )
        return value

    return TSP(np.array([[coordinate(*row, place) for place in places] for row in rows]), metric or "EXACT")


def _layout(path: Path, rows: list[Row]) -> tuple[list[int], str | None, list[Row]]:
    """The columns of the coordinates, the metric if there are headings, and the rows of cities."""
    for number, (_, cells) in enumerate(rows[:10]):  # a title may come first
        found = {_AXES[title]: place for place, title in enumerate(map(title_of, cells)) if title in _AXES}
        axes = tuple(sorted(found))
        places = [found[axis] for axis in axes] if axes in _METRICS else numbered_columns(rows, number, 2)
        if places:
            cities = rows_under(rows, number)
            _check_widths(path, cities, len(cells))
            return places, _METRICS.get(axes, "EXACT"), cities
    return [0, 1], None, [row for row in rows if not is_comment(row[1])]


def _check_widths(path: Path, cities: list[Row], width: int) -> None:
    """A number beyond the last heading may mean that the coordinates are not under theirs."""
    for line, cells in cities:
        if len(cells) > width and is_number(cells[width]):
            raise InputError(
                f"{path}, line {line}: there are more cells than headings; give each column one, "
                "or are some commas decimal?"
            )
