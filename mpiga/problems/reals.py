"""Classic functions of real vectors. The least value of each is 0."""

import math

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import kernel
from mpiga.problems.base import Builtin, reals


class Sphere(Builtin):
    """sum(x^2)"""

    kind = "sphere"
    space = reals(5.12)

    def fill(self, x: Array, values: Array) -> None:
        _sphere(x, values)


class Rosenbrock(Builtin):
    """sum(100 (x[i+1] - x[i]^2)^2 + (1 - x[i])^2), least at x = 1"""

    kind = "rosenbrock"
    space = reals(2.048)

    def check(self, size: int) -> None:
        if size < 2:
            raise InputError(f"{self.kind} needs at least 2 genes")

    def fill(self, x: Array, values: Array) -> None:
        _rosenbrock(x, values)


class Rastrigin(Builtin):
    """sum(10 + x^2 - 10 cos(2 pi x))"""

    kind = "rastrigin"
    space = reals(5.12)

    def fill(self, x: Array, values: Array) -> None:
        _rastrigin(x, values)


class Schwefel(Builtin):
    """sum(418.98... - x sin(sqrt|x|)), least at x = 420.97"""

    kind = "schwefel"
    space = reals(500)

    def fill(self, x: Array, values: Array) -> None:
        _schwefel(x, values)


class Ackley(Builtin):
    """20 + e - 20 exp(-0.2 sqrt(mean(x^2))) - exp(mean(cos(2 pi x)))"""

    kind = "ackley"
    space = reals(32.768)

    def fill(self, x: Array, values: Array) -> None:
        _ackley(x, values)


class Griewank(Builtin):
    """1 + sum(x^2) / 4000 - prod(cos(x[i] / sqrt(i))), with i from 1"""

    kind = "griewank"
    space = reals(600)

    def fill(self, x: Array, values: Array) -> None:
        _griewank(x, values)


@kernel
def _sphere(x: Array, values: Array) -> None:
    for i in range(len(x)):
        total = 0.0
        for gene in x[i]:
            total += gene * gene
        values[i] = total


@kernel
def _rosenbrock(x: Array, values: Array) -> None:
    for i in range(len(x)):
        total, point = 0.0, x[i]
        for j in range(len(point) - 1):
            total += 100 * (point[j + 1] - point[j] ** 2) ** 2 + (1 - point[j]) ** 2
        values[i] = total


@kernel
def _rastrigin(x: Array, values: Array) -> None:
    for i in range(len(x)):
        total = 0.0
        for gene in x[i]:
            total += gene * gene + 10 * (1 - math.cos(2 * math.pi * gene))
        values[i] = total


@kernel
def _schwefel(x: Array, values: Array) -> None:
    for i in range(len(x)):
        total = 0.0
        for gene in x[i]:
            total += 418.9828872724338 - gene * math.sin(math.sqrt(abs(gene)))
        values[i] = total


@kernel
def _ackley(x: Array, values: Array) -> None:
    size = x.shape[1]
    for i in range(len(x)):
        squares = cosines = 0.0
        for gene in x[i]:
            squares += gene * gene
            cosines += math.cos(2 * math.pi * gene)
        values[i] = 20 * (1 - math.exp(-0.2 * math.sqrt(squares / size))) + (math.e - math.exp(cosines / size))


@kernel
def _griewank(x: Array, values: Array) -> None:
    for i in range(len(x)):
        squares, product = 0.0, 1.0
        for j in range(x.shape[1]):
            squares += x[i, j] ** 2
            product *= math.cos(x[i, j] / math.sqrt(j + 1))
        values[i] = squares / 4000 + (1 - product)
