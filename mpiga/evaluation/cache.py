"""An index of the latest evaluations by their genomes. It saves calls, and changes no budget or search."""

from collections import OrderedDict
from collections.abc import Callable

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
        self._learn(entries)

    def get(self, genome: Array) -> Array | None:
        (values,) = self._recall(_keys(genome[None]))
        return None if values is None else np.frombuffer(values)

    def put(self, genome: Array, values: Array) -> None:
        self._learn({_keys(genome[None])[0]: values.tobytes()})

    def fill(self, genes: Array, values: Array, evaluate: Callable[[Array], Array], *, is_final: bool = True) -> None:
        """`evaluate` gets the rows of the distinct genomes that are new, and returns their values.

        Unless those are final, a failure among them may yet prove void, and is not kept.
        """
        keys = _keys(genes)
        known = self._recall(keys)
        firsts: dict[bytes, int] = {}
        fresh: Entries = {}
        for row, found in enumerate(known):
            if found is None:
                firsts.setdefault(keys[row], row)
        if firsts:
            fresh = dict(zip(firsts, _as_bytes(evaluate(np.array(list(firsts.values())))), strict=True))
            self._learn({key: row for key, row in fresh.items() if is_final or not np.isnan(np.frombuffer(row)).any()})
        joined = b"".join([found or fresh[key] for key, found in zip(keys, known, strict=True)])
        values[:] = np.frombuffer(joined).reshape(values.shape)

    def _recall(self, keys: list[bytes]) -> list[bytes | None]:
        known = list(map(self._values.get, keys))
        for key, found in zip(keys, known, strict=True):
            if found:
                self._values.move_to_end(key)
        return known

    def _learn(self, fresh: dict[bytes, bytes]) -> None:
        self._values.update(fresh)
        for _ in range(len(self._values) - self._size):
            self._values.popitem(last=False)


def entries_of(genes: Array, values: Array) -> Entries:
    return dict(zip(_keys(genes), _as_bytes(values), strict=True)) if len(genes) else {}


def _keys(genes: Array) -> list[bytes]:
    return _as_bytes(signatures(genes, 2))


def _as_bytes(rows: Array) -> list[bytes]:
    items: list[bytes] = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel().tolist()
    return items
