"""Many children of one operator, and ways to compare them with a formula."""

from collections import Counter

import numpy as np
import pytest
from helpers import fits, keys
from scipy import stats

from mpiga import Bits, Integers
from mpiga.core.population import Population
from mpiga.operators import Brood

N = 40_000
each_vector = pytest.mark.parametrize("make", [Bits, lambda size: Integers((0, 1), size)], ids=["bits", "integers"])


def crossed(operator, space, *parents, cost=None, sibling=0):
    population = Population(genes=space.encode(parents), cost=np.array(cost or [0] * len(parents), float))
    brood = Brood(space, population, np.tile(np.arange(len(parents)), (N, 1)), np.full(N, sibling))
    return space.decode(operator.cross(brood, keys(N)), batch=False)


def brood_of(space, genes, generation=0, inferiority=None, **columns):
    return Brood(
        space, Population(genes=genes, **columns), np.zeros((N, 1), int), np.zeros(N, int), generation, inferiority
    )


def mutated(operator, space, point, generation=0, inferiority=None):
    genes = space.encode(point).repeat(N, axis=0)
    operator.at(generation).mutate(brood_of(space, genes, generation, inferiority), genes, keys(N))
    return space.decode(genes, batch=False)


def equally_likely(children, expected):
    """Whether children are drawn uniformly from a list, which may hold repeats."""
    weights = Counter(map(tuple, expected))
    numbers = {child: i for i, child in enumerate(weights)}
    outcomes = [numbers.get(tuple(child), len(numbers)) for child in children.tolist()]
    return fits(outcomes, [weight / len(expected) for weight in weights.values()])


def independent(changed, probability):
    """Whether the genes are picked independently, by their count and by the patterns of some."""
    size = changed.shape[1]
    ones = np.bitwise_count(np.arange(16))
    patterns = changed[:, [0, 1, size - 2, size - 1]] @ [1, 2, 4, 8]
    mean = stats.binomtest(int(changed.sum()), changed.size, probability).pvalue > 1e-4
    return mean and fits(patterns, probability**ones * (1 - probability) ** (4 - ones))
