"""From parents to children: crossover, then mutation."""

from typing import Self

import numpy as np

from mpiga.algorithms.base import Algorithm
from mpiga.arrays import Array
from mpiga.crossover import SBX, Crossover, Order, Uniform
from mpiga.mutation import BitFlip, Mutation, Polynomial, Reset, Reverse
from mpiga.selection import Selection, Tournament
from mpiga.settings import Several, several
from mpiga.spaces import Space
from mpiga.streams import CROSSOVER, MUTATION, PURPOSES, keys_for

_DEFAULTS: dict[str, tuple[type[Crossover], type[Mutation]]] = {
    "bits": (Uniform, BitFlip),
    "reals": (SBX, Polynomial),
    "integers": (Uniform, Reset),
    "permutation": (Order, Reverse),
}


class Genetic(Algorithm):
    """An algorithm made of the three classic operators. A list applies several in turn; `[]` applies none."""

    selection: Selection = Tournament()
    crossover: Several[Crossover] | None = None
    mutation: Several[Mutation] | None = None

    def resolve(self, space: Space) -> Self:
        crossover, mutation = _DEFAULTS[space.kind]
        crossovers = (crossover(),) if self.crossover is None else several(self.crossover)
        mutations = (mutation(),) if self.mutation is None else several(self.mutation)
        for operator in crossovers + mutations:
            operator.check(space)
        return self.model_copy(update={"crossover": crossovers, "mutation": mutations})


class Variation:
    def __init__(self, algorithm: Genetic, space: Space, seed: int) -> None:
        self._space, self._seed = space, seed
        self._crossovers: tuple[Crossover, ...] = several(algorithm.crossover)
        self._mutations: tuple[Mutation, ...] = several(algorithm.mutation)
        first = self._crossovers[:1]
        self.arity, self.siblings = (first[0].arity, first[0].siblings) if first else (1, 1)

    def children(self, step: int, genes: Array, parents: Array, matings: Array, slots: Array) -> Array:
        """A child for each row of `parents`. Siblings have the same number in `matings`."""
        children = self._cross(step, genes, parents, matings)
        for i, mutation in enumerate(self._mutations):
            mutation.mutate(self._space, children, keys_for(self._seed, MUTATION + i * PURPOSES, step, slots))
        self._space.repair(children)
        return children

    def _cross(self, step: int, genes: Array, parents: Array, matings: Array) -> Array:
        for i, crossover in enumerate(self._crossovers, 1):
            keys = keys_for(self._seed, CROSSOVER + (i - 1) * PURPOSES, step, matings)
            if i == len(self._crossovers):
                return crossover.cross(self._space, genes, parents, keys)
            # The next crossover mates each child with its siblings, which may be in no block of this rank.
            turns = [np.roll(parents, -turn, axis=1) for turn in range(self.arity)]
            genes = np.concatenate([crossover.cross(self._space, genes, turn, keys) for turn in turns])
            parents = np.arange(len(genes)).reshape(self.arity, -1).T.copy()
        return genes.take(parents[:, 0], axis=0)
