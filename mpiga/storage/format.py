"""Reading run.h5: groups as nested mappings, datasets as arrays, and attributes as facts."""

import contextlib
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.errors import InputError
from mpiga.storage import stripe_rows, version_1
from mpiga.storage.manifest import Manifest

FORMAT_VERSION = 2
CHECKSUM = "text_checksum"
_LONG_TABLES = ("/state/population", "/state/pending")


def checksum(facts: Mapping[str, Any]) -> int:
    """Of the attributes that are text, which HDF5 keeps in a heap that has none."""
    return zlib.crc32("\n".join(text for _, text in sorted(facts.items()) if isinstance(text, str)).encode())


class LongTable:
    """A group of columns that may be too large to hold whole."""

    def __init__(self, group: Any) -> None:
        self._columns = {name: group[name] for name in group}

    def __len__(self) -> int:
        return min(map(len, self._columns.values()), default=0)

    def __getitem__(self, rows: slice) -> Table:
        return {name: dataset[rows] for name, dataset in self._columns.items()}

    def column(self, name: str) -> Iterator[Array]:
        """In stripes."""
        rows = stripe_rows(self._columns[name][:1].nbytes)
        return (self._columns[name][start : start + rows] for start in range(0, len(self), rows))

    def __iter__(self) -> Iterator[Table]:
        rows = stripe_rows(sum(column.nbytes for column in self[:1].values()))
        return (self[start : start + rows] for start in range(0, len(self), rows))


class Stored:
    """An open run file. It stays as it was when opened, even if a live run replaces it."""

    def __init__(self, path: Path, groups: Sequence[str] | None = None) -> None:
        """With `groups`, it reads only those, which is quicker."""
        self.path = path
        # With the usual driver, HDF5 would refuse a file that the user has open with its locking on.
        self._file = h5py.File(path, "r", driver="stdio", locking=False)
        with contextlib.ExitStack() as on_error:
            on_error.callback(self.close)
            if (version := self._file.attrs["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, which needs a newer mpiga; this one reads up to "
                    f"version {FORMAT_VERSION}"
                )
            self.facts: dict[str, Any] = {k: np.asarray(v).item() for k, v in self._file.attrs.items()}
            if self.facts.get(CHECKSUM, checksum(self.facts)) != checksum(self.facts):
                raise OSError("its attributes fail their checksum")
            self.tree = _read_tree(self._file, groups)
            if groups is None:
                if version == 1:
                    version_1.upgrade_state(self.tree["state"], self.job)
                self.population, self.pending = (LongTable(self._file[name]) for name in _LONG_TABLES)
            on_error.pop_all()

    @property
    def job(self) -> dict[str, Any]:
        return dict(json.loads(self.facts["job"]))

    @property
    def manifest(self) -> Manifest:
        """As it was when this was saved."""
        return (version_1.manifest_of if self.facts["format_version"] == 1 else Manifest.from_facts)(self.facts)

    def verify(self) -> None:
        """Read the long tables through, which tests their checksums."""
        for table in (self.population, self.pending):
            for _ in table:
                pass

    def close(self) -> None:
        self._file.close()


def _read_tree(group: Any, names: Sequence[str] | None = None) -> dict[str, Any]:
    items = (
        (name, group[name]) for name in (group if names is None else names)
    )  # `items()` would pass a damaged one off as None
    return {
        name: _read_tree(item) if isinstance(item, h5py.Group) else item[()]
        for name, item in items
        if item.name not in _LONG_TABLES
    }
