"""Mutations that add noise, whose scale may adapt."""

import math
from typing import ClassVar, Literal

import numpy as np

from mpiga.core.arithmetic import exp2
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.settings import AnyCase
from mpiga.core.streams import cauchy, draw, normal
from mpiga.mutation.base import GeneMutation
from mpiga.mutation.sites import Sites, shift
from mpiga.operators import Brood, Column
from mpiga.schedules import Step
from mpiga.spaces import Continuous

__all__ = ["Cauchy", "Gaussian"]

_LEAST_STEP = 1e-300


class _Noise(GeneMutation):
    spaces = (Continuous,)
    heavy_tailed: ClassVar[bool]

    step: Step = 0.1
    adapt: AnyCase[Literal["none", "worse", "self"]] = "none"

    @property
    def reads_standing(self) -> bool:
        return self.adapt == "worse"

    def columns(self, space: Continuous) -> dict[str, Column]:
        first = self.at(0).step
        return {"steps": lambda genes, _: np.full(genes.shape, first)} if self.adapt == "self" else {}

    def mutate(self, brood: Brood, children: Array, keys: Array) -> None:
        if self.adapt == "self" and "steps" not in brood.columns:
            steps = brood.columns["steps"] = np.empty(children.shape)
            _inherit(brood.population.columns["steps"], brood.parents, steps)
        super().mutate(brood, children, keys)

    def change(self, brood: Brood, children: Array, keys: Array, sites: Sites) -> None:
        moves = np.empty(len(sites.rows))
        _draw_noise(sites.keys, self.heavy_tailed, 1.0 if self.adapt == "self" else self.step, moves)
        if self.adapt == "self":
            _adapt(brood.columns["steps"], *sites, keys[sites.rows], np.empty(len(moves)), moves)
        elif self.adapt == "worse" and brood.inferiority is not None:
            moves *= 0.1 + 0.9 * brood.inferiority[sites.rows]
        shift(children, sites.rows, sites.genes, moves, brood.space.low, brood.space.high)


class Gaussian(_Noise):
    """Adds normal noise with deviation `step` times (high - low). Give `step` a schedule to let it decay.

    With `adapt = "worse"` it runs from a tenth of that, for a child of the best, to all of it, for one of the worst.
    With `"self"` each gene has its own step, which starts at `step`, is inherited, and mutates log-normally (Schwefel).
    """

    kind = "gaussian"
    heavy_tailed = False


class Cauchy(_Noise):
    """Like `gaussian`, with Cauchy noise, which makes long jumps now and then."""

    kind = "cauchy"
    heavy_tailed = True


@kernel
def _draw_noise(keys: Array, heavy_tailed: bool, scale: float, moves: Array) -> None:
    if heavy_tailed:
        for i in range(len(keys)):
            moves[i] = scale * cauchy(draw(keys[i], 0))
    else:
        for i in range(len(keys)):
            moves[i] = scale * normal(draw(keys[i], 0))


@kernel
def _inherit(steps: Array, parents: Array, inherited: Array) -> None:
    for i in range(len(parents)):
        child = inherited[i]
        for k in range(parents.shape[1]):
            own = steps[parents[i, k]]
            for j in range(len(child)):
                child[j] = (child[j] if k else 0.0) + own[j] * (1 / parents.shape[1])


@kernel
def _adapt(
    steps: Array, rows: Array, genes: Array, keys: Array, child_keys: Array, factors: Array, moves: Array
) -> None:
    """One factor for the whole child and one for each gene, at the usual learning rates."""
    size = steps.shape[1]
    common, own = 1 / math.sqrt(2 * size) / math.log(2), 1 / math.sqrt(2 * math.sqrt(size)) / math.log(2)
    for i in range(len(rows)):
        factors[i] = exp2(common * normal(draw(child_keys[i], 0)) + own * normal(draw(keys[i], 1)))
    for i in range(len(rows)):
        step = min(max(steps[rows[i], genes[i]] * factors[i], _LEAST_STEP), 1.0)
        steps[rows[i], genes[i]], moves[i] = step, moves[i] * step
