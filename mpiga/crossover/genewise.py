"""Crossovers that blend real genes one by one."""

from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, model_validator

from mpiga.core.arithmetic import exp2, log2, power
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import kernel
from mpiga.core.settings import Probability
from mpiga.core.streams import below, fill_words, fraction, uniform
from mpiga.crossover.base import Crossover, Matings, Parents, parent
from mpiga.crossover.weighted import fixed_weights
from mpiga.operators import Brood, Scope
from mpiga.schedules import Index, Rate, Step
from mpiga.spaces import Continuous

__all__ = ["SBX", "Blend", "Differential", "Geometric"]

_TINY = float(np.finfo(np.float64).tiny)


class SBX(Crossover):
    """Simulated binary crossover (Deb and Agrawal, 1995). A larger `eta` keeps children nearer their parents.

    Each gene takes part with probability `gene_rate`, and then lands on either parent's side.
    """

    kind = "sbx"
    spaces = (Continuous,)

    eta: Index = 15.0
    gene_rate: Rate = 0.5

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        words = children.view(np.uint64)
        fill_words(matings.keys, words)
        _spread(words.reshape(-1), self.eta, self.gene_rate)
        _interpolate(*matings[:2], children)


class Blend(Crossover):
    """BLX-alpha: each gene is uniform between the parents', widened on both sides by `alpha` times their distance."""

    kind = "blend"
    spaces = (Continuous,)

    alpha: Index = 0.5

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        _blend(*matings, self.alpha, children)


class Geometric(Crossover):
    """One child: the geometric mean of the `parents`, with equal or given `weights`. Genes must not be negative."""

    kind = "geometric"
    spaces = (Continuous,)
    complementary = False

    parents: Parents = 2
    weights: tuple[NonNegativeFloat, ...] | None = None

    @model_validator(mode="after")
    def _one_weight_each(self) -> Self:
        return fixed_weights(self)

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if isinstance(scope.space, Continuous) and (scope.space.low < 0).any():
            raise InputError(
                "geometric needs genes, and logarithms of log-scale ones, that cannot be negative; arithmetic, blend "
                "and sbx do not"
            )

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        _geometric(*matings[:2], np.array(self.weights or [1 / self.parents] * self.parents), children)


class Differential(Crossover):
    """One child from four parents (Storn and Price, 1997): the first, with genes of second + F (third - fourth).

    It takes one such gene, and each other with probability `gene_rate`. F is `scale`, plus up to `dither`.
    A gene that would pass a bound goes half way there: a population clipped onto a bound could never leave it.
    """

    kind = "differential"
    spaces = (Continuous,)
    complementary = False

    scale: Step = 0.5
    gene_rate: Rate = 0.9
    dither: Probability = 0.0

    @property
    def arity(self) -> int:
        return 4

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        space = brood.space
        _differential(*matings, space.low, space.high, self.scale, self.dither, self.gene_rate, children)


@kernel
def _spread(words: Array, eta: float, gene_rate: float) -> None:
    """Turns random words into shares of the way to the second parent, in one flat loop that vectorizes at any length.

    The top bits of a word give the spread factor, and the lowest 22 the three choices.
    """
    exponent, threshold = 1 / (eta + 1), int(gene_rate * 2**20 + 0.5)
    for i in range(len(words)):
        choices = np.int64(words[i]) & (2**22 - 1)
        beta = power(fraction(words[i]), exponent if choices & 1 else -exponent)
        share = 0.5 + (0.5 if choices & 2 else -0.5) * beta
        words[i] = np.float64(share if choices >> 2 < threshold else 0.0).view(np.uint64)


@kernel
def _interpolate(genes: Array, parents: Array, children: Array) -> None:
    for i in range(len(children)):
        first, second, child = genes[parent(genes, parents, i, 0)], genes[parent(genes, parents, i, 1)], children[i]
        for j in range(len(child)):
            child[j] = first[j] + child[j] * (second[j] - first[j])


@kernel
def _blend(genes: Array, parents: Array, keys: Array, alpha: float, children: Array) -> None:
    for i in range(len(children)):
        first, second = genes[parent(genes, parents, i, 0)], genes[parent(genes, parents, i, 1)]
        child, key = children[i], keys[i]
        for j in range(len(child)):
            child[j] = first[j] + ((1 + 2 * alpha) * uniform(key, j) - alpha) * (second[j] - first[j])


@kernel
def _geometric(genes: Array, parents: Array, weights: Array, children: Array) -> None:
    for i in range(len(children)):
        first, child = genes[parent(genes, parents, i, 0)], children[i]
        for j in range(len(child)):
            child[j] = -np.inf if first[j] == 0 and weights[0] else 0.0
        for k in range(1, len(weights)):  # the logarithm of the child's ratio to the first parent
            other, weight = genes[parent(genes, parents, i, k)], weights[k]
            for j in range(len(child) if weight else 0):
                step = weight * (log2(max(other[j], _TINY)) - log2(max(first[j], _TINY)))
                child[j] += step if other[j] else -np.inf
        for j in range(len(child)):
            root = exp2(max(0.5 * child[j], -1021.0))
            child[j] = max(first[j], _TINY) * root * root if child[j] > -np.inf else 0.0


@kernel
def _differential(
    genes: Array,
    parents: Array,
    keys: Array,
    low: Array,
    high: Array,
    scale: float,
    dither: float,
    gene_rate: float,
    children: Array,
) -> None:
    for i in range(len(children)):
        target, base = genes[parent(genes, parents, i, 0)], genes[parent(genes, parents, i, 1)]
        plus, minus = genes[parent(genes, parents, i, 2)], genes[parent(genes, parents, i, 3)]
        child, key = children[i], keys[i]
        certain, factor = below(key, 0, len(child)), scale + dither * uniform(key, 1)
        for j in range(len(child)):
            donor, kept = base[j] + factor * (plus[j] - minus[j]), target[j]
            donor = 0.5 * (kept + low[j]) if donor < low[j] else 0.5 * (kept + high[j]) if donor > high[j] else donor
            child[j] = donor if (uniform(key, 2 + j) < gene_rate) | (j == certain) else kept
