"""The Markov chain of a finite population (Nix and Vose, 1992)."""

import itertools
import math
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.settings import Count, Natural, validated
from mpiga.selection import Boltzmann, Random, Roulette, Tournament
from mpiga.theory.exact import ExactModel
from mpiga.theory.limits import require_memory
from mpiga.theory.strings import distribution


class MarkovChain:
    """Each generation is `size` independent children, of the distribution that `model` gives the one before.

    `populations` has a row for each state, with its count of each string. Entry (i, j) of `matrix` is the probability
    that population j follows population i.
    """

    @validated
    def __init__(self, model: ExactModel, size: Count) -> None:
        algorithm, strings = model.algorithm, len(model.fitness)
        draws_freely = isinstance(algorithm.selections[0], Roulette | Tournament | Boltzmann | Random)
        if not draws_freely or algorithm.elite or algorithm.gap < 1 or algorithm.distinct:
            raise InputError(
                "the chain needs independent children: roulette, tournament, boltzmann or random selection, with no "
                "elite, gap or distinct mates"
            )
        if any(operator.at(0) is not operator for operator in algorithm.operators()):
            raise InputError("the chain needs rates that stay the same, not schedules")
        states = math.comb(min(size, 10**3) + min(strings, 10**3) - 1, min(size, 10**3))
        states = math.comb(size + strings - 1, size) if states < 10**9 else states
        what = f"the chain of {size:,} strings of {model.length} bits"
        require_memory(3 * 8 * states**2, what + " at least" * (states >= 10**9), "use fewer of either")
        dividers = np.array(list(itertools.combinations(range(size + strings - 1), strings - 1)))[::-1]
        self.populations: Array = np.diff(dividers, prepend=-1, append=size + strings - 1) - 1
        self.matrix = self._sampled(np.array([model.step(counts) for counts in self.populations]))

    @validated
    def after(self, generations: Natural, start: Any = None) -> Array:
        """The probability of each population, if the first is drawn from the shares `start`; by default equal ones."""
        chances: Array = self._sampled(distribution(start, self.populations.shape[1])[None])[0]
        if generations > len(chances):
            return np.asarray(chances @ np.linalg.matrix_power(self.matrix, generations))
        for _ in range(generations):
            chances = chances @ self.matrix
        return chances

    def stationary(self) -> Array:
        """The probability of each population in the long run."""
        if not self.matrix.all(axis=0).any():
            raise InputError("without mutation the long run depends on the start; use after() with many generations")
        balance = self.matrix.T - np.eye(len(self.matrix))
        balance[0] = 1  # one equation follows from the others, and makes way for the sum
        return np.asarray(np.maximum(np.linalg.solve(balance, np.eye(1, len(balance))[0]), 0))

    def _sampled(self, shares: Array) -> Array:
        """For each row of shares, the multinomial probability of each population."""
        counts = self.populations
        log_factorials = np.array([math.lgamma(count + 1) for count in range(counts.max() + 1)])
        logs = np.log(shares, out=np.full_like(shares, -1e6), where=shares > 0) @ counts.T
        logs += log_factorials[-1] - log_factorials[counts].sum(axis=1)
        return np.asarray(np.exp(logs, out=logs))
