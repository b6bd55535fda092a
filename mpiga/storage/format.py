"""run.h5: nested mappings as groups, arrays as datasets with checksums, and facts as attributes."""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mpiga.arrays import Table, Tree
from mpiga.errors import InputError
from mpiga.storage import stripes

FORMAT_VERSION = 1
POPULATION = "state/population"  # the one group that may be too large to hold whole
_CHUNK_BYTES = 2**19


def write(path: Path, facts: Mapping[str, Any], tree: Tree, size: int, parts: Iterable[Table]) -> None:
    """`parts` are the population's `size` rows, in order."""
    # Through a Python file, a full disk is a plain OSError, and HDF5 takes no lock.
    with path.open("w+b") as stream, h5py.File(stream, "w", libver=("v110", "v110")) as file:
        file.attrs.update({"format_version": FORMAT_VERSION, **facts})
        _write_tree(file, tree)
        group, start = file.require_group(POPULATION), 0
        for stripe in parts:
            for name, column in stripe.items():
                dataset = group[name] if start else _create(group, name, (size, *column.shape[1:]), column.dtype)
                dataset[start : start + len(column)] = column
            start += len(column)


def _write_tree(group: Any, tree: Tree) -> None:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            _write_tree(group.create_group(name, track_order=True), value)
        elif isinstance(value, str):
            _create(group, name, (1,), np.dtype(f"S{len(value)}"))[0] = value.encode("ascii")
        else:
            array = np.asarray(value)
            _create(group, name, array.shape, array.dtype)[...] = array


def _create(group: Any, name: str, shape: tuple[int, ...], dtype: Any) -> Any:
    if not shape or 0 in shape:  # cannot be chunked; compact data is covered by its header's checksum
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        return group.create_dataset(name, shape, dtype, dcpl=compact)
    chunks: list[int] = []
    room = max(1, _CHUNK_BYTES // dtype.itemsize)
    for length in reversed(shape):
        chunks.insert(0, min(length, room))
        room //= chunks[0]
    return group.create_dataset(name, shape, dtype, chunks=tuple(chunks), fletcher32=True)


class Stored:
    """An open run file. It stays as it was when opened, even if a live run replaces it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = h5py.File(path, "r", locking=False)
        with contextlib.ExitStack() as on_error:
            on_error.callback(self.close)
            self.facts: dict[str, Any] = {k: np.asarray(v).item() for k, v in self._file.attrs.items()}
            if (version := self.facts["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}, which needs a newer mpiga")
            self.tree = _read_tree(self._file)
            self.size: int = min(map(len, self._file[POPULATION].values()), default=0)
            on_error.pop_all()

    def stripe(self, start: int, stop: int) -> Table:
        return {name: dataset[start:stop] for name, dataset in self._file[POPULATION].items()}

    def verify(self) -> None:
        """Read the population through, which tests its checksums."""
        row_bytes = sum(column.nbytes for column in self.stripe(0, 1).values())
        for start, stop in stripes(self.size, row_bytes):
            self.stripe(start, stop)

    def close(self) -> None:
        self._file.close()


def _read_tree(group: Any) -> dict[str, Any]:
    return {
        name: _read_tree(item) if isinstance(item, h5py.Group) else item[()]
        for name, item in group.items()
        if item.name != f"/{POPULATION}"
    }
