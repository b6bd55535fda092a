"""Crossovers that cut the genome, and take each segment from the next parent."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from mpiga.core.arithmetic import ones_from
from mpiga.core.arrays import Array, Word
from mpiga.core.jit import inline, kernel
from mpiga.core.streams import below
from mpiga.crossover.base import Crossover, Matings, Parents, parent
from mpiga.crossover.words import count_differing, find_differing, mix
from mpiga.operators import Brood
from mpiga.spaces import BitString, Box

__all__ = ["Diagonal", "MultiParent", "NPoint", "OnePoint", "TwoPoint"]

_BEYOND = 2**62


class _Cuts(Crossover):
    spaces = (BitString, Box)
    first_cut: ClassVar[int] = 1  # 0 lets a cut fall between the last gene and the first

    @property
    def cuts(self) -> int:
        return self.arity - 1

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        space, words, cuts = brood.space, matings.genes.view(np.uint64), np.empty((len(children), self.cuts), np.int64)
        if vars(self).get("reduced"):
            before = np.empty(space.width, np.int64)
            _cut_surrogates(words, matings.parents, matings.keys, self.first_cut, space.gene_bits, before, cuts)
        else:
            _cut(matings.keys, self.first_cut, space.genes, space.gene_bits, cuts)
        _splice(words, matings.parents, cuts, children.view(np.uint64))


class OnePoint(_Cuts):
    """The genes after one cut come from the second parent.

    With `reduced`, cuts fall only between genes in which the parents differ (the reduced surrogate).
    """

    kind = "one_point"

    reduced: bool = False


class TwoPoint(_Cuts):
    """The genes between two distinct cuts on the ring come from the second parent. `reduced` as for `one_point`."""

    kind = "two_point"
    first_cut = 0

    reduced: bool = False

    @property
    def cuts(self) -> int:
        return 2


class NPoint(_Cuts):
    """The parents take turns between `points` distinct cuts. `reduced` as for `one_point`."""

    kind = "n_point"

    points: Annotated[int, Field(ge=1, le=1000)] = 3
    reduced: bool = False

    @property
    def cuts(self) -> int:
        return self.points


class Diagonal(_Cuts):
    """k `parents`, k - 1 cuts and k children: child i takes segment j from parent (i + j) mod k."""

    kind = "diagonal"

    parents: Parents = 3


class MultiParent(_Cuts):
    """k `parents`, k - 1 cuts and one child, which takes a segment from each."""

    kind = "multi_parent"
    complementary = False

    parents: Parents = 3


@inline
def _draw_cuts(key: Word, first: int, size: int, cuts: Array) -> None:
    """Distinct places from `first` up to `size`, in order. Those for which there is no room lie beyond the end."""
    for n in range(len(cuts)):
        cut = first + below(key, n, size - first - n) if n < size - first and size > 1 else _BEYOND
        for j in range(n):  # steps over the earlier cuts, then sinks into its place, with no branch
            cut += cut >= cuts[j]
        for j in range(n):
            cuts[j], cut = min(cuts[j], cut), max(cuts[j], cut)
        cuts[n] = cut


@kernel
def _cut(keys: Array, first: int, size: int, gene_bits: int, cuts: Array) -> None:
    for i in range(len(cuts)):
        _draw_cuts(keys[i], first, size, cuts[i])
    for i in range(len(cuts) if gene_bits > 1 else 0):
        for j in range(cuts.shape[1]):
            cuts[i, j] = min(cuts[i, j], size) * gene_bits


@kernel
def _cut_surrogates(
    words: Array, parents: Array, keys: Array, first_cut: int, gene_bits: int, before: Array, cuts: Array
) -> None:
    for i in range(len(cuts)):
        first, second = words[parent(words, parents, i, 0)], words[parent(words, parents, i, 1)]
        size = count_differing(first, second, gene_bits, before)
        _draw_cuts(keys[i], first_cut, size, cuts[i])
        for j in range(cuts.shape[1]):
            if cuts[i, j] < size:
                cuts[i, j] = find_differing(first, second, gene_bits, before, cuts[i, j])
            else:
                cuts[i, j] = _BEYOND


@kernel
def _splice(words: Array, parents: Array, cuts: Array, children: Array) -> None:
    """Cuts are in bits. Masks over whole rows cost less than the branches that would skip a few words."""
    arity, count, width = parents.shape[1], cuts.shape[1], words.shape[1]
    for i in range(len(children)):
        first, second, child = words[parent(words, parents, i, 0)], words[parent(words, parents, i, 1)], children[i]
        start, stop = cuts[i, 0], cuts[i, 1] if count > 1 else _BEYOND
        for j in range(width):
            child[j] = mix(first[j], second[j], ones_from(start - 64 * j) ^ ones_from(stop - 64 * j))
        for segment in range(2 + (arity == 2), count + 1, 1 + (arity == 2)):
            start, stop = cuts[i, segment - 1], cuts[i, segment] if segment < count else _BEYOND
            low, high = (min(start >> 6, width), min((stop >> 6) + 1, width)) if width > 32 else (0, width)
            source, part = words[parent(words, parents, i, min(segment, arity - 1)), low:high], child[low:high]
            for j in range(len(part)):
                bit = 64 * (low + j)
                part[j] = mix(part[j], source[j], ones_from(start - bit) ^ ones_from(stop - bit))
