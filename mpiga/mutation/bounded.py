"""Mutations whose steps have a limit."""

import numpy as np
from pydantic import PositiveFloat

from mpiga.core.arithmetic import power
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.settings import Count
from mpiga.core.streams import draw, uniform
from mpiga.mutation.base import GeneMutation
from mpiga.mutation.sites import Sites, shift
from mpiga.operators import Brood
from mpiga.schedules import Index, Step
from mpiga.spaces import Box, Continuous
from mpiga.spaces.boxes import random_gene

__all__ = ["Creep", "NonUniform", "Polynomial", "Reset", "Uniform"]


class Reset(GeneMutation):
    """Draws the gene anew, uniformly between its bounds."""

    kind = "reset"
    spaces = (Box,)

    def change(self, brood: Brood, children: Array, keys: Array, sites: Sites) -> None:
        _reset(children, *sites, brood.space.low, brood.space.high)


class Creep(GeneMutation):
    """Adds or subtracts up to `step`, in the gene's own units: uniformly, and at least 1 for whole numbers."""

    kind = "creep"
    spaces = (Box,)

    step: Step = 1.0

    def change(self, brood: Brood, children: Array, keys: Array, sites: Sites) -> None:
        whole = children.dtype.kind == "i"
        _creep(children, *sites, float(min(max(round(self.step), 1), 2**54)) if whole else self.step, whole)


class Uniform(GeneMutation):
    """Moves the gene toward either bound, by a uniform share of the way there."""

    kind = "uniform"
    spaces = (Continuous,)

    def reach(self, generation: int) -> float:
        return 1.0

    def change(self, brood: Brood, children: Array, keys: Array, sites: Sites) -> None:
        space, shares = brood.space, np.empty(len(sites.rows))
        _toward_bound(children, *sites, space.low, space.high, self.reach(brood.generation), shares)


class NonUniform(Uniform):
    """Like `uniform`, but the share is 1 - r^((1 - t / `horizon`)^`b`), which shrinks to 0 (Michalewicz, 1992)."""

    kind = "non_uniform"

    horizon: Count = 1000
    b: PositiveFloat = 5.0

    def reach(self, generation: int) -> float:
        return float(max(1 - generation / self.horizon, 0.0) ** self.b)


class Polynomial(GeneMutation):
    """Polynomial mutation (Deb and Goyal, 1996). A larger `eta` takes smaller steps.

    The step is d (high - low), where d has the density (eta + 1) (1 - |d|)^eta / 2.
    """

    kind = "polynomial"
    spaces = (Continuous,)

    eta: Index = 20.0

    def change(self, brood: Brood, children: Array, keys: Array, sites: Sites) -> None:
        steps = np.empty(len(sites.rows))
        _polynomial(sites.keys, self.eta, steps)
        shift(children, sites.rows, sites.genes, steps, brood.space.low, brood.space.high)


@kernel
def _reset(children: Array, rows: Array, genes: Array, keys: Array, low: Array, high: Array) -> None:
    for i in range(len(rows)):
        children[rows[i], genes[i]] = random_gene(keys[i], 0, low[genes[i]], high[genes[i]])


@kernel
def _creep(children: Array, rows: Array, genes: Array, keys: Array, step: float, whole: bool) -> None:
    for i in range(len(rows)):
        move = (2 * uniform(keys[i], 0) - 1) * step
        children[rows[i], genes[i]] += np.copysign(np.ceil(abs(move)), move) if whole else move


@kernel
def _toward_bound(
    children: Array, rows: Array, genes: Array, keys: Array, low: Array, high: Array, reach: float, shares: Array
) -> None:
    for i in range(len(rows)):  # apart from the scattered writes, so that it vectorizes
        shares[i] = 1 - power(uniform(keys[i], 0), reach)
    for i in range(len(rows)):
        gene, up = genes[i], float(np.int64(draw(keys[i], 1)) & 1)
        bound = up * high[gene] + (1 - up) * low[gene]
        children[rows[i], gene] += shares[i] * (bound - children[rows[i], gene])


@kernel
def _polynomial(keys: Array, eta: float, steps: Array) -> None:
    for i in range(len(keys)):
        u = uniform(keys[i], 0)
        length = 1 - power(2 * min(u, 1 - u), 1 / (eta + 1))
        steps[i] = -length if u < 0.5 else length
