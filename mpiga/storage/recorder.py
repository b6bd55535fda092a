"""One rank's way into the record: every costly evaluation at once, and a sample of the cheap ones."""

import contextlib
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import RecordError, local_notices
from mpiga.storage.logs import LogWriter
from mpiga.storage.rows import CAUSE_BYTES, SINGLES, Key, Layout, Origin, Outcome, row_type

type Blocks = list[tuple[Layout, int, bytes]]  # Each has rows of one layout and one `before`.

_NAN = np.float64(np.nan).tobytes()
_BYTES_PER_SECOND = 2**20
_BYTES_PER_DOUBLING = 2**22  # of the run's time
_SYNC_SHARE = 1 / 1000  # of the time of the evaluations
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
        self.sampled = 0
        self._blocks: Blocks = []
        self._writer: LogWriter | None = None
        self._has_failed = False
        self._sync_seconds = 0.0
        self._unsynced_seconds = 0.0

    def row(self, origin: Origin, key: Key, seconds: float, outcome: int, cause: str, numbers: bytes) -> bytes:
        """`numbers` are the values and then the constraints."""
        if cause and not self.layout.has_causes:
            self.layout = self.layout._replace(has_causes=True)
        _, before, generation, is_numbered, purpose, _ = origin
        step, slot, turn, repeat, genome = key
        evaluation = before + slot + 1 if is_numbered else 0
        singles = SINGLES.pack(
            self._session,
            self.rank,
            purpose,
            before,
            generation,
            step,
            turn,
            repeat,
            seconds,
            slot,
            evaluation,
            outcome,
        )
        size = CAUSE_BYTES if self.layout.has_causes else 1
        return singles + cause.encode(errors="replace")[:size].ljust(size, b"\0") + numbers + genome

    def rows_like(self, origin: Origin, key: Key, seconds: float, cause: str, count: int) -> Array:
        """Copies of one row, whose differences the caller fills in."""
        numbers = _NAN * (self.layout.values + len(self.layout.constraints))
        row = self.row(origin, key, seconds, Outcome.SUCCESS, cause, numbers)
        return np.frombuffer(bytearray(row) * count, row_type(self.layout))

    def add(self, origin: Origin, rows: bytes) -> None:
        self._blocks.append((self.layout, origin.before, rows))

    def commit(self, seconds: float, *, is_costly: bool = False) -> None:
        """What has been added is on disk when this returns, unless it is left for `take_unwritten`."""
        if is_costly and self.open_folder and not self.folder:
            self.folder = self.open_folder()
            self.open_folder = None
        self._unsynced_seconds += seconds
        if not (self.folder or self.open_folder):
            self._blocks = []
        self.flush()

    def count_sample(self, count: int) -> None:
        """So many rows of cheap calls have been added. They are written about once a second."""
        self.sampled += count
        if self.is_flush_due:
            self.flush()

    def retract(self, origin: Origin, key: Key, rank: int) -> None:
        """Makes a failure on that rank void."""
        rows = self.rows_like(origin, key, 0.0, "", 1)
        rows["rank"] = rank
        rows["outcome"] = Outcome.RETRACTION
        self.add(origin, rows.tobytes())
        self.commit(0.0)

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
        writer = self._writer
        for layout, before, rows in self._blocks:
            if not (writer and writer.layout == layout):
                if writer:
                    writer.flush()
                self._close_writer()
                writer = self._writer = LogWriter(folder, f"{self._session:04}-{self.rank}", layout)
            writer.add(before, rows)
        assert writer
        writer.flush()
        self._blocks = []
        # Until it is synced, a row outlives its process but not its host.
        if self._unsynced_seconds * _SYNC_SHARE > self._sync_seconds:
            start = time.perf_counter()
            writer.sync()
            self._sync_seconds = min(time.perf_counter() - start, _LONGEST_SYNC)
            self._unsynced_seconds = 0.0

    def _close_writer(self) -> None:
        if self._writer:
            with contextlib.suppress(OSError):
                self._writer.close()
        self._writer = None
