"""Mutations that change single genes."""

import numpy as np
from pydantic import NonNegativeFloat

from mpiga.arithmetic import power
from mpiga.arrays import Array
from mpiga.jit import kernel
from mpiga.mutation.base import GeneMutation
from mpiga.mutation.sites import Sites
from mpiga.spaces import Bits, Box, Reals
from mpiga.spaces.boxes import random_gene
from mpiga.streams import uniform


class BitFlip(GeneMutation):
    """Flips the bit."""

    kind = "bit_flip"
    spaces = (Bits,)

    def change(self, space: Bits, children: Array, sites: Sites) -> None:
        _flip(children, sites.rows, sites.genes)


class Reset(GeneMutation):
    """Draws the gene anew, uniformly between its bounds."""

    kind = "reset"
    spaces = (Box,)

    def change(self, space: Box, children: Array, sites: Sites) -> None:
        _reset(children, *sites, space.low, space.high)


class Polynomial(GeneMutation):
    """Polynomial mutation (Deb and Goyal, 1996). A larger `eta` takes smaller steps.

    The step is d (high - low), where d has the density (eta + 1) (1 - |d|)^eta / 2.
    """

    kind = "polynomial"
    spaces = (Reals,)

    eta: NonNegativeFloat = 20.0

    def change(self, space: Reals, children: Array, sites: Sites) -> None:
        _polynomial(children, *sites, space.low, space.high, self.eta, np.empty(len(sites.rows)))


@kernel
def _flip(children: Array, rows: Array, genes: Array) -> None:
    for i in range(len(rows)):
        children[rows[i], genes[i] >> 6] ^= np.uint64(1) << np.uint64(genes[i] & 63)


@kernel
def _reset(children: Array, rows: Array, genes: Array, keys: Array, low: Array, high: Array) -> None:
    for i in range(len(rows)):
        children[rows[i], genes[i]] = random_gene(keys[i], 0, low[genes[i]], high[genes[i]])


@kernel
def _polynomial(
    children: Array, rows: Array, genes: Array, keys: Array, low: Array, high: Array, eta: float, steps: Array
) -> None:
    for i in range(len(rows)):  # apart from the scattered writes, so that it vectorizes
        u = uniform(keys[i], 0)
        length = 1 - power(2 * min(u, 1 - u), 1 / (eta + 1))
        steps[i] = -length if u < 0.5 else length
    for i in range(len(rows)):
        children[rows[i], genes[i]] += steps[i] * (high[genes[i]] - low[genes[i]])
