"""Eight queens and more, with a crossover, a mutation, a local search and a stop rule of one's own."""

import numpy as np


def attacks(x):
    """Queen i stands in row i and column x[i], so only diagonals can clash."""
    rows = np.arange(len(x))
    return 2 * len(x) - len(np.unique(x + rows)) - len(np.unique(x - rows))


def keep_half(parents, rng):
    """Keeps a random half of the first parent's queens, and places the others in the second parent's order."""
    child, other = parents
    free = rng.random(len(child)) < 0.5
    child[free] = other[np.isin(other, child[free])]
    return child


def rotate(x, rng):
    return np.roll(x, rng.integers(len(x)))


def try_swaps(x, f, rng):
    """Each call of f is an evaluation. The best point that it sees is kept."""
    least = f(x)
    for a, b in rng.integers(len(x), size=(30, 2)):
        trial = x.copy()
        trial[[a, b]] = x[[b, a]]
        if (cost := f(trial)) <= least:
            x, least = trial, cost


def all_alike(result):
    return (result.population == result.population[0]).all()
