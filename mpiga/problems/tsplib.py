"""Reading TSPLIB files of type TSP and ATSP."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError, unknown
from mpiga.core.files import read_text
from mpiga.problems.roads import FORBIDDEN
from mpiga.problems.tsp import TSP

_LARGEST_FILE = 2**30
_COORDINATES = {"GEO": 2, "ATT": 2, "CEIL_2D": 2} | {f"{m}_{d}D": d for m in ("EUC", "MAN", "MAX") for d in (2, 3)}
# Which triangle is listed row by row, and whether with the diagonal. By columns is the other one by rows.
_TRIANGLES = {
    f"{side}{'_DIAG' * diagonal}_{order}": ((side == "UPPER") == (order == "ROW"), diagonal)
    for side in ("UPPER", "LOWER")
    for diagonal in (False, True)
    for order in ("ROW", "COL")
}
_KEYS = (
    *("NAME", "TYPE", "COMMENT", "DIMENSION", "CAPACITY", "EDGE_WEIGHT_TYPE", "EDGE_WEIGHT_FORMAT"),
    *("EDGE_DATA_FORMAT", "NODE_COORD_TYPE", "DISPLAY_DATA_TYPE"),
    *("NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION", "FIXED_EDGES_SECTION", "EOF"),
)
# A row of weights may begin with "inf" or "nan", which are not keywords.
_KEY_LINE = re.compile(r"^[^\S\n]*(?!(?i:inf|infinity|nan)\b)([A-Za-z_]\w*)[^\S\n]*:?(.*)$", re.MULTILINE)


def read_tsplib(path: str | os.PathLike[str]) -> TSP:
    """The instance in a TSPLIB file. A damaged or inconsistent one raises `InputError`, with the line."""
    # Only comments may hold anything but ASCII, and old files have them in Latin-1.
    return _Reader(Path(path), read_text(Path(path), _LARGEST_FILE, errors="replace")).instance()


@dataclass(frozen=True)
class _Entry:
    line: int
    text: str  # from the keyword to the next one

    @property
    def word(self) -> str:
        return next(iter(self.text.split(maxsplit=1)), "").upper()


class _Reader:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._entries: dict[str, _Entry] = {}
        matches = list(_KEY_LINE.finditer(text))
        line, position = 1, 0
        for match, end in zip(matches, [*(later.start() for later in matches[1:]), len(text)], strict=False):
            line, position = line + text.count("\n", position, match.start()), match.start()
            key = match[1].upper()
            if key == "EOF":
                break
            if key in self._entries and key != "COMMENT":
                raise self._error(line, f"{key} is given twice")
            self._entries[key] = _Entry(line, text[match.start(2) : end])

    def instance(self) -> TSP:
        if "TYPE" in self._entries:
            self._choice("TYPE", ["TSP", "ATSP"])
        for key, entry in self._entries.items():
            if key not in _KEYS:
                raise self._error(entry.line, unknown("keyword", key, _KEYS))
        if fixed := self._entries.get("FIXED_EDGES_SECTION"):
            raise self._error(fixed.line, "fixed edges are not supported")
        dimension = self._entry("DIMENSION")
        if not re.fullmatch(r"0*[1-9][0-9]{0,11}", dimension.word):
            raise self._error(dimension.line, f"DIMENSION should be a number of cities, not {dimension.word!r}")
        cities = int(dimension.word)
        kind = self._choice("EDGE_WEIGHT_TYPE", ["EXPLICIT", *_COORDINATES])
        if kind == "EXPLICIT":
            return TSP(self._matrix(cities))
        places = self._coordinates(cities, _COORDINATES[kind])
        if kind != "GEO" and cities > 9 and (places % 1).any() and np.ptp(places, axis=0).max() < 2 * cities**0.5:
            raise self._error(
                self._entry("EDGE_WEIGHT_TYPE").line,
                f"{kind} rounds each distance to a whole number, and these cities lie closer than that; multiply their "
                "coordinates, or give them in a CSV file, whose distances are exact",
            )
        return TSP(places, kind.partition("_")[0])

    def _coordinates(self, cities: int, axes: int) -> Array:
        section = self._entry("NODE_COORD_SECTION")
        texts = section.text.split("\n")
        widths = np.array([len(text.split()) for text in texts])
        lines = np.flatnonzero(widths)
        for line in lines[widths[lines] != 1 + axes]:
            problem = f"expected a city's number and {axes} coordinates, but found {widths[line]} values"
            raise self._error(section.line + line, problem)
        if len(lines) != cities:
            raise self._miscount(section, f"DIMENSION is {cities}", len(lines), cities, "cities")
        table = self._numbers(section).reshape(cities, 1 + axes)
        numbers = table[:, 0] - (table[:, 0].min() != 0)  # some files count from 0
        order = numbers.argsort(kind="stable")
        for place in np.flatnonzero(numbers[order] != np.arange(cities)):
            line = lines[order[place]]
            problem = f"cities must be numbered 1 to {cities}, each once, but here is {texts[line].split()[0]}"
            raise self._error(section.line + line, problem)
        return table[order, 1:]

    def _matrix(self, cities: int) -> Array:
        layout = self._choice("EDGE_WEIGHT_FORMAT", ["FULL_MATRIX", *_TRIANGLES])
        section = self._entry("EDGE_WEIGHT_SECTION")
        weights = self._numbers(section, are_weights=True)
        upper, diagonal = _TRIANGLES.get(layout, (False, False))
        needed = cities**2 if layout == "FULL_MATRIX" else cities * (cities - 1) // 2 + cities * diagonal
        if len(weights) != needed:
            raise self._miscount(
                section, f"{layout} of {cities} cities needs {needed}", len(weights), needed, "weights"
            )
        if layout == "FULL_MATRIX":
            return weights.reshape(cities, cities)
        listed = ~np.tri(cities, k=-diagonal, dtype=bool) if upper else np.tri(cities, k=diagonal - 1, dtype=bool)
        matrix = np.zeros((cities, cities))
        matrix[listed] = matrix.T[listed] = weights
        return matrix

    def _numbers(self, section: _Entry, *, are_weights: bool = False) -> Array:
        texts = section.text.split("\n")
        starts = range(0, len(texts), 256)
        return np.concatenate([self._parsed(texts[i : i + 256], section.line + i, are_weights) for i in starts])

    def _parsed(self, texts: list[str], line: int, are_weights: bool) -> Array:
        try:
            numbers = np.array(" ".join(texts).split(), np.float64)
            if (numbers > -FORBIDDEN if are_weights else abs(numbers) < FORBIDDEN).all():
                return numbers
            problem = "numbers must be finite, and below 1e150"
            if are_weights:
                problem = "weights must be numbers above -1e150, or inf for a forbidden road"
        except ValueError as error:
            problem = f"expected a number, but found {str(error).partition(': ')[2]}"
        for later, text in enumerate(texts if texts[1:] else ()):  # to name the line
            self._parsed([text], line + later, are_weights)
        raise self._error(line, problem)

    def _entry(self, key: str) -> _Entry:
        if key not in self._entries:
            raise InputError(f"{self._path}: {key} is missing; the file is cut short, or not in TSPLIB's format")
        return self._entries[key]

    def _choice(self, key: str, supported: list[str]) -> str:
        entry = self._entry(key)
        if entry.word not in supported:
            raise self._error(entry.line, f"{key} {entry.word} is not supported; these are: {', '.join(supported)}")
        return entry.word

    def _miscount(self, section: _Entry, claim: str, found: int, needed: int, what: str) -> InputError:
        last_line = section.line + section.text.rstrip().count("\n")
        hint = "; is the file truncated?" if found < needed else ""
        return self._error(last_line, f"{claim}, but the section ends after {found} {what}{hint}")

    def _error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self._path}, line {line}: {problem}")
