"""One attempt of CMA-ES after another, with generations on a model between those on the objective."""

import math

import numpy as np

from mpiga.algorithms.adaptive import distribution, stagnation
from mpiga.algorithms.adaptive.distribution import Distribution
from mpiga.algorithms.adaptive.embedding import Embedding
from mpiga.algorithms.strategy import State
from mpiga.algorithms.surrogate.guide import Guide
from mpiga.algorithms.surrogate.model import Model
from mpiga.core.arrays import Array
from mpiga.core.population import Population
from mpiga.core.ranking import FAILED

LEAST_SAMPLE = 16
_NOISY_WINDOW = 25  # samples
_LARGEST_NOISY_SAMPLE = 512
_NO_COSTS = np.empty(0)


class Search:
    """It never waits for its points. A sample is whichever have come back since the last one, once they are enough."""

    def __init__(self, embedding: Embedding, no_genes: Array, *, is_local: bool, is_noisy: bool) -> None:
        self._embedding = embedding
        self._no_genes = no_genes
        self._n = len(embedding.axes)
        self._is_local = is_local
        self._is_noisy = is_noisy
        self.state: State = distribution.first_state(embedding, np.zeros(self._n), 1.0)
        self._normal = Distribution(embedding, self.state)
        self._guide = Guide(Model(embedding, is_noisy=is_noisy), self._normal, no_genes)
        self.state["guide"] = self._guide.state
        self.begin(np.zeros(self._n), 1.0, LEAST_SAMPLE, 0)

    def begin(self, mean: Array, sigma: float, size: int, fresh: int) -> None:
        """A sample has at least `size` points. So many evaluations are `fresh`, in that no model has used them."""
        self._guide.begin()
        self.state |= distribution.first_state(self._embedding, mean, sigma) | stagnation.first_state()
        self.state |= {
            "size": size,
            "fresh": fresh,
            "out": 0,  # So many of its points are being evaluated.
            "genes": self._no_genes,
            "costs": _NO_COSTS,
            "samples": 0,
            "bests": np.zeros(10 + 30 * self._n // size),
            "medians": _NO_COSTS,
            "is_sound": True,
            "offers_mean": False,
        }

    @property
    def is_model_due(self) -> bool:
        """With many points out, or a large sample, a few new ones would change the model little."""
        state = self.state
        for_sample = 0.9 * state["size"] if state["size"] > LEAST_SAMPLE else 1
        return bool(state["is_sound"] and state["fresh"] >= max(state["out"] / 4, for_sample))

    def advance_on_model(self, genes: Array, costs: Array, rng: np.random.Generator) -> None:
        """`genes` and `costs` are the latest evaluations of all searches."""
        state = self.state
        self._guide.refit(genes, costs, state["fresh"])
        generations, state["is_sound"] = self._guide.advance(state["fresh"], rng)
        state.update(fresh=0, offers_mean=generations > 0)

    def go_without_model(self) -> None:
        self._guide.drop_model()
        self.state["fresh"] = 0

    def propose(self, count: int, rng: np.random.Generator) -> tuple[Population, bool]:
        """Also returns whether the first point is the mean, which is the model's best guess and is no draw."""
        state = self.state
        genes = self._guide.draw(count, rng)
        if has_mean := bool(state["offers_mean"]):
            genes[:1] = self._normal.center()
        state["offers_mean"] = False
        state["out"] += count - has_mean
        return Population(genes=genes, mark=np.full(count, state["updates"])), has_mean

    def learn(self, results: Population, record: float) -> bool:
        """Returns whether the attempt is over. `record` is the best cost of all searches before these results."""
        state = self.state
        state["out"] = max(state["out"] - len(results.cost), 0)
        if results.mark.min() < state["updates"]:
            results = self._still_likely(results)
        self._guide.note(results.genes, results.cost)
        state["fresh"] += len(results.cost)
        state["genes"] = np.concatenate([state["genes"], results.genes])
        state["costs"] = np.concatenate([state["costs"], results.cost])
        if not state["is_sound"]:
            return True
        if len(state["costs"]) < max(state["size"] - 1, state["out"] / 2):  # The mean may have taken one place.
            return False
        self._guide.judge()
        draws = self._normal.injected(state["genes"])
        order = state["costs"].argsort(kind="stable")
        costs = state["costs"][order]
        if costs[0] == FAILED:
            return True
        if costs[-1] == FAILED:  # Of two failures, the one nearer the best point is the better.
            order = np.lexsort((((draws.z - draws.z[order[0]]) ** 2).sum(axis=1), state["costs"]))
        is_sound = self._normal.update(draws, order)
        state.update(genes=self._no_genes, costs=_NO_COSTS, samples=state["samples"] + 1)
        return not is_sound or self._is_stuck(costs, record)

    def _still_likely(self, results: Population) -> Population:
        """The distribution has moved on since they were drawn. Those that it has left far behind would pull it back."""
        z, _ = self._normal.standardized(results.genes)
        return results.take(np.flatnonzero((z * z).sum(axis=1) < self._n + 3 * math.sqrt(2 * self._n)))

    def _is_stuck(self, costs: Array, record: float) -> bool:
        state = self.state
        spread = self._normal.spread
        least = float(costs[0])
        if spread < 1e-3 and not float(costs[len(costs) * 3 // 4]) - least > 1e-13 * abs(least):
            return True
        if self._is_noisy:
            self._adapt_to_noise(costs[len(costs) // 2])
            return bool(state["size"] > _LARGEST_NOISY_SAMPLE)
        window = len(state["bests"])
        is_local = self._is_local
        return stagnation.is_stuck(
            state, costs, state["samples"], window, record=record, spread=spread, is_local=is_local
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
