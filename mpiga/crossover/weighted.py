"""Crossovers whose child is a weighted sum of its parents. They differ only in the weights."""

import math
from abc import abstractmethod
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from mpiga.core.arithmetic import log2
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.settings import SettingError
from mpiga.core.streams import uniform
from mpiga.crossover.base import Crossover, Matings, Parents, parent
from mpiga.operators import Brood
from mpiga.spaces import Continuous

__all__ = ["SPX", "Arithmetic", "Heuristic", "Linear", "Simplex"]


class _Weighted(Crossover):
    spaces = (Continuous,)

    @abstractmethod
    def weigh(self, brood: Brood, keys: Array, weights: Array) -> None:
        """Fill in a weight for each parent of each child. The first parent's is taken to be the rest of 1."""

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        weights = np.empty(matings.parents.shape)
        self.weigh(brood, matings.keys, weights)
        _weighted_sum(*matings[:2], weights, children)


def fixed_weights[T: Any](settings: T) -> T:
    """Scales given weights to a sum of 1. They also tell the number of parents."""
    if (weights := settings.weights) is not None:
        parents = settings.parents if "parents" in settings.model_fields_set else len(weights)
        if len(weights) != parents or parents < 2 or not sum(weights):
            raise SettingError("should be one for each of two or more parents, and not all 0", ("weights",))
        vars(settings).update(parents=parents, weights=tuple(weight / sum(weights) for weight in weights))
    return settings


class Arithmetic(_Weighted):
    """A weighted mean of the `parents`: with the given `weights`, or with uniformly random ones for each mating."""

    kind = "arithmetic"

    parents: Parents = 2
    weights: tuple[NonNegativeFloat, ...] | None = None

    @model_validator(mode="after")
    def _one_weight_each(self) -> Self:
        return fixed_weights(self)

    @property
    def siblings(self) -> int:
        return 1 if self.weights and len(set(self.weights)) == 1 else self.parents  # they would be twins

    def weigh(self, brood: Brood, keys: Array, weights: Array) -> None:
        if self.weights:
            weights[:] = self.weights
        else:
            _in_simplex(keys, 1.0, weights)


class SPX(_Weighted):
    """Uniform in the simplex of k `parents`, widened about their mean by sqrt(k + 1) (Tsutsui, 1999)."""

    kind = "spx"
    complementary = False

    parents: Parents = 3

    def weigh(self, brood: Brood, keys: Array, weights: Array) -> None:
        _in_simplex(keys, math.sqrt(self.parents + 1), weights)


class Linear(_Weighted):
    """Evaluates (a + b) / 2, (3a - b) / 2 and (3b - a) / 2, and keeps the best two (Wright, 1991)."""

    kind = "linear"
    culled = 1

    @property
    def siblings(self) -> int:
        return 3

    def weigh(self, brood: Brood, keys: Array, weights: Array) -> None:
        weights[:, 1] = (brood.sibling == 2) - 0.5


class Heuristic(_Weighted):
    """One child beyond the better parent: better + U(0, 1) (better - worse)."""

    kind = "heuristic"
    complementary = False
    reads_cost = True

    def weigh(self, brood: Brood, keys: Array, weights: Array) -> None:
        _beyond_the_better(brood.population.cost, brood.parents, keys, weights)


class Simplex(_Weighted):
    """One child: the mean of the `parents` without the worst, plus (best - worst)."""

    kind = "simplex"
    complementary = False
    reads_cost = True

    parents: Annotated[int, Field(ge=3, le=1000)] = 3

    def weigh(self, brood: Brood, keys: Array, weights: Array) -> None:
        _away_from_the_worst(brood.population.cost, brood.parents, weights)


@kernel
def _weighted_sum(genes: Array, parents: Array, weights: Array, children: Array) -> None:
    """As steps from the first parent, so that equal parents give an exact copy."""
    for i in range(len(children)):
        first, second, child = genes[parent(genes, parents, i, 0)], genes[parent(genes, parents, i, 1)], children[i]
        weight = weights[i, 1]
        for j in range(len(child)):
            child[j] = first[j] + weight * (second[j] - first[j])
        for k in range(2, parents.shape[1]):
            other, weight = genes[parent(genes, parents, i, k)], weights[i, k]
            for j in range(len(child)):
                child[j] += weight * (other[j] - first[j])


@kernel
def _in_simplex(keys: Array, widening: float, weights: Array) -> None:
    """Exponential numbers, scaled to a sum of 1, are uniform in the simplex."""
    arity = weights.shape[1]
    for k in range(arity):
        for i in range(len(weights)):
            weights[i, k] = log2(uniform(keys[i], k))
    for i in range(len(weights)):
        total = 0.0
        for k in range(arity):
            total += weights[i, k]
        for k in range(arity):
            weights[i, k] = weights[i, k] * (widening / total) + (1 - widening) / arity


@kernel
def _beyond_the_better(cost: Array, parents: Array, keys: Array, weights: Array) -> None:
    for i in range(len(weights)):
        u = uniform(keys[i], 0)
        weights[i, 1] = (cost[parents[i, 1]] < cost[parents[i, 0]]) * (1 + 2 * u) - u


@kernel
def _away_from_the_worst(cost: Array, parents: Array, weights: Array) -> None:
    arity = parents.shape[1]
    for i in range(len(weights)):
        best = worst = 0
        for k in range(arity):
            weights[i, k] = 1 / (arity - 1)
            best = k if cost[parents[i, k]] < cost[parents[i, best]] else best
            worst = k if cost[parents[i, k]] >= cost[parents[i, worst]] else worst
        weights[i, worst] = -1
        weights[i, best] += 1
