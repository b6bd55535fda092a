"""Crossovers that blend real genes."""

import numpy as np
from pydantic import NonNegativeFloat

from mpiga.arithmetic import power
from mpiga.arrays import Array
from mpiga.crossover.base import Crossover, parent
from mpiga.jit import kernel
from mpiga.settings import Probability
from mpiga.spaces import Reals
from mpiga.streams import draw, fraction


class SBX(Crossover):
    """Simulated binary crossover (Deb and Agrawal, 1995). A larger `eta` keeps children nearer their parents.

    Each gene takes part with probability `gene_rate`, and then lands on either parent's side.
    """

    kind = "sbx"
    spaces = (Reals,)

    eta: NonNegativeFloat = 15.0
    gene_rate: Probability = 0.5

    def combine(self, space: Reals, genes: Array, parents: Array, keys: Array, children: Array) -> None:
        words = children.view(np.uint64)
        _draw_each(keys, words)
        _spread(words.reshape(-1), self.eta, self.gene_rate)
        _blend(genes, parents, children)


@kernel
def _draw_each(keys: Array, words: Array) -> None:
    for i in range(len(words)):
        row, key = words[i], keys[i]
        for j in range(len(row)):
            row[j] = draw(key, j)


@kernel
def _spread(words: Array, eta: float, gene_rate: float) -> None:
    """Turns random words into signed spread factors, in one flat loop that vectorizes at any genome length.

    The top bits of a word give the size, and the lowest 22 the three choices.
    """
    exponent, threshold = 1 / (eta + 1), int(gene_rate * 2**20 + 0.5)
    for i in range(len(words)):
        choices = np.int64(words[i]) & (2**22 - 1)
        beta = power(fraction(words[i]), exponent if choices & 1 else -exponent)
        beta = beta if choices & 2 else -beta
        words[i] = np.float64(beta if choices >> 2 < threshold else 1.0).view(np.uint64)


@kernel
def _blend(genes: Array, parents: Array, children: Array) -> None:
    """`children` holds the spread factors. A factor of 1 gives the first parent's gene exactly."""
    for i in range(len(children)):
        first, second, child = genes[parent(genes, parents, i, 0)], genes[parent(genes, parents, i, 1)], children[i]
        for j in range(len(child)):
            child[j] = first[j] + 0.5 * (1 - child[j]) * (second[j] - first[j])
