"""The files of a live record. Each has one writer, so a shared file system needs no locks.

A file is a line of JSON with its layout, and then rows of one size. Each row is followed by its horizon and its CRC-32.
The horizon is the greatest `before` so far in the file, so that a resume can find its rows by bisection.
"""

import bisect
import contextlib
import json
import os
import secrets
import sys
import zlib
from pathlib import Path

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.storage.rows import Layout, Outcome, columns_of, row_type

FOLDER = "record"
_CHECKSUM_BYTES = 4


def log_paths(run_folder: Path) -> list[Path]:
    return sorted((run_folder / FOLDER).glob("*.log"))


def holds_outcome(run_folder: Path) -> bool:
    """An exception that ends the run leaves a void row, which is then the last of its file."""
    for path in log_paths(run_folder):
        with contextlib.suppress(OSError, ValueError):
            if (LogReader(path).read(0, 1)["outcome"] != Outcome.VOID).any():
                return True
    return False


def replace_all(run_folder: Path, name: str, layout: Layout, rows: Array) -> None:
    """These rows become the only log."""
    for path in log_paths(run_folder):
        path.unlink()
    with contextlib.closing(LogWriter(run_folder, name, layout)) as writer:
        for row in rows:
            writer.add(int(row["before"]), row.tobytes())
        writer.flush()
        writer.sync()


class LogWriter:
    def __init__(self, run_folder: Path, name: str, layout: Layout) -> None:
        self.layout = layout
        self._horizon = 0
        path = run_folder / FOLDER / f"{name}-{secrets.token_hex(4)}.log"
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        self._row_bytes = row_type(layout).itemsize
        self._unwritten = bytearray(json.dumps(layout._asdict()).encode() + b"\n")

    def add(self, before: int, rows: bytes) -> None:
        self._horizon = max(self._horizon, before)
        horizon = self._horizon.to_bytes(8, "little")
        for start in range(0, len(rows), self._row_bytes):
            row = rows[start : start + self._row_bytes] + horizon
            self._unwritten += row + zlib.crc32(row).to_bytes(_CHECKSUM_BYTES, "little")

    def flush(self) -> None:
        """After an error, the file may end in a torn row and must not be used again."""
        while self._unwritten:
            del self._unwritten[: os.write(self._descriptor, self._unwritten)]

    def sync(self) -> None:
        os.fsync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


class LogReader:
    """Sees the rows that the file had when this was made."""

    def __init__(self, path: Path) -> None:
        """Raises ValueError if a kill has torn the first line."""
        self.path = path
        with path.open("rb") as file:
            header = json.loads(file.readline())
            self._start = file.tell()
            size = file.seek(0, os.SEEK_END)
        self.layout = Layout(**header | {"constraints": tuple(header["constraints"])})
        self._type = np.dtype([("row", row_type(self.layout)), ("horizon", "<i8"), ("checksum", "<u4")])
        self._count = (size - self._start) // self._type.itemsize

    def __len__(self) -> int:
        return self._count

    def read(self, start: int, stop: int) -> Table:
        """A damaged row is left out. The column `position` says which the others are."""
        rows = self._rows(start, stop)
        is_whole = rows["checksum"] == _checksums(rows)
        return columns_of(rows[is_whole]["row"]) | {"position": start + np.flatnonzero(is_whole)}

    def first_since(self, before: int) -> int:
        """No row above this position has a `before` that large."""
        return bisect.bisect_left(range(len(self)), before, key=self._horizon_at)

    def _horizon_at(self, position: int) -> int:
        row = self._rows(position, position + 1)
        return int(row["horizon"][0]) if row["checksum"] == _checksums(row) else sys.maxsize

    def _rows(self, start: int, stop: int) -> Array:
        count = max(min(stop, len(self)) - start, 0)
        return np.fromfile(self.path, self._type, count, offset=self._start + start * self._type.itemsize)


def _checksums(rows: Array) -> list[int]:
    data = rows.tobytes()
    size = rows.itemsize
    return [zlib.crc32(data[start : start + size - _CHECKSUM_BYTES]) for start in range(0, len(data), size)]
