"""An index of the latest evaluations by their genomes. It saves calls, and changes no budget or search."""

from collections import OrderedDict

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.signatures import signatures

type Entries = dict[bytes, bytes]


class Cache:
    """A resume builds it from the record. It holds hashes of 128 bits, so its memory does not grow with the genomes.

    The least recently used entry goes first.
    """

    def __init__(self, size: int, entries: Entries) -> None:
        self._size = size
        self._values = OrderedDict[bytes, bytes]()
        self.learn(entries)

    def get(self, genome: Array) -> Array | None:
        (values,) = self._recall(_keys(genome[None]))
        return None if values is None else np.frombuffer(values)

    def put(self, genome: Array, values: Array) -> None:
        self.learn({_keys(genome[None])[0]: values.tobytes()})

    def look_up(self, genes: Array) -> Lookup:
        keys = _keys(genes)
        return Lookup(self, keys, self._recall(keys))

    def _recall(self, keys: list[bytes]) -> list[bytes | None]:
        known = list(map(self._values.get, keys))
        for key, found in zip(keys, known, strict=True):
            if found:
                self._values.move_to_end(key)
        return known

    def learn(self, fresh: dict[bytes, bytes]) -> None:
        self._values.update(fresh)
        for _ in range(len(self._values) - self._size):
            self._values.popitem(last=False)


class Lookup:
    """`new_rows` are those of the distinct genomes that the cache lacks."""

    def __init__(self, cache: Cache, keys: list[bytes], known: list[bytes | None]) -> None:
        self._cache = cache
        self._keys = keys
        self._known = known
        self._firsts: dict[bytes, int] = {}
        for row, found in enumerate(known):
            if found is None:
                self._firsts.setdefault(keys[row], row)
        self.new_rows = np.array(list(self._firsts.values()), np.int64)

    def completed(self, new_values: Array, *, is_final: bool = True) -> Array:
        """The values of all rows. Unless the new ones are final, a failure may yet prove void, and is not kept."""
        fresh = dict(zip(self._firsts, _as_bytes(new_values), strict=True))
        self._cache.learn(
            {key: row for key, row in fresh.items() if is_final or not np.isnan(np.frombuffer(row)).any()}
        )
        rows = [found or fresh[key] for key, found in zip(self._keys, self._known, strict=True)]
        return np.frombuffer(bytearray().join(rows)).reshape(len(rows), -1)


def entries_of(genes: Array, values: Array) -> Entries:
    return dict(zip(_keys(genes), _as_bytes(values), strict=True)) if len(genes) else {}


def _keys(genes: Array) -> list[bytes]:
    return _as_bytes(signatures(genes, 2))


def _as_bytes(rows: Array) -> list[bytes]:
    items: list[bytes] = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel().tolist()
    return items
