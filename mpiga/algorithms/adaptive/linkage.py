"""The linkage tree (Thierens, 2010): groups of bits that vary together."""

import numpy as np

from mpiga.core.arithmetic import popcount
from mpiga.core.arrays import Array
from mpiga.core.jit import inline, kernel
from mpiga.core.streams import shuffle


def linkage_tree(bits: Array, key: Array) -> Array:
    """From a row of bits for each individual: packed masks of all groups but single bits and the whole, as they merge.

    Groups merge by their mean mutual information, over their joint entropy. `key` breaks the ties.
    """
    size, genes = bits.shape
    order = np.arange(genes)
    _shuffle(key, order)
    columns = np.packbits(np.pad(bits[:, order].T, ((0, 0), (0, -size % 64))), axis=1).copy().view(np.uint64)
    shares = np.arange(size + 1) / size
    closeness = np.empty((genes, genes), np.float32)
    _relate(columns, -shares * np.log(np.maximum(shares, 1e-300)), closeness)
    masks = np.zeros((2 * genes - 1, -(-genes // 64)), np.uint64)
    masks[np.arange(genes), order >> 6] = np.uint64(1) << (order & 63).astype(np.uint64)
    _merge(closeness, masks, np.ones(genes, np.int64), np.arange(genes), np.empty(genes, np.int64))
    return masks[genes:-1]


@kernel
def _shuffle(key: Array, items: Array) -> None:
    shuffle(key[0], 0, items)


@inline
def _count(first: Array, second: Array) -> int:
    total = 0
    for word in range(len(first)):
        total += popcount(first[word] & second[word])
    return total


@kernel
def _relate(columns: Array, entropy: Array, closeness: Array) -> None:
    size = len(entropy) - 1
    for a in range(len(columns)):
        in_a, closeness[a, a] = _count(columns[a], columns[a]), -1
        for b in range(a):
            in_b, both = _count(columns[b], columns[b]), _count(columns[a], columns[b])
            apart = entropy[in_a] + entropy[size - in_a] + entropy[in_b] + entropy[size - in_b]
            joint = entropy[both] + entropy[in_a - both] + entropy[in_b - both] + entropy[size - in_a - in_b + both]
            closeness[a, b] = closeness[b, a] = max(apart / joint - 1, 0) if joint > 0 else 0


@kernel
def _merge(closeness: Array, masks: Array, sizes: Array, names: Array, chain: Array) -> None:
    """Average linkage, by a chain of nearest neighbors. A group keeps the row of one of its parts."""
    count, length, first = len(sizes), 0, 0
    for name in range(count, len(masks)):
        while True:
            while not sizes[first]:
                first += 1
            if not length:
                chain[0], length = first, 1
            a = chain[length - 1]
            b = before = chain[length - 2] if length > 1 else a
            for other in range(count):
                if closeness[a, other] > closeness[a, b]:
                    b = other
            if b == before:
                break
            chain[length], length = b, length + 1
        length, total = length - 2, sizes[a] + sizes[b]
        for other in range(count):
            mean = (sizes[a] * closeness[a, other] + sizes[b] * closeness[b, other]) / total
            closeness[a, other] = closeness[other, a] = mean if sizes[other] and other != a else -1
        for other in range(count):
            closeness[other, b] = -1
        for word in range(masks.shape[1]):
            masks[name, word] = masks[names[a], word] | masks[names[b], word]
        sizes[a], sizes[b], names[a] = total, 0, name
