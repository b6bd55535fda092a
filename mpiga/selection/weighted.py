"""Selection with a weight for each member. A failure has none, unless all have failed."""

import math
from abc import abstractmethod
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import inline, kernel
from mpiga.core.ranking import grade
from mpiga.core.settings import AnyCase
from mpiga.core.streams import shuffle, uniform
from mpiga.operators import Scope
from mpiga.schedules import Step
from mpiga.selection.base import Contenders, Selection

__all__ = ["SUS", "Boltzmann", "Remainder", "Roulette", "Truncation"]


class _Weighted(Selection):
    @abstractmethod
    def weights(self, contenders: Contenders) -> Array:
        """With shape (pools, size). NaN marks a failure, and a negative weight counts as 0."""

    def choose(self, contenders: Contenders, chosen: Array) -> None:
        guide = np.empty(len(contenders.pools.offsets) + 1, np.int64)
        _spin(self.weights(contenders), *contenders.pools, contenders.keys, guide, chosen)


class _Proportional(_Weighted):
    scaling: AnyCase[Literal["worst", "window", "sigma", "none"]] = "worst"
    window: Annotated[int, Field(ge=1, le=10_000)] = 5
    sigmas: PositiveFloat = 2.0

    @property
    def memory(self) -> int:
        return self.window if self.scaling == "window" else 0

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if self.scaling == "none" and (scope.ranking.goals != ("maximize",) or scope.ranking.constrained):
            raise InputError(
                f'{self.kind} with scaling "none" is for maximizing one unconstrained objective that is never '
                'negative; use scaling "worst", "window" or "sigma"'
            )

    def weights(self, contenders: Contenders) -> Array:
        grades = grade(contenders.cost, contenders.pools)
        if self.scaling == "none":
            if (worst := grades.worst.max()) > 0:
                raise InputError(f'{self.kind} with scaling "none" met the negative value {-worst}; use "worst"')
            return -grades.each
        baseline = grades.mean + self.sigmas * grades.deviation if self.scaling == "sigma" else grades.worst
        if contenders.past_worst is not None:
            baseline = np.maximum(baseline, contenders.past_worst)
        weights: Array = np.subtract(baseline[:, None], grades.each, out=grades.each)
        return weights


class Roulette(_Proportional):
    """Independent draws, in proportion to fitness above a baseline.

    `scaling` sets the baseline: the `worst` member; the worst of the last `window` generations; `sigmas` standard
    deviations below the mean; or `none`, which is 0.
    """

    kind = "roulette"


class SUS(_Proportional):
    """Stochastic universal sampling (Baker, 1987): one spin of evenly spaced pointers. Settings as for `roulette`."""

    kind = "sus"

    def choose(self, contenders: Contenders, chosen: Array) -> None:
        order = np.empty(len(contenders.pools.offsets), np.int64)
        _universal(self.weights(contenders), *contenders.pools, contenders.keys, order, chosen)


class Remainder(_Proportional):
    """Remainder stochastic sampling: each member gets the whole part of its expected places, and one more with the
    probability of the fraction. Settings as for `roulette`.
    """

    kind = "remainder"

    def choose(self, contenders: Contenders, chosen: Array) -> None:
        _remainder(self.weights(contenders), *contenders.pools, contenders.keys, chosen)


class Boltzmann(_Weighted):
    """In proportion to exp(fitness / `temperature`)."""

    kind = "boltzmann"

    temperature: Step = 1.0

    def weights(self, contenders: Contenders) -> Array:
        grades = grade(contenders.cost, contenders.pools)
        with np.errstate(over="ignore", under="ignore"):
            weights: Array = np.exp((grades.best[:, None] - grades.each) / self.temperature)
        return weights


class Truncation(_Weighted):
    """Any of the best `fraction` of the members."""

    kind = "truncation"

    fraction: Annotated[float, Field(gt=0, le=1)] = 0.5

    def weights(self, contenders: Contenders) -> Array:
        cost = contenders.cost.take(contenders.pools.rows)
        places = max(1, math.floor(self.fraction * cost.shape[1] + 0.5))
        last = np.partition(cost, places - 1, axis=1)[:, places - 1, None]
        inside, tied = cost < last, cost == last
        weights: Array = inside + tied * ((places - inside.sum(axis=1)) / tied.sum(axis=1))[:, None]
        return weights


@inline
def _scale(weights: Array, target: float) -> None:
    """Makes the weights sum to `target`. If all are 0, all that have not failed are equal."""
    total, sound = 0.0, 0
    for weight in weights:
        total, sound = total + (weight if weight > 0 else 0.0), sound + (not np.isnan(weight))
    if total > 0:
        for i in range(len(weights)):
            weights[i] = weights[i] / total * target if weights[i] > 0 else 0.0
    else:
        for i in range(len(weights)):
            weights[i] = target / len(weights) if not sound else 0.0 if np.isnan(weights[i]) else target / sound


@kernel
def _spin(weights: Array, anchors: Array, offsets: Array, keys: Array, guide: Array, chosen: Array) -> None:
    """A guide table (Chen and Asau, 1974) says where to start looking, so a draw takes constant time."""
    size = len(offsets)
    for pool in range(len(chosen)):
        edges, total = weights[pool], 0.0
        _scale(edges, size)
        for i in range(size + 1):
            guide[i] = 0
        for i in range(size):
            edges[i] = total = total + edges[i]
            guide[np.uint64(min(int(total) + 1, size))] = i + 1
        for i in range(1, size):
            guide[i] = max(guide[i], guide[i - 1])
        for i in range(chosen.shape[1]):
            pointer = uniform(keys[pool], i) * total
            member = np.uint64(guide[np.uint64(min(int(pointer), size - 1))])
            member += np.uint64(edges[member] < pointer)  # usually the last step, and has no branch
            while edges[member] < pointer:
                member += np.uint64(1)
            chosen[pool, i] = anchors[pool] + offsets[member]


@kernel
def _universal(weights: Array, anchors: Array, offsets: Array, keys: Array, order: Array, chosen: Array) -> None:
    count = chosen.shape[1]
    for pool in range(len(chosen)):
        expected, places, key = weights[pool], chosen[pool], keys[pool]
        _scale(expected, count)
        for i in range(len(order)):
            order[i] = i
        shuffle(key, count, order)
        reach, filled, last = uniform(key, 0), 0, 0
        for member in order:
            reach += expected[np.uint64(member)]
            last = member if expected[np.uint64(member)] > 0 else last
            filled = _award(places, filled, int(reach), anchors[pool] + offsets[np.uint64(member)])
        _award(places, filled, count, anchors[pool] + offsets[last])  # a place lost to rounding
        shuffle(key, 0, places)


@kernel
def _remainder(weights: Array, anchors: Array, offsets: Array, keys: Array, chosen: Array) -> None:
    """The fractions are drawn by the pivotal method (Deville and Tillé, 1998), which fills the places exactly
    and gives each member its own probability: two fractions duel, until one of them is 0 or 1.
    """
    count = chosen.shape[1]
    for pool in range(len(chosen)):
        expected, places, key = weights[pool], chosen[pool], keys[pool]
        _scale(expected, count)
        filled, holder, held = 0, anchors[pool] + offsets[0], 0.0
        for i in range(len(expected)):
            row, whole = anchors[pool] + offsets[i], int(expected[i])
            filled = _award(places, filled, filled + whole, row)
            fraction, u = expected[i] - whole, uniform(key, count + i)
            total = held + fraction
            if total < 1:
                holder, held = row if u * total < fraction else holder, total
            else:
                winner, holder = (holder, row) if u * (2 - total) < 1 - fraction else (row, holder)
                filled, held = _award(places, filled, filled + 1, winner), total - 1
        _award(places, filled, count, holder)  # a place lost to rounding
        shuffle(key, 0, places)


@inline
def _award(places: Array, start: int, stop: int, row: int) -> int:
    """Gives a run of places to a row. Writing two ahead spares a branch on the usual short runs."""
    last, stop = len(places) - 1, min(stop, len(places))
    if start <= last:
        places[np.uint64(min(start + 1, last))] = places[np.uint64(start)] = row
    for place in range(start + 2, stop):
        places[place] = row
    return stop
