"""Writing run.h5: nested mappings as groups, arrays as datasets with checksums, and facts as attributes."""

import contextlib
import io
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mpiga.core.arrays import Array, Tree
from mpiga.core.background import repeating
from mpiga.core.jit import kernel
from mpiga.storage import Stream
from mpiga.storage.format import CHECKSUM, FORMAT_VERSION, checksum

_CHUNK_BYTES = 2**19


def write(path: Path, facts: Mapping[str, Any], tree: Tree) -> None:
    # Through a Python file, a full disk is a plain OSError, and HDF5 takes no lock.
    with (
        _Draft(path, "w+") as draft,
        io.BufferedRandom(draft) as stream,
        repeating(lambda: _start_writing_back(stream.fileno()), 0.02),
        h5py.File(stream, "w", libver=("v110", "v110")) as file,
    ):
        file.attrs.update({"format_version": FORMAT_VERSION, **facts, CHECKSUM: checksum(facts)})
        _write_tree(file, tree)


class _Draft(io.FileIO):
    """Holds back an error in writing until it is closed. HDF5 does not recover from one, and later crashes."""

    _error: OSError | None = None

    def write(self, data: Any) -> int:
        return self._quietly(super().write, data) or len(memoryview(data).cast("B"))

    def truncate(self, size: int | None = None) -> int:
        return self._quietly(super().truncate, size)

    def _quietly(self, action: Callable[[Any], int], argument: Any) -> int:
        try:
            return 0 if self._error else action(argument)
        except OSError as error:
            self._error = error
            return 0

    def __exit__(self, *details: Any) -> None:
        super().__exit__(*details)
        if self._error:
            raise self._error


def _start_writing_back(descriptor: int) -> None:
    """The final sync is then short, and the page cache, which counts against a job's memory, stays small."""
    with contextlib.suppress(OSError, AttributeError):  # it is only advice, and macOS takes none
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def _write_tree(group: Any, tree: Tree) -> None:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            _write_tree(group.create_group(name, track_order=True), value)
        elif isinstance(value, Stream):
            _write_stream(group.create_group(name), value)
        else:
            array = np.array([value.encode("ascii")]) if isinstance(value, str) else np.asarray(value)
            _create(group, name, array.shape, array.dtype)[...] = array


def _write_stream(group: Any, stream: Stream) -> None:
    columns: dict[str, _Column] = {}
    for part in stream.parts:
        for name, rows in part.items():
            if name not in columns:
                columns[name] = _Column(_create(group, name, (stream.size, *rows.shape[1:]), rows.dtype))
            columns[name].append(rows)


def _create(group: Any, name: str, shape: tuple[int, ...], dtype: Any) -> Any:
    if not shape or 0 in shape:  # cannot be chunked; compact data is covered by its header's checksum
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        kind, extent = h5py.h5t.py_create(dtype, logical=True), h5py.h5s.create_simple(shape)
        # `create_dataset` would ignore the layout for a scalar.
        return h5py.Dataset(h5py.h5d.create(group.id, name.encode(), kind, extent, dcpl=compact))
    chunks = math.ceil(math.prod(shape) * dtype.itemsize / _CHUNK_BYTES)
    return group.create_dataset(name, shape, dtype, chunks=(math.ceil(shape[0] / chunks), *shape[1:]), fletcher32=True)


class _Column:
    """Fills a dataset chunk by chunk, each with its checksum. HDF5's own filter is five times as slow as the disk."""

    def __init__(self, dataset: Any) -> None:
        self._dataset, self._size, self._written, self._filled = dataset, len(dataset), 0, 0
        shape = dataset.chunks or dataset.shape
        self._length = math.prod(shape) * dataset.dtype.itemsize
        self._bytes = np.zeros(self._length + 4, np.uint8)
        self._chunk = self._bytes[: self._length].view(dataset.dtype).reshape(shape)

    def append(self, rows: Array) -> None:
        while self._length and len(rows):
            count = min(len(rows), len(self._chunk) - self._filled)
            self._chunk[self._filled : self._filled + count], rows = rows[:count], rows[count:]
            self._filled += count
            if self._filled in (len(self._chunk), self._size - self._written):
                self._flush()

    def _flush(self) -> None:
        self._bytes[self._length :] = 0  # an odd length is padded
        words = self._bytes[: self._length + self._length % 2].view("<u2")
        self._bytes[self._length :].view("<u4")[0] = fletcher32(words)
        self._dataset.id.write_direct_chunk((self._written, *[0] * (self._chunk.ndim - 1)), self._bytes)
        self._written, self._filled = self._written + self._filled, 0


@kernel
def fletcher32(words: Array) -> int:
    """HDF5's form of it. That reads big-endian words, which modulo 65,535 are 256 times these."""
    first = second = seen = 0
    for start in range(0, len(words), 256):
        stretch, plain, weighted = words[start : start + 256], np.uint32(0), np.uint32(0)
        for i in range(len(stretch)):  # sums of 32 bits, for the widest vectors
            plain = np.uint32(plain + stretch[i])
            weighted = np.uint32(weighted + np.uint32(len(stretch) - i) * stretch[i])
        first, second = (first + int(plain)) % 65535, (second + first * len(stretch) + int(weighted)) % 65535
        seen |= int(plain)
    return ((256 * second - 1) % 65535 + 1) << 16 | (256 * first - 1) % 65535 + 1 if seen else 0
