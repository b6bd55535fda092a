"""Crossovers that decide for each gene which parent it comes from."""

from typing import Annotated

import numpy as np
from pydantic import Field

from mpiga.core.arithmetic import ALL_ONES, popcount
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.population import copy_row
from mpiga.core.streams import below, draw, uniform
from mpiga.crossover.base import Crossover, Matings, parent
from mpiga.crossover.words import count_differing, differing, find_differing, mix
from mpiga.operators import Brood
from mpiga.schedules import Rate
from mpiga.spaces import BitString, Box

__all__ = ["HUX", "Majority", "Uniform"]


class Uniform(Crossover):
    """Each gene comes from the second parent with probability `swap`."""

    kind = "uniform"
    spaces = (BitString, Box)

    swap: Rate = 0.5

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        swap_genes = _swap_bits if brood.space.gene_bits == 1 else _swap_words
        swap_genes(matings.genes.view(np.uint64), *matings[1:], self.swap, children.view(np.uint64))


class HUX(Crossover):
    """Half uniform crossover: exactly half of the differing genes, rounded down, come from the second parent."""

    kind = "hux"
    spaces = (BitString, Box)

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        space, words = brood.space, matings.genes.view(np.uint64)
        _swap_half(words, *matings[1:], space.gene_bits, np.empty(space.width, np.int64), children.view(np.uint64))


class Majority(Crossover):
    """One child, with the value that most `parents` have in each gene. A tie goes to the lower value."""

    kind = "majority"
    spaces = (BitString, Box)
    complementary = False

    parents: Annotated[int, Field(ge=2, le=100)] = 3

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        if brood.space.gene_bits == 1:
            _vote_bits(*matings[:2], brood.space.blank(self.parents // 2 + 1), children)
        else:
            _vote(*matings[:2], np.empty((2, brood.space.width), np.int64), children)


@kernel
def _swap_words(words: Array, parents: Array, keys: Array, swap: float, children: Array) -> None:
    for i in range(len(children)):
        first, second = words[parent(words, parents, i, 0)], words[parent(words, parents, i, 1)]
        child, key = children[i], keys[i]
        for j in range(len(child)):
            child[j] = mix(first[j], second[j], ALL_ONES * np.uint64(uniform(key, j) < swap))


@kernel
def _swap_bits(words: Array, parents: Array, keys: Array, swap: float, children: Array) -> None:
    """Builds 64 biased bits at once from fair ones: a draw for each binary digit of `swap`, lowest first."""
    numerator, digits = int(swap * 2**24 + 0.5), 24
    while digits and numerator % 2 == 0:
        numerator, digits = numerator // 2, digits - 1
    for i in range(len(children)):
        first, second = words[parent(words, parents, i, 0)], words[parent(words, parents, i, 1)]
        child, key = children[i], keys[i]
        for j in range(len(child)):
            child[j] = ALL_ONES * np.uint64(numerator >> digits)
        for digit in range(digits):
            for j in range(len(child)):
                fair = draw(key, digit * len(child) + j)
                child[j] = child[j] | fair if numerator >> digit & 1 else child[j] & fair
        for j in range(len(child)):
            child[j] = mix(first[j], second[j], child[j])


@kernel
def _swap_half(words: Array, parents: Array, keys: Array, gene_bits: int, before: Array, children: Array) -> None:
    """Swaps each differing gene on a coin toss, then corrects the count at random: few draws, and by symmetry fair."""
    gene = np.uint64(1) if gene_bits == 1 else ALL_ONES  # times a gene's lowest bit, gives all its bits
    for i in range(len(children)):
        first, second = words[parent(words, parents, i, 0)], words[parent(words, parents, i, 1)]
        mask, key, swapped = children[i], keys[i], 0
        distance = count_differing(first, second, gene_bits, before)
        for j in range(len(mask)):
            mask[j] = differing(first[j], second[j], gene_bits) & draw(key, j)
            swapped += popcount(mask[j])
        attempt, excess = len(mask), swapped - distance // 2
        while excess:
            place = find_differing(first, second, gene_bits, before, below(key, attempt, distance))
            word, shift = np.uint64(place >> 6), np.uint64(place & 63)
            helps = (mask[word] >> shift & np.uint64(1)) == np.uint64(excess > 0)
            mask[word] ^= np.uint64(helps) << shift
            attempt, excess = attempt + 1, excess - helps * (1 if excess > 0 else -1)
        for j in range(len(mask)):
            mask[j] = mix(first[j], second[j], mask[j] * gene)


@kernel
def _vote_bits(words: Array, parents: Array, above: Array, children: Array) -> None:
    """`above[n]` has the bits that more than n of the parents so far have set."""
    for i in range(len(children)):
        for voter in range(parents.shape[1]):
            votes = words[parent(words, parents, i, voter)]
            for n in range(min(voter, len(above) - 1), -1, -1):
                row, lower = above[n], above[n - 1] if n else votes
                kept = ALL_ONES * np.uint64(n < voter)
                for j in range(len(row)):
                    row[j] = row[j] & kept | lower[j] & votes[j]
        copy_row(children, i, above, len(above) - 1)


@kernel
def _vote(genes: Array, parents: Array, scratch: Array, children: Array) -> None:
    most, votes = scratch[0], scratch[1]
    for i in range(len(children)):
        child = children[i]
        for nominee in range(parents.shape[1]):
            values = genes[parent(genes, parents, i, nominee)]
            for j in range(len(child)):
                votes[j] = 0
            for voter in range(nominee + 1, parents.shape[1]):
                others = genes[parents[i, voter]]
                for j in range(len(child)):
                    votes[j] += others[j] == values[j]
            for j in range(len(child)):
                wins = (nominee == 0) | (votes[j] > most[j]) | ((votes[j] == most[j]) & (values[j] < child[j]))
                child[j], most[j] = values[j] if wins else child[j], votes[j] if wins else most[j]
