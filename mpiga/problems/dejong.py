"""De Jong's five test functions (1975). Each has his number of genes unless the space says otherwise."""

import math

import numpy as np

from mpiga.core.arithmetic import bits_of
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import kernel
from mpiga.core.streams import draw, uniform
from mpiga.problems.base import Builtin, reals
from mpiga.problems.reals import Rosenbrock, Sphere


class DeJong1(Sphere):
    """The sphere."""

    kind = "dejong1"
    space = Sphere.space | {"size": 3}


class DeJong2(Rosenbrock):
    """Rosenbrock's valley."""

    kind = "dejong2"
    space = Rosenbrock.space | {"size": 2}


class DeJong3(Builtin):
    """Steps: sum(floor(x))"""

    kind = "dejong3"
    space = reals(5.12) | {"size": 5}

    def fill(self, x: Array, values: Array) -> None:
        np.floor(x).sum(axis=1, out=values)


class DeJong4(Builtin):
    """The quartic sum(i x[i]^4), with i from 1, plus standard normal noise that is fixed for each point."""

    kind = "dejong4"
    space = reals(1.28) | {"size": 30}

    def fill(self, x: Array, values: Array) -> None:
        _noisy_quartic(x, values)


class DeJong5(Builtin):
    """Shekel's 25 foxholes in the plane; the deepest, 0.998, is near (-32, -32)."""

    kind = "dejong5"
    space = reals(65.536) | {"size": 2}

    def check(self, size: int) -> None:
        if size != 2:
            raise InputError(f"{self.kind} needs exactly 2 genes, not {size}")

    def fill(self, x: Array, values: Array) -> None:
        _foxholes(x, values)


@kernel
def _noisy_quartic(x: Array, values: Array) -> None:
    for i in range(len(x)):
        total, key = 0.0, np.uint64(0)
        for j in range(x.shape[1]):
            total += (j + 1) * x[i, j] ** 4
            key = draw(key, bits_of(x[i, j]))
        values[i] = total + math.sqrt(-2 * math.log(uniform(key, 0))) * math.cos(2 * math.pi * uniform(key, 1))


@kernel
def _foxholes(x: Array, values: Array) -> None:
    for i in range(len(x)):
        total = 1 / 500
        for hole in range(25):
            across, down = x[i, 0] - 16 * (hole % 5 - 2), x[i, 1] - 16 * (hole // 5 - 2)
            total += 1 / (hole + 1 + across**6 + down**6)
        values[i] = 1 / total
