"""Crossovers that add normal noise along and across the directions that the parents span."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import inline, kernel
from mpiga.core.streams import normals
from mpiga.crossover.base import Crossover, Matings, parent
from mpiga.operators import Brood, Scope
from mpiga.schedules import Index
from mpiga.spaces import Continuous

__all__ = ["PCX", "UNDX"]


class _Normal(Crossover):
    spaces = (Continuous,)
    complementary = False

    parents: Annotated[int, Field(ge=3, le=1000)] = 3

    @property
    def siblings(self) -> int:
        return 2


class UNDX(_Normal):
    """Unimodal normal distribution crossover (Ono and Kobayashi, 1997), with m + 2 `parents` for n genes.

    Children lie about the mean of the first m + 1, with deviation 1 / sqrt(m) along m of their offsets from it. Across
    those it is 0.35 D / sqrt(n - m), or 0.35 D / sqrt(n) with three parents; D is the last parent's distance from them.
    """

    kind = "undx"

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if self.parents > max(3, scope.space.genes + 1):
            raise InputError(f"undx on {scope.space.genes} genes takes at most {max(3, scope.space.genes + 1)} parents")

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        size, spanned = children.shape[1], self.parents - 2
        across = 0.35 / math.sqrt(size - spanned if spanned > 1 else size)
        noise = normals(matings.keys, size + spanned)
        _undx(*matings[:2], noise, across, np.empty((spanned + 2, size)), children)


class PCX(_Normal):
    """Parent-centric crossover (Deb, Joshi and Anand, 2002). Children lie about the first of the `parents`.

    With d its offset from their mean, the deviation is `along` times d, and in every direction perpendicular to d,
    `across` times the other parents' mean distance from that line.
    """

    kind = "pcx"

    along: Index = 0.1
    across: Index = 0.1

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        size = children.shape[1]
        _pcx(*matings[:2], normals(matings.keys, size + 1), self.along, self.across, np.empty((3, size)), children)


@inline
def _dot(a: Array, b: Array) -> float:
    """Four sums side by side, since the compiler may not reorder one."""
    w = x = y = z = 0.0
    for j in range(len(a) // 4):
        w, x = w + a[4 * j] * b[4 * j], x + a[4 * j + 1] * b[4 * j + 1]
        y, z = y + a[4 * j + 2] * b[4 * j + 2], z + a[4 * j + 3] * b[4 * j + 3]
    for j in range(len(a) // 4 * 4, len(a)):
        w += a[j] * b[j]
    return (w + x) + (y + z)


@inline
def _add(target: Array, factor: float, vector: Array) -> None:
    for j in range(len(target)):
        target[j] += factor * vector[j]


@inline
def _reject(vector: Array, direction: Array) -> None:
    """Removes the vector's part along a direction, which may be zero."""
    length = _dot(direction, direction)
    if length > 0:
        _add(vector, -_dot(vector, direction) / length, direction)


@inline
def _mean_offset(genes: Array, parents: Array, child: int, count: int, offset: Array) -> None:
    """From the first parent to the mean of the first `count`: exactly zero if they are equal."""
    first = genes[parent(genes, parents, child, 0)]
    for j in range(len(offset)):
        offset[j] = 0.0
    for k in range(1, count):
        other = genes[parent(genes, parents, child, k)]
        for j in range(len(offset)):
            offset[j] += (other[j] - first[j]) * (1 / count)


@kernel
def _undx(genes: Array, parents: Array, noise: Array, across: float, scratch: Array, children: Array) -> None:
    size, spanned = children.shape[1], parents.shape[1] - 2
    center, last = scratch[spanned], scratch[spanned + 1]
    for i in range(len(children)):
        first, child, sideways = genes[parents[i, 0]], children[i], noise[i, :size]
        _mean_offset(genes, parents, i, spanned + 1, center)
        outsider = genes[parent(genes, parents, i, spanned + 1)]
        for j in range(size):
            child[j], last[j] = first[j] + center[j], outsider[j] - first[j] - center[j]
        for k in range(spanned):
            offset, member = scratch[k], genes[parents[i, k]]
            for j in range(size):
                offset[j] = member[j] - first[j] - center[j]
            _add(child, noise[i, size + k] / math.sqrt(spanned), offset)
            before = _dot(offset, offset)
            for earlier in range(k):  # Gram-Schmidt
                _reject(offset, scratch[earlier])
            if _dot(offset, offset) > 1e-24 * before:
                _reject(last, offset)
                _reject(sideways, offset)
            else:  # only rounding is left: this parent adds no direction
                _add(offset, -1.0, offset)
        _add(child, across * math.sqrt(_dot(last, last)), sideways)


@kernel
def _pcx(
    genes: Array, parents: Array, noise: Array, along: float, across: float, scratch: Array, children: Array
) -> None:
    size, arity = children.shape[1], parents.shape[1]
    line, offset = scratch[0], scratch[1]
    for i in range(len(children)):
        first, child, sideways, distance = genes[parents[i, 0]], children[i], noise[i, :size], 0.0
        _mean_offset(genes, parents, i, arity, line)
        for k in range(1, arity):
            other = genes[parents[i, k]]
            for j in range(size):
                offset[j] = other[j] - first[j]
            _reject(offset, line)
            distance += math.sqrt(_dot(offset, offset)) / (arity - 1)
        _reject(sideways, line)
        forward, outward = along * noise[i, size], across * distance
        for j in range(size):
            child[j] = first[j] + (forward * line[j] + outward * sideways[j])
