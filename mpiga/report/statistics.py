"""Comparing settings, with no assumption about the shape of their results."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from mpiga.core.arrays import Array
from mpiga.study.results import Problem


class Comparison(NamedTuple):
    problem: str
    better: str
    worse: str
    superiority: float  # the chance that a run of the one beats a run of the other
    p: float


def median_interval(values: Array) -> tuple[float, float]:
    """At 95%, from order statistics; NaN for fewer than six values."""
    low, high = stats.quantile_test(values).confidence_interval()
    return float(low), float(high)


def success_interval(successes: int, runs: int) -> tuple[float, float]:
    low, high = stats.binomtest(successes, runs).proportion_ci(method="wilson")
    return float(low), float(high)


def expected_cost(costs: Array, spent: Array) -> float:
    """To reach the target, if failed runs are started again."""
    return float(np.minimum(costs, spent).sum() / successes) if (successes := np.isfinite(costs).sum()) else math.inf


def comparisons(problems: list[Problem]) -> list[Comparison]:
    """Mann-Whitney tests of all pairs of settings on each problem, with Holm's correction over the whole study."""
    found = []
    for problem in (problem for problem in problems if not problem.obstacle):
        budget, settings = problem.budget, [setting for setting, runs in problem.runs.items() if runs]
        # Runs that have reached the target stopped there, so they rank by how soon.
        scores = {
            setting: [
                (0, run.cost_to_target) if run.cost_to_target <= budget else (1, cost)
                for run, cost in zip(problem.runs[setting], problem.sign * problem.values(setting), strict=True)
            ]
            for setting in settings
        }
        rank = {score: place for place, score in enumerate(sorted(set(itertools.chain(*scores.values()))))}
        for pair in itertools.combinations(settings, 2):
            first, second = ([rank[score] for score in scores[setting]] for setting in pair)
            test = stats.mannwhitneyu(first, second)
            share = 1 - test.statistic / (len(first) * len(second))
            better, worse = pair if share >= 0.5 else pair[::-1]
            found.append(
                Comparison(problem.name, better, worse, max(share, 1 - share), np.nan_to_num(test.pvalue, nan=1))
            )
    return [comparison._replace(p=p) for comparison, p in zip(found, holm(np.array([c.p for c in found])), strict=True)]


def holm(p: Array) -> Array:
    order, corrected = p.argsort(), np.empty(len(p))
    corrected[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return corrected
