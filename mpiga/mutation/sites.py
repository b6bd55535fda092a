"""Which genes mutate. Geometric skips make the cost follow the number of mutations, not of genes."""

import math
from typing import NamedTuple

import numpy as np

from mpiga.core.arithmetic import log2
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.streams import draw, fraction


class Sites(NamedTuple):
    rows: Array
    genes: Array
    keys: Array  # a stream for each site, of which draw -1 is taken


def sample_sites(keys: Array, first_row: int, size: int, rate: float) -> Sites:
    """Each of `size` genes in each key's row, with probability `rate` > 0."""
    if rate == 1:
        every = Sites(*(np.empty(len(keys) * size, dtype) for dtype in (np.int64, np.int64, np.uint64)))
        _every_site(keys, first_row, size, *every)
        return every
    scale = math.log(2) / math.log1p(-rate)
    room = int(len(keys) * (3 + 1.1 * rate * size)) + 64
    while True:
        rows, genes, site_keys = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.uint64)
        if end := _skip_along(keys, first_row, size, scale, rows, genes, site_keys):
            return Sites(rows[len(keys) : end], genes[len(keys) : end], site_keys[len(keys) : end])
        room *= 2


@kernel
def shift(children: Array, rows: Array, genes: Array, steps: Array, low: Array, high: Array) -> None:
    """Moves the genes by steps that are shares of their ranges."""
    for i in range(len(rows)):
        gene = np.uint64(genes[i])
        children[np.uint64(rows[i]), gene] += steps[i] * (high[gene] - low[gene])


@kernel
def _every_site(row_keys: Array, first_row: int, size: int, rows: Array, genes: Array, keys: Array) -> None:
    for i in range(len(row_keys)):
        key, own_rows, own_genes, own_keys = (
            draw(row_keys[i], -1),
            rows[i * size :],
            genes[i * size :],
            keys[i * size :],
        )
        for j in range(size):
            own_rows[j], own_genes[j], own_keys[j] = first_row + i, j, draw(key, j)


@kernel
def _skip_along(
    row_keys: Array, first_row: int, size: int, scale: float, rows: Array, genes: Array, keys: Array
) -> int:
    """Returns where the sites end, or 0 if the room ran out. They begin after one entry for each row.

    In each round all rows that have genes left skip once. Unlike a loop for each row, that vectorizes,
    and has no branch to mispredict.
    """
    start, stop = 0, len(row_keys)
    for i in range(stop):
        rows[i], genes[i], keys[i] = first_row + i, -1, row_keys[i]
    while start < stop:
        count = stop - start
        if stop + count > len(rows):
            return 0
        old_rows, old_genes, old_keys = rows[start:], genes[start:], keys[start:]
        new_rows, new_genes, new_keys = rows[stop:], genes[stop:], keys[stop:]
        for i in range(count):
            key = draw(old_keys[i], -1)
            new_keys[i] = key
            new_genes[i] = old_genes[i] + 1 + int(min(log2(fraction(key)) * scale, size))
        kept = np.uint64(0)
        for i in range(count):
            gene = new_genes[i]
            new_rows[kept], new_genes[kept], new_keys[kept] = old_rows[i], gene, new_keys[i]
            kept += np.uint64(gene < size)
        start, stop = stop, stop + int(np.int64(kept))
    return stop
