"""Reading the record of evaluations, whether it is in the ranks' logs or packed into one HDF5 file."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.storage import stripe_rows
from mpiga.storage.logs import LogReader, log_paths
from mpiga.storage.manifest import REFUSED, Manifest
from mpiga.storage.rows import KEY_COLUMNS, Layout, Outcome, Purpose, columns_of, joined, row_type, taken

PACK = "record.h5"
_LONG_COLUMNS = ("genes", "values", "constraints", "cause")
_STRIPES_AT_ONCE = 16  # Each stripe visits every log, and there may be thousands.


class Part(Protocol):
    layout: Layout

    def __len__(self) -> int: ...

    def read(self, start: int, stop: int) -> Table: ...

    def first_since(self, before: int) -> int: ...


def parts_in(run_folder: Path) -> list[Part]:
    """The logs are listed first. One that a live run packs meanwhile is then found in the pack."""
    logs: list[LogReader] = []
    for path in log_paths(run_folder):
        with contextlib.suppress(FileNotFoundError, ValueError):
            logs.append(LogReader(path))
    if not (run_folder / PACK).exists():
        return list(logs)
    from mpiga.storage.pack import PackReader  # h5py is slow to import.

    pack = PackReader(run_folder / PACK)
    return [pack, *(log for log in logs if log.path.name not in pack.logs)]


class Record:
    """Its tables have the columns of `rows.row_type`, and each row's `version`. Their rows are in logical order."""

    def __init__(self, parts: Sequence[Part], manifest: Manifest, layout: Layout) -> None:
        self._parts = [part for part in parts if len(part)]
        self._manifest = manifest
        names = dict.fromkeys(name for part in self._parts for name in part.layout.constraints)
        has_causes = any(part.layout.has_causes for part in self._parts)
        self.layout = layout._replace(constraints=tuple(names), has_causes=has_causes)

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def since(self, before: int, until: int | None = None) -> Table:
        """The valid rows that were begun once the run had completed so many evaluations. It reads no earlier ones."""
        tables = []
        for part in self._parts:
            stop = len(part) if until is None else part.first_since(until)
            tables.append(self._read(part, part.first_since(before), stop))
        table = self._valid(tables)
        return taken(table, table["before"] >= before)

    def reused(self) -> Table:
        """Those of the present version, in the order in which they were copied."""
        table = joined([self._empty(), *(self._read(part, 0, part.first_since(1)) for part in self._parts)])
        table = taken(table, (table["purpose"] == Purpose.REUSED) & (table["version"] == self._manifest.version))
        return taken(table, table["slot"].argsort())

    def stretches(self, shares: Sequence[float], length: int) -> list[Table]:
        """The valid rows among `length` that follow each of these shares of the run's own rows."""
        ends = np.cumsum([len(part) for part in self._parts])
        stretches = []
        first = sum(account["taken"] for account in self._manifest.reused)
        for position in (first + int(share * (len(self) - first)) for share in shares if len(self) > first):
            number = ends.searchsorted(position, side="right")
            part = self._parts[number]
            start = position - (ends[number] - len(part))
            stretches.append(self._valid([self._read(part, start, start + length)]))
        return stretches

    def whole(self) -> Table:
        """All rows, void and outdated ones too."""
        return arranged(joined([self._empty(), *(self._read(part, 0, len(part)) for part in self._parts)]))

    def counted_stripes(self) -> tuple[int, Iterable[Table]]:
        """The same rows and their count, for a record whose genomes may not all fit in memory."""
        size = _STRIPES_AT_ONCE * stripe_rows(row_type(self.layout).itemsize)
        if len(self) <= size:
            table = self.whole()
            return len(table["slot"]), [table]
        index = self._index(size)
        count = len(index["slot"])
        stripes = (taken(index, slice(start, start + size)) for start in range(0, count, size))
        return count, (self._completed(stripe, size) for stripe in stripes)

    def _valid_rows(self, table: Table) -> Table:
        """Those that a result may rest on."""
        is_valid = table["version"] == self._manifest.version
        is_valid &= table["outcome"] != Outcome.VOID
        is_valid &= table["purpose"] <= Purpose.FINAL
        return taken(table, is_valid)

    def _valid(self, tables: list[Table]) -> Table:
        return self._valid_rows(arranged(joined([self._empty(), *tables])))

    def _index(self, size: int) -> Table:
        """The short columns of all rows, and the part that each row is in."""
        pieces = []
        for number, part in enumerate(self._parts):
            for start in range(0, len(part), size):
                table = self._read(part, start, start + size)
                piece = {name: column.copy() for name, column in table.items() if name not in _LONG_COLUMNS}
                pieces.append(piece | {"part": np.full(len(table["slot"]), number)})
        return arranged(joined(pieces))

    def _completed(self, index: Table, size: int) -> Table:
        """These rows of the index, with their long columns."""
        blank = columns_of(np.zeros(len(index["part"]), row_type(self.layout)))
        order = np.lexsort((index["position"], index["part"]))
        pieces = index["part"][order] * len(self) + index["position"][order] // size
        for rows in np.split(order, np.flatnonzero(np.diff(pieces)) + 1):
            positions = index["position"][rows]
            table = self._read(self._parts[index["part"][rows[0]]], positions[0], positions[-1] + 1)
            for name in _LONG_COLUMNS:
                blank[name][rows] = table[name][table["position"].searchsorted(positions)]
        return {name: (blank if name in _LONG_COLUMNS else index)[name] for name in self._empty()}

    def _read(self, part: Part, start: int, stop: int) -> Table:
        table = part.read(start, stop)
        constraints = np.full((len(table["slot"]), len(self.layout.constraints)), np.nan)
        constraints[:, [self.layout.constraints.index(name) for name in part.layout.constraints]] = table["constraints"]
        # A live run may have begun a session since the manifest was read.
        versions = np.array([*self._manifest.sessions, REFUSED], np.int32).take(table["session"], mode="clip")
        return table | {"constraints": constraints, "version": versions}

    def _empty(self) -> Table:
        table = columns_of(np.empty(0, row_type(self.layout)))
        return table | {"position": np.empty(0, np.int64), "version": np.empty(0, np.int32)}


def arranged(table: Table) -> Table:
    """In logical order after any reused rows, with retractions applied and each evaluation of the search numbered."""
    keys = [table[name] for name in reversed(("before", "purpose", *KEY_COLUMNS, "session"))]
    order = np.lexsort([*keys, table["purpose"] != Purpose.REUSED])
    table = taken(table, order)
    if (is_retraction := table["outcome"] == Outcome.RETRACTION).any():
        _apply_retractions(table, is_retraction)
        table = taken(table, ~is_retraction)
    _number(table)
    return table


def _apply_retractions(table: Table, is_retraction: Array) -> None:
    def identities(rows: Array) -> Iterator[tuple[int, ...]]:
        names = ("session", "rank", "purpose", *KEY_COLUMNS)
        return zip(*(table[name][rows].tolist() for name in names), strict=True)

    is_suspect = (table["outcome"] == Outcome.FAILURE) & np.isin(table["step"], table["step"][is_retraction])
    failures = defaultdict(list)
    for row, identity in zip(np.flatnonzero(is_suspect), identities(is_suspect), strict=True):
        failures[identity].append(row)
    for identity in identities(is_retraction):
        if failures[identity]:
            table["outcome"][failures[identity].pop(0)] = Outcome.VOID


def _number(table: Table) -> None:
    """Where a row's number was not known in advance, it is the next that is free."""
    counts = (table["purpose"] == Purpose.SEARCH) & (table["outcome"] != Outcome.VOID) & (table["version"] != REFUSED)
    rows = np.flatnonzero(counts)
    given = table["evaluation"][rows]
    if given.all():
        return
    is_first_call = np.zeros(len(rows), bool)
    is_first_call[0] = True
    for name in ("version", "step", "slot", "turn"):
        is_first_call[1:] |= np.diff(table[name][rows]) != 0
    ordinals = is_first_call.cumsum()
    least = np.maximum(given, table["before"][rows] + 1)
    table["evaluation"][rows] = np.where(given, given, ordinals + np.maximum.accumulate(least - ordinals))
