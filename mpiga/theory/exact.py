"""The exact model of a generational GA with an infinite population (Whitley, 1994, section 7)."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from mpiga.algorithms import Canonical, Generational, Strategy
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError, RunError
from mpiga.core.ranking import Goal
from mpiga.core.settings import Count, Natural, validated
from mpiga.mutation import BitFlip
from mpiga.run.plan import Plan
from mpiga.schedules import PerBit
from mpiga.spaces import Bits
from mpiga.theory import crossovers, marginals, selections
from mpiga.theory.limits import MODEL_VECTORS, require_memory, require_model
from mpiga.theory.strings import distribution, length_of, vector

_MOST_PRODUCTS = 10**12  # in a generation: half an hour


class ExactModel:
    """What `algorithm` does, in the limit of a large population, to strings that have the values `fitness`.

    For a population of any size, `step` is the expected distribution of a child. Shares may be given as counts.
    """

    def __init__(self, fitness: Any, algorithm: Strategy | None = None, goal: Goal = "maximize") -> None:
        self.fitness = vector(fitness, "the fitness of each string, from tabulate(objective, bits),")
        self.length = length_of(self.fitness)
        plan = Plan.of(algorithm or Canonical(), space=Bits(self.length), goal=goal)
        self.algorithm, self.goal = modelled(plan.algorithms[0], self.length), plan.goal
        if vars(self.algorithm.selections[0]).get("scaling") == "none" and self.fitness.min() < 0:
            raise InputError(f'scaling "none" cannot take the negative value {self.fitness.min()}; use "worst"')
        self._selector = selections.Selector(self.fitness if self.goal == "maximize" else -self.fitness)

    def select(self, shares: Any, generation: int = 0) -> Array:
        """The intermediate population: after selection, and before crossover."""
        return self._select(distribution(shares, len(self.fitness)), generation)

    def step(self, shares: Any, generation: int = 0) -> Array:
        """The next generation. Only schedules need to know which this one is."""
        return self._step(distribution(shares, len(self.fitness)), generation)

    def evolve(self, start: Any = None) -> Iterator[Array]:
        """Generation 0, 1, 2 and so on, without end. By default all strings start with equal shares."""
        shares = distribution(start, len(self.fitness))
        for generation in itertools.count():
            yield shares
            shares = self._step(shares, generation)

    @validated
    def trajectory(self, generations: Natural, start: Any = None) -> Array:
        """A row for the start, and one for each generation."""
        what = f"a trajectory of {generations:,} generations"
        require_memory(
            (generations + MODEL_VECTORS) * self.fitness.nbytes, what, "take them one at a time from evolve()"
        )
        return np.fromiter(self.evolve(start), (float, len(self.fitness)), generations + 1)

    @validated
    def fixed_point(self, start: Any = None, tolerance: PositiveFloat = 1e-13, generations: Count = 100_000) -> Array:
        """Where the trajectory comes to rest: no share moves by `tolerance`, and no rare string is on the rise."""
        for before, after in itertools.islice(itertools.pairwise(self.evolve(start)), generations):
            if abs(after - before).max() <= tolerance and not (after > before * (1 + tolerance**0.25)).any():
                return after
        raise RunError(f"the shares still move after {generations:,} generations; allow more, or a wider tolerance")

    def _select(self, shares: Array, generation: int) -> Array:
        return self._selector.select(self.algorithm.selections[0].at(generation), shares)

    def _step(self, shares: Array, generation: int) -> Array:
        children = self._select(shares, generation)
        for crossover in self.algorithm.crossovers:
            children = marginals.crossed(children, crossover.at(generation))
        for mutation in self.algorithm.mutations:
            assert isinstance(mutation, BitFlip)
            marginals.mutate(children, mutation.at(generation).site_rate(self.length))
        children /= children.sum()
        return children if (gap := self.algorithm.gap) == 1 else gap * children + (1 - gap) * shares


def is_plain_flip(mutation: Any) -> bool:
    return isinstance(mutation, BitFlip) and not isinstance(mutation.rate, PerBit)


def modelled(algorithm: Strategy, length: int) -> Generational:
    if algorithm.kind not in ("canonical", "generational") or algorithm.local_search:
        raise InputError(
            f'the exact model is of the algorithms "canonical" and "generational" with no local search, not of this '
            f"{algorithm.kind}"
        )
    assert isinstance(algorithm, Generational)
    if algorithm.selections[1:] or not selections.is_modelled(algorithm.selections[0]):
        raise InputError(
            "the exact model takes one selection: roulette, sus or remainder without a window, boltzmann, tournament, "
            "rank, truncation or random"
        )
    if algorithm.crossovers[1:] or not all(map(crossovers.is_modelled, algorithm.crossovers)):
        raise InputError("the exact model takes one crossover: one_point, two_point or uniform, without `reduced`")
    if not all(map(is_plain_flip, algorithm.mutations)):
        raise InputError("the exact model takes bit_flip mutation, with one rate for all bits")
    require_model(length)
    for crossover in algorithm.crossovers:
        if (work := marginals.products(crossover, length)) > _MOST_PRODUCTS:
            raise InputError(
                f"{crossover.kind} crossover of {length} bits takes {work:.1e} products in each generation; "
                "use fewer bits, or one_point"
            )
    return algorithm
