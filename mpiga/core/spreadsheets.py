"""Writing tables, with CSV that is safe to open in a spreadsheet; and reading what one has saved."""

import csv
import io
import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from mpiga.core.arrays import Table
from mpiga.core.display import as_json, format_columns
from mpiga.core.errors import InputError
from mpiga.core.files import read_text

Row = tuple[int, Sequence[str]]  # its line and its cells; as tuples, millions cost the garbage collector nothing
_LARGEST_FILE, _CELLS_AT_ONCE = 2**28, 2**18
_SAMPLED_CHARACTERS = 2**16
_SPACED_NUMBERS = re.compile(r"^ *[-+.\d][-+.\de]* +[-+.\d]", re.MULTILINE)  # as NumPy's savetxt writes them
_DEFAULT_TITLES = (("", 0), ("v", 1), ("x", 1))  # the prefix and first number in pandas, R's matrices and R's frames
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def write_table(table: Table, form: str, file: TextIO | None = None) -> None:
    """As csv, json or text; by default to standard output."""
    if form == "csv":
        write_csv(table, file or sys.stdout)
    else:
        columns = {title: column.tolist() for title, column in table.items()}
        print(as_json(columns) if form == "json" else format_columns(columns), file=file)


def write_csv(table: Table, file: TextIO) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_as_text, table))
    for start in range(0, len(next(iter(table.values()), ())), rows := 1 + _CELLS_AT_ONCE // max(len(table), 1)):
        parts = (column[start : start + rows] for column in table.values())
        writer.writerows(
            zip(*(map(_as_text, p.tolist()) if p.dtype.kind in "UO" else p.tolist() for p in parts), strict=True)
        )


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def read_csv(path: Path) -> tuple[list[Row], bool]:
    """The rows that are not blank, with their line numbers; and whether a comma may be a decimal point."""
    text = read_text(path, _LARGEST_FILE)
    try:
        separator = _separator(text[:_SAMPLED_CHARACTERS])
        return list(_rows(text, separator)), separator in "\t;"
    except csv.Error as error:
        raise InputError(f"{path} is not CSV: {error}") from None


def _separator(sample: str) -> str:
    """The mark that puts the most digits into numbers, since text and decimal commas can hold the other marks."""
    digits = {}
    for mark in "\t;,":
        rows = [cells for _, cells in _rows(sample, mark)]
        if any(len(cells) > 1 for cells in rows):
            digits[mark] = sum(map(str.isdigit, "".join(filter(is_number, itertools.chain(*rows)))))
    if digits:
        return max(digits, key=digits.__getitem__)
    return " " if _SPACED_NUMBERS.search(sample) else ","


def is_number(cell: str) -> bool:
    return number_in(cell, has_decimal_commas=True) is not None


def number_in(cell: str, has_decimal_commas: bool) -> float | None:
    try:
        return float(cell.replace(",", ".") if has_decimal_commas else cell)
    except ValueError:
        return None


def cell_at(cells: Sequence[str], column: int) -> str:
    """Rows are kept without their last empty cells."""
    return cells[column] if column < len(cells) else ""


def check_decimal_marks(path: Path, rows: list[Row], columns: list[int]) -> None:
    """Where commas can be decimal points, numbers must not have both: one of the two may part thousands."""

    def first_with(mark: str) -> str:
        cells = ((line, row[column]) for line, row in rows for column in columns if column < len(row))
        return next((f"{cell} on line {line}" for line, cell in cells if mark in cell and is_number(cell)), "")

    if all(marked := [first_with(","), first_with(".")]):
        raise InputError(
            f"{path} has both {' and '.join(marked)}; write all numbers with one decimal mark, and no other"
        )


def title_of(cell: str) -> str:
    """A title as it is compared: in any letter case, and without the `#` that NumPy puts before a header."""
    return cell.removeprefix("#").strip().casefold()


def is_comment(cells: Sequence[str]) -> bool:
    """As NumPy writes one. A spreadsheet's errors, such as #N/A, have no space."""
    return cells[0].startswith("# ")


def rows_under(rows: list[Row], place: int) -> list[Row]:
    """Those after the titles at `place`. A file that was added to can hold the titles again."""
    return [row for row in rows[place + 1 :] if row[1] != rows[place][1]]


def numbered_columns(rows: list[Row], place: int, count: int) -> list[int] | None:
    """The columns that the row at `place` numbers as pandas and R do by default, if it is surely a row of titles."""
    cells = rows[place][1]
    below = rows[place + 1][1] if place + 1 < len(rows) else ()
    has_text_over_number = any(not is_number(a) and is_number(b) for a, b in zip(cells, below, strict=False))
    if cells[0] and not has_text_over_number:
        return None
    columns = {title_of(cell): column for column, cell in enumerate(cells)}
    for prefix, first in _DEFAULT_TITLES:
        *wanted, one_more = (f"{prefix}{first + j}" for j in range(count + 1))
        if columns.keys() >= set(wanted) and one_more not in columns:
            return [columns[title] for title in wanted]
    return None


def may_start_with_header(rows: list[Row]) -> bool:
    """Whether rows of numbers start with 0, 1, ..., as pandas titles its columns by default."""
    first = rows[0][1]
    return len(rows) > 1 and list(first) == [str(j) for j in range(len(first))]


def unclear_header(path: Path, line: int, thing: str, titles: str) -> InputError:
    return InputError(
        f"{path}, line {line}: this may be a {thing}, or the header that pandas writes by default; "
        f"put the titles {titles} above it if it is a {thing}, or in its place if not"
    )


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        if separator == " " and row[:1] == ["#"]:  # The mark of NumPy's header is not a column.
            row[:2] = [" ".join(row[:2])]
        cells = [cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell for cell in map(str.strip, row)]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, tuple(cells)
