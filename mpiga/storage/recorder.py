"""One rank's way into the record: every costly evaluation at once, and a sample of the cheap ones."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mpiga.arrays import Array
from mpiga.errors import RecordError, local_notices
from mpiga.storage.logs import LogWriter
from mpiga.storage.rows import CAUSE_BYTES, Key, Layout, Origin, Outcome, row_type

type Blocks = list[tuple[Layout, Array]]

_BYTES_PER_SECOND = 2**20
_BYTES_PER_DOUBLING = 2**22  # of the run's time
_SYNC_SHARE = 1 / 300  # of the time of the evaluations
_LONGEST_SYNC = 0.1  # One slow sync must not put off the next for long.


def sample_size(layout: Layout, seconds: float) -> int:
    """How many cheap evaluations a run of this age may have recorded."""
    allowed = min(_BYTES_PER_SECOND * (1 + seconds), _BYTES_PER_DOUBLING * math.log2(2 + seconds))
    genome_bytes = np.dtype(layout.gene_type).itemsize * layout.genome_width
    return int(allowed / (genome_bytes + 8 * layout.values + 16))


class Recorder:
    """Without a folder, rows wait in memory. `open_folder` is asked for one when a costly row comes."""

    def __init__(self, layout: Layout, session: int = 0, rank: int = 0, folder: Path | None = None) -> None:
        self.layout = layout
        self.folder = folder
        self.open_folder: Callable[[], Path | None] | None = None
        self.sample_limit = 0
        self.is_flush_due = False
        self._session = session
        self.rank = rank
        self._sampled = 0
        self._blocks: Blocks = []
        self._writer: LogWriter | None = None
        self._has_failed = False
        self._sync_seconds = 0.0
        self._unsynced_seconds = 0.0

    @property
    def sample_room(self) -> int:
        return self.sample_limit - self._sampled

    def make_rows(self, origin: Origin, slots: Array, turn: int, repeat: int, seconds: float, cause: str) -> Array:
        """Rows whose points and results the caller fills in."""
        if cause and not self.layout.has_causes:
            self.layout = self.layout._replace(has_causes=True)
        step, before, generation, is_numbered, purpose = origin
        rows = np.empty(len(slots), row_type(self.layout))
        common = (self._session, self.rank, purpose, before, generation, step, turn, repeat, seconds)
        rows[:] = (*common, 0, 0, Outcome.SUCCESS, cause.encode(errors="replace")[:CAUSE_BYTES], 0, np.nan, 0, 0, 0)
        rows["slot"] = slots
        if is_numbered:
            rows["evaluation"] = slots + (before + 1)
        return rows

    def keep(self, rows: Array, seconds: float, *, is_costly: bool = False) -> None:
        """The rows are on disk when this returns, unless they are left for `take_unwritten`."""
        if is_costly and self.open_folder and not self.folder:
            self.folder = self.open_folder()
            self.open_folder = None
        if self.folder or self.open_folder:
            self._blocks.append((self.layout, rows))
            self._unsynced_seconds += seconds
            self.flush()

    def sample(self, rows: Array) -> None:
        self._sampled += len(rows)
        self._blocks.append((self.layout, rows))
        if self.is_flush_due:
            self.flush()

    def retract(self, origin: Origin, key: Key, rank: int) -> None:
        """Makes a failure on that rank void."""
        rows = self.make_rows(origin, np.array([key.slot]), key.turn, key.repeat, 0.0, "")
        rows["rank"] = rank
        rows["outcome"] = Outcome.RETRACTION
        self.keep(rows, 0.0)

    def adopt(self, blocks: Blocks) -> None:
        """Writes the rows that another rank could not."""
        self._blocks += blocks
        self.flush()

    def take_unwritten(self) -> Blocks:
        if not (self._has_failed and self.rank):
            return []
        blocks = self._blocks
        self._blocks = []
        return blocks

    def flush(self) -> None:
        """If a rank other than the first cannot write, its rows travel to the first with its other messages."""
        self.is_flush_due = False
        if not (self.folder and self._blocks) or self._has_failed:
            return
        try:
            self._write_blocks(self.folder)
        except OSError as error:
            self._has_failed = True
            self._close_writer()
            problem = f"cannot write the record in {self.folder}: {error.strerror}"
            if not self.rank:
                raise RecordError(problem) from error
            local_notices.warning("rank %d %s; it passes its evaluations on to rank 0", self.rank, problem)

    def close(self) -> None:
        with contextlib.suppress(RecordError):  # Only a sample is lost, and the error that ends the run matters more.
            self.flush()
        self._close_writer()

    def _write_blocks(self, folder: Path) -> None:
        for layout, alike in itertools.groupby(self._blocks, lambda block: block[0]):
            if not (self._writer and self._writer.layout == layout):
                self._close_writer()
                self._writer = LogWriter(folder, f"{self._session:04}-{self.rank}", layout)
            parts = [rows for _, rows in alike]
            self._writer.append(np.frombuffer(bytearray().join(rows.data for rows in parts), parts[0].dtype))
        self._blocks = []
        # Until it is synced, a row outlives its process but not its host.
        if self._writer and self._unsynced_seconds * _SYNC_SHARE > self._sync_seconds:
            start = time.perf_counter()
            self._writer.sync()
            self._sync_seconds = min(time.perf_counter() - start, _LONGEST_SYNC)
            self._unsynced_seconds = 0.0

    def _close_writer(self) -> None:
        if self._writer:
            with contextlib.suppress(OSError):
                self._writer.close()
        self._writer = None
