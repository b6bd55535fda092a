"""The ways in which a front's points are varied."""

import numpy as np

from mpiga.algorithms.variation import Variation
from mpiga.core.arrays import Array
from mpiga.core.population import Population
from mpiga.crossover import SBX, Differential
from mpiga.crossover.masks import Uniform
from mpiga.mutation import Creep, Multiscale, Polynomial
from mpiga.operators import Brood
from mpiga.spaces import Box, Continuous


def variations_for(space: Box) -> list[Variation]:
    """Differences suit genes that interact. The others suit genes that do not, however many valleys each has."""
    mutation = Variation([], [Multiscale()], 0)
    if not isinstance(space, Continuous):
        return [mutation, Variation([Uniform(rate=1)], [Creep()], 0)]
    sbx = SBX(20, rate=1)
    differential = Differential(0.3, gene_rate=1, dither=0.5, rate=1)
    crossings = [Variation([sbx], [Polynomial(eta)], 0) for eta in (20, 10)]
    return [mutation, Variation([differential], [], 0), *crossings]


def children(space: Box, genes: Array, variation: Variation, count: int, rng: np.random.Generator) -> Array:
    """Of random parents. The last two of a mating differ, and a difference is added to the first."""
    parents = rng.integers(len(genes), size=(count, variation.arity))
    if variation.arity > 1:
        parents[:, 1] = parents[:, 0]
        parents[:, -1] = (parents[:, -2] + rng.integers(1, len(genes), count)) % len(genes)
    brood = Brood(space, Population(genes=genes), parents, np.zeros(count, np.int64))
    return variation.children(int(rng.integers(2**62)), brood, np.arange(count)).genes
