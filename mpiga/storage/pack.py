"""record.h5: the whole record of a finished run in one file, with a dataset for each column."""

import bisect
import contextlib
import json
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np

from mpiga.core.arrays import Table
from mpiga.core.errors import InputError
from mpiga.core.files import drafting, sync
from mpiga.storage import Stream, logs
from mpiga.storage.record import PACK, Record
from mpiga.storage.rows import Layout, columns_of, row_type
from mpiga.storage.writer import write

_GROUP = "evaluations"


def pack(run_folder: Path, open_record: Callable[[], Record], version: int) -> None:
    """The logs go only once the pack is in place. It names them, so that a kill in between doubles no row."""
    paths = logs.log_paths(run_folder)  # They are listed first, so that none is removed without having been read.
    if paths:
        record = open_record()
        names = json.dumps([path.name for path in paths])
        facts = {"version": version, "layout": json.dumps(record.layout._asdict()), "logs": names}
        with drafting(run_folder / PACK) as draft:
            write(draft, facts, {_GROUP: Stream(*_counted(record))})
        sync(run_folder)
    for path in paths:
        path.unlink()
    with contextlib.suppress(OSError):
        (run_folder / logs.FOLDER).rmdir()


def _counted(record: Record) -> tuple[int, Iterator[Table]]:
    count, stripes = record.counted_stripes()
    return count, ({name: column for name, column in stripe.items() if name != "position"} for stripe in stripes)


class PackReader:
    """It stays as it was when opened, even if a live run replaces the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._reporting_damage():
            file = h5py.File(path, "r", driver="stdio", locking=False)
            weakref.finalize(self, file.close)
            layout = json.loads(file.attrs["layout"])
            self.layout = Layout(**layout | {"constraints": tuple(layout["constraints"])})
            self.logs = set(json.loads(file.attrs["logs"]))
            self._columns = {name: file[_GROUP][name] for name in columns_of(np.empty(0, row_type(self.layout)))}

    def __len__(self) -> int:
        return len(self._columns["slot"])

    def read(self, start: int, stop: int) -> Table:
        stop = min(stop, len(self))
        with self._reporting_damage():
            table = {name: dataset[start:stop] for name, dataset in self._columns.items()}
        return table | {"position": np.arange(start, stop)}

    def first_since(self, before: int) -> int:
        with self._reporting_damage():
            return bisect.bisect_left(self._columns["before"], before)

    @contextlib.contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError, ValueError, RuntimeError) as error:
            cure = "restore it, or move it away to go on without the earlier evaluations"
            raise InputError(f"{self._path} cannot be read ({error}); {cure}") from None
