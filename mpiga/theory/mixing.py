"""The mixing matrix of Vose and Liepins (1991), written out. `ExactModel` gets the same result without it."""

from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.settings import Count, Probability, validated
from mpiga.theory.crossovers import Modelled, masks
from mpiga.theory.limits import require_memory
from mpiga.theory.strings import distribution


@validated
def mixing_matrix(length: Count, crossover: Modelled, mutation: Probability = 0.0) -> Array:
    """Entry (i, j) is the probability that a child of the strings i and j is all zeros.

    The crossover's `rate` counts. `mutation` is the probability of each bit's flip.
    """
    require_memory(5 * 8 * 4 ** min(length, 10**4), f"the mixing matrix of {length} bits", "ExactModel needs none")
    crossover, strings = crossover.at(0), np.arange(2**length)
    second, weights = masks(crossover, length)
    second, weights = np.append(second, 0), np.append(crossover.rate * weights, 1 - crossover.rate)

    def zeroed(given: Array) -> Array:
        """For each mask and string: the probability that the bits which it gives end up as zeros."""
        ones = np.bitwise_count(given[:, None] & strings)
        return np.asarray(mutation**ones * (1 - mutation) ** (np.bitwise_count(given)[:, None] - ones))

    matrix = (zeroed(second ^ strings[-1]).T * weights) @ zeroed(second)
    return np.asarray((matrix + matrix.T) / 2)


def mix(matrix: Array, selected: Any) -> Array:
    """The next generation, from the shares after selection. Exclusive-or lets each string play the part of zero."""
    strings = np.arange(len(selected := distribution(selected)))
    if np.shape(matrix) != (len(strings),) * 2:
        raise InputError(f"{len(strings)} shares need a square matrix of that size (got {np.shape(matrix)})")
    permuted = selected[strings[:, None] ^ strings]
    return np.asarray(((permuted @ matrix) * permuted).sum(axis=1))
