"""One attempt of CMA-ES after another, with generations on a model between those on the objective."""

import math
from typing import NamedTuple

import numpy as np

from mpiga.algorithms.adaptive import distribution, stagnation
from mpiga.algorithms.adaptive.cma import most_doublings, place_of_attempt
from mpiga.algorithms.adaptive.distribution import Distribution
from mpiga.algorithms.adaptive.embedding import Embedding
from mpiga.algorithms.surrogate.allowance import Allowance
from mpiga.algorithms.surrogate.archive import Archive
from mpiga.algorithms.surrogate.guide import Guide
from mpiga.algorithms.surrogate.lagrangian import Lagrangian
from mpiga.algorithms.surrogate.member import Member
from mpiga.algorithms.surrogate.model import Model
from mpiga.core.arrays import Array
from mpiga.core.population import Population
from mpiga.core.ranking import FAILED

LEAST_SAMPLE = 16
_NOISY_WINDOW = 25  # samples
_LARGEST_NOISY_SAMPLE = 512
_STEP_AFTER_REUSE = 0.3  # of the usual first step, since the new optimum is likely near the old one
_NO_COSTS = np.empty(0)
_MEAN = -1  # The mean has this mark. A draw has the count of updates before it.


def useful_count(n: int) -> int:
    """A round gives one search no more points than it needs to fit a quadratic well."""
    return int(np.clip(0.8 * (n + 1) * (n + 2), 2 * LEAST_SAMPLE, 1000))


class Restarts(NamedTuple):
    """How a search begins its attempts. The first search has growing samples, and the others are local."""

    place: int  # among the searches
    step: float
    doublings: int  # of the first sample, if the samples grow


class Search(Member):
    """It never waits for its points. A sample is whichever have come back since the last one, once they are enough."""

    def __init__(
        self, archive: Archive, embedding: Embedding, allowance: Allowance, restarts: Restarts, *, is_noisy: bool
    ) -> None:
        super().__init__(archive)
        self._embedding = embedding
        self._allowance = allowance
        self._restarts = restarts
        self._no_genes = archive.genes[:0]
        self._n = len(embedding.axes)
        self._useful = useful_count(self._n)
        self._is_local = restarts.place > 0
        self._is_noisy = is_noisy
        self.state |= distribution.first_state(embedding, np.zeros(self._n), 1.0)
        self._normal = Distribution(embedding, self.state)
        self._guide = Guide(Model(embedding, is_noisy=is_noisy), self._normal, self._no_genes)
        self._lagrangian = Lagrangian(archive.ranking.limits, self._n)
        self.state |= {"guide": self._guide.state, "lagrangian": self._lagrangian.state}
        self._start_at(np.zeros(self._n), 1.0, LEAST_SAMPLE, 0)

    @property
    def room(self) -> int:
        return int(max(self._useful, self.state["size"]) - self.state["out"])

    def begin(self, rng: np.random.Generator) -> None:
        archive = self._archive
        is_near, shrinking = place_of_attempt(self.state["ended"], rng.random(), is_local=self._is_local)
        is_near &= self._restarts.place <= 1  # One local search at the leader is enough.
        is_first = is_near and not self._is_local
        origins = archive.leader.genes if is_near else archive.random_origin(rng)
        if is_first and not archive.state["has_start"] and len(rows := archive.successes()):
            best_quarter = rows[: max(len(rows) // 4, 1)]
            origins = archive.genes[best_quarter]
        mean = self._embedding.inward(origins).mean(axis=0)
        fresh = len(archive) if is_first else 0
        is_informed = is_first and archive.state["has_reused"]
        step = self._restarts.step * (_STEP_AFTER_REUSE if is_informed else shrinking)
        self._start_at(mean, step, self._first_size(), fresh)
        if is_informed:
            self._guide.trust_fully()

    def propose(self, count: int, rng: np.random.Generator, fit_weight: float) -> Population:
        """The first point may be the mean, which is the model's best guess and is no draw."""
        state = self.state
        has_mean = self._is_model_due and self._advance_on_model(rng, fit_weight)
        genes = self._guide.draw(count, rng)
        marks = np.full(count, state["updates"])
        if has_mean:
            genes[:1] = self._normal.center()
            marks[0] = _MEAN
        state["out"] += count - has_mean
        return Population(genes=genes, mark=marks)

    def learn(self, results: Population) -> bool:
        state = self.state
        if (oldest := results.mark.min()) == _MEAN:
            results = results.take(np.flatnonzero(results.mark != _MEAN))
            if not len(results):
                return False
            oldest = results.mark.min()
        state["out"] = max(state["out"] - len(results.cost), 0)
        if oldest < state["updates"]:
            results = self._still_likely(results)
        if is_over := self._add_to_sample(results):
            state["out"] = 0
        return is_over

    def forget_proposals(self) -> None:
        self.state["out"] = 0

    def _first_size(self) -> int:
        """Of a new attempt's sample. Under noise, one above the largest would end the attempt at once."""
        if self._is_local:
            return LEAST_SAMPLE
        doublings = min(self.state["ended"] + self._restarts.doublings, most_doublings(self._n, LEAST_SAMPLE))
        size: int = LEAST_SAMPLE << doublings
        return min(size, _LARGEST_NOISY_SAMPLE) if self._is_noisy else size

    def _start_at(self, mean: Array, sigma: float, size: int, fresh: int) -> None:
        """A sample has at least `size` points. So many evaluations are `fresh`, in that no model has used them."""
        self._guide.begin()
        self._lagrangian.clear()
        self.state |= distribution.first_state(self._embedding, mean, sigma) | stagnation.first_state()
        self.state |= {
            "size": size,
            "fresh": fresh,
            "out": 0,  # So many of its points are being evaluated.
            "samples": 0,
            "bests": np.zeros(10 + 30 * self._n // size),
            "medians": _NO_COSTS,
            "is_sound": True,
        }
        self._clear_sample()

    def _clear_sample(self) -> None:
        self.state.update(genes=self._no_genes, costs=_NO_COSTS, values=self._archive.values[:0])

    @property
    def _is_model_due(self) -> bool:
        """With many points out, or a large sample, a few new ones would change the model little."""
        state = self.state
        for_sample = 0.9 * state["size"] if state["size"] > LEAST_SAMPLE else 1
        has_points = len(self._archive) > self._n + 2 and state["fresh"] >= max(state["out"] / 4, for_sample)
        has_costs = not self._archive.is_constrained or self._lagrangian.is_set
        return bool(state["is_sound"] and has_points and has_costs)

    def _advance_on_model(self, rng: np.random.Generator, fit_weight: float) -> bool:
        """Returns whether the distribution has moved. A fit for a few fresh points counts for less."""
        state = self.state
        archive = self._archive
        fresh = state["fresh"]
        state["fresh"] = 0
        if not self._allowance.is_open:
            self._guide.drop_model()
            return False
        self._allowance.spend(fit_weight * min(fresh / LEAST_SAMPLE, 1) ** 0.5)
        costs = self._lagrangian.costs(archive.values) if archive.is_constrained else archive.costs
        self._guide.refit(archive.genes, costs, fresh)
        generations, state["is_sound"] = self._guide.advance(fresh, rng)
        return generations > 0

    def _add_to_sample(self, results: Population) -> bool:
        """A complete sample moves the distribution. Returns whether the attempt is over."""
        state = self.state
        costs = results.cost
        if self._archive.is_constrained:
            values = self._archive.ranking.separate(results.values)
            costs = self._lagrangian.costs(values)
            state["values"] = np.concatenate([state["values"], values])
        self._guide.note(results.genes, costs)
        state["fresh"] += len(costs)
        state["genes"] = np.concatenate([state["genes"], results.genes])
        state["costs"] = np.concatenate([state["costs"], costs])
        if not state["is_sound"]:
            return True
        if len(state["costs"]) < max(state["size"] - 1, state["out"] / 2):  # The mean may have taken one place.
            return False
        self._guide.judge()
        if self._archive.is_constrained:
            self._lagrangian.adapt(state["values"])
            state["costs"] = self._lagrangian.costs(state["values"])
        draws = self._normal.injected(state["genes"])
        order = state["costs"].argsort(kind="stable")
        costs = state["costs"][order]
        if costs[0] == FAILED:
            return True
        if costs[-1] == FAILED:  # Of two failures, the one nearer the best point is the better.
            order = np.lexsort((((draws.z - draws.z[order[0]]) ** 2).sum(axis=1), state["costs"]))
        is_sound = self._normal.update(draws, order)
        self._clear_sample()
        state["samples"] += 1
        return not is_sound or self._is_stuck(costs, self._archive.feasible_record)

    def _still_likely(self, results: Population) -> Population:
        """The distribution has moved on since they were drawn. Those that it has left far behind would pull it back."""
        z, _ = self._normal.standardized(results.genes)
        longest = self._n + 3 * math.sqrt(2 * self._n)  # A draw's squared length is rarely three deviations too long.
        return results.take(np.flatnonzero((z * z).sum(axis=1) < longest))

    def _is_stuck(self, costs: Array, record: float) -> bool:
        state = self.state
        spread = self._normal.spread
        least = float(costs[0])
        is_flat = not float(costs[len(costs) * 3 // 4]) - least > 1e-13 * abs(least)
        if is_flat and spread < 1e-3:
            return True
        if self._is_noisy:
            self._adapt_to_noise(costs[len(costs) // 2])
            return bool(state["size"] > _LARGEST_NOISY_SAMPLE)
        window = len(state["bests"])
        return stagnation.is_stuck(
            state, costs, state["samples"], window, record=record, spread=spread, is_local=self._is_local
        )

    def _adapt_to_noise(self, median: float) -> None:
        """A larger sample averages more noise away. It doubles when progress ends, and shrinks while that is clear."""
        state = self.state
        medians = state["medians"] = np.append(state["medians"], median)
        if len(medians) < 2 * _NOISY_WINDOW:
            return
        earlier, later = medians.reshape(2, -1)
        better_share = (later[:, None] < earlier).mean()
        state["medians"] = later.copy()
        if better_share < 0.5:
            state.update(size=2 * state["size"], medians=_NO_COSTS)
        elif better_share > 0.98:
            state["size"] = max(state["size"] * 3 // 4, LEAST_SAMPLE)
