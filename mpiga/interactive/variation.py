"""Breeding from parents that a person has picked."""

import contextlib
from typing import Any

import numpy as np

from mpiga.algorithms import Generational
from mpiga.algorithms.variation import Variation
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Population
from mpiga.core.streams import SELECTION, keys_for, uniforms
from mpiga.crossover import Crossover, HillClimbing
from mpiga.mutation import Gaussian, Mutation
from mpiga.mutation.base import ChildMutation, GeneMutation
from mpiga.operators import Brood, Scope
from mpiga.run.plan import Plan
from mpiga.spaces import Continuous

AUTOMATIC, NONE = "automatic", "none"


class VariationChoices:
    """The operators on offer, by name. The automatic ones are the job's, or those that suit the space."""

    def __init__(self, plan: Plan) -> None:
        algorithm, *others = plan.algorithms
        self._space = plan.space
        self._scope = Scope(plan.space, plan.ranking)
        if (
            others
            or type(algorithm) is not Generational
            or algorithm.learning
            or not all(map(self._suits, algorithm.operators()))
        ):
            raise InputError(
                "an interactive run takes a population, and a crossover and a mutation that need no values"
            )
        mutations = algorithm.mutations
        if isinstance(plan.space, Continuous) and [mutation.kind for mutation in mutations] == ["polynomial"]:
            mutations = (Gaussian(),)  # its steps can follow the strength
        self.crossovers = {AUTOMATIC: algorithm.crossovers, NONE: ()} | self._offers(Crossover)
        self.mutations = {AUTOMATIC: mutations, NONE: ()} | self._offers(Mutation)

    def _suits(self, operator: Any) -> bool:
        needs_values = any(getattr(operator, need, False) for need in ("reads_cost", "culled", "reads_standing"))
        return not (needs_values or isinstance(operator, HillClimbing) or operator.columns(self._space))

    def _offers(self, family: Any) -> dict[str, tuple[Any, ...]]:
        offers: dict[str, tuple[Any, ...]] = {}
        for kind, member in sorted(family.kinds.items()):
            with contextlib.suppress(InputError):  # it needs settings, or another space
                (operator := member()).check(self._scope)
                offers |= {kind: (operator,)} if self._suits(operator) else {}
        return offers

    def breed(
        self, parents: Array, count: int, seed: int, step: int, crossover: str, mutation: str, strength: float
    ) -> Array:
        """`strength` runs from 0, for no mutation, to 1, which changes every gene."""
        crossovers = [operator.at(0).always() for operator in self.crossovers[crossover]] if len(parents) > 1 else []
        mutations = [m for operator in self.mutations[mutation] for m in self._at_strength(operator.at(0), strength)]
        variation, slots = Variation(crossovers, mutations, seed), np.arange(count)
        # Each mating takes as many different parents as it can.
        ranks = uniforms(keys_for(seed, SELECTION, step, slots), len(parents)).argsort(axis=1)
        chosen = np.ascontiguousarray(ranks[:, np.arange(variation.arity) % len(parents)])
        brood = Brood(
            self._space, Population(genes=parents, cost=np.zeros(len(parents))), chosen, np.zeros(count, np.int64)
        )
        return variation.children(step, brood, slots).genes

    def _at_strength(self, mutation: Mutation, strength: float) -> list[Mutation]:
        if isinstance(mutation, GeneMutation) and strength:
            most = 0.5 if mutation.kind == "bit_flip" else 1.0  # flipping all would only mirror it
            rate = most * (most * max(self._space.genes, 2)) ** (strength - 1)
            step = {"step": 0.02 * 20**strength} if mutation.kind in ("gaussian", "cauchy") else {}
            return [mutation.replace(rate=rate, **step)]
        repeats = round(min(self._space.genes, 32) ** strength) if strength else 0
        return [mutation.replace(probability=1.0) if isinstance(mutation, ChildMutation) else mutation] * repeats
