"""Crossover and mutation in an infinite population, without the mixing matrix.

The marginal M(S) is the share of strings that differ from a reference string in all the bits of the set S. A child
takes the bits of a mask m from one parent and the rest from another, so its marginal is the mean over masks of
M(S & m) M(S & ~m). Shares become marginals, and back, one bit at a time.

The Walsh transform has the same product form, but gives each share the rounding error of the largest, which
selection can then blow up. With the commonest string as the reference, rare strings keep their own precision.
"""

import numpy as np

from mpiga.core.arithmetic import popcount
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.crossover import Crossover, Uniform
from mpiga.theory.crossovers import masks
from mpiga.theory.strings import length_of

_STRETCH = 2**11  # marginals that stay in the cache while all masks are applied


def products(crossover: Crossover, length: int) -> int:
    """The work of a generation."""
    return int(3**length if isinstance(crossover, Uniform) else len(masks(crossover, length)[0]) << length)


def crossed(shares: Array, crossover: Crossover) -> Array:
    length, reference = length_of(shares), int(shares.argmax())
    marginals, children = np.empty_like(shares), np.zeros_like(shares)
    _relabel(shares, reference, marginals)
    _transform(marginals, 1.0, 1.0, 0.0, 1.0)
    if isinstance(crossover, Uniform):
        orders, swapped = np.arange(length + 1), np.empty_like(shares)
        _weigh(marginals, crossover.swap**orders, swapped)
        _weigh(marginals, (1 - crossover.swap) ** orders, marginals)
        _over_subsets(marginals, swapped, children)
    else:
        _over_masks(marginals, *masks(crossover, length), children)
    _transform(children, 1.0, -1.0, 0.0, 1.0)
    _relabel(children, reference, marginals)
    np.maximum(marginals, 0, out=marginals)
    marginals *= crossover.rate
    marginals += np.multiply(shares, 1 - crossover.rate, out=children)
    return marginals


def mutate(shares: Array, rate: float) -> None:
    _transform(shares, 1 - rate, rate, rate, 1 - rate)


@kernel
def _relabel(shares: Array, reference: int, relabelled: Array) -> None:
    for string in range(len(shares)):
        relabelled[string] = shares[np.uint64(string ^ reference)]


@kernel
def _transform(shares: Array, a: float, b: float, c: float, d: float) -> None:
    """Applies the matrix [[a, b], [c, d]] along each bit."""
    half = 1
    while half < len(shares):
        for start in range(0, len(shares), 2 * half):
            zeros, ones = shares[start : start + half], shares[start + half : start + 2 * half]
            for i in range(half):
                zeros[i], ones[i] = a * zeros[i] + b * ones[i], c * zeros[i] + d * ones[i]
        half *= 2


@kernel
def _weigh(marginals: Array, by_order: Array, weighed: Array) -> None:
    for bits in range(len(marginals)):
        weighed[bits] = marginals[bits] * by_order[popcount(np.uint64(bits))]


@kernel
def _over_masks(marginals: Array, masks: Array, weights: Array, children: Array) -> None:
    for start in range(0, len(children), _STRETCH):
        stretch = children[start : start + _STRETCH]
        for k in range(len(masks)):
            mask, weight = masks[k], weights[k]
            first, second = marginals[start & mask :], marginals[start & ~mask :]
            for i in range(len(stretch)):
                stretch[i] += weight * first[np.uint64(i & mask)] * second[np.uint64(i & ~mask)]


@kernel
def _over_subsets(first: Array, second: Array, children: Array) -> None:
    for bits in range(len(children)):
        total, part = first[0] * second[bits], bits
        while part:
            total += first[np.uint64(part)] * second[np.uint64(bits ^ part)]
            part = (part - 1) & bits
        children[bits] = total
