"""CMA-ES (Hansen, 2016) with negative weights, and the diagonal acceleration of Akimoto and Hansen (2020)."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from mpiga.algorithms.adaptive.base import Restarting
from mpiga.algorithms.adaptive.cma_rates import Rates, rates_for
from mpiga.algorithms.adaptive.embedding import Embedding, axes_of
from mpiga.algorithms.adaptive.matrices import cholesky, divide, product
from mpiga.algorithms.strategy import State
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Population
from mpiga.core.settings import AnyCase
from mpiga.core.streams import normals, uniforms
from mpiga.operators import Scope
from mpiga.spaces import Box

_MOST_CORRELATED = 256  # A full matrix for more genes would take longer to learn than most runs last.
_MOST_DOUBLINGS = 7  # of the sample
_MOST_SAMPLED = 2**21  # numbers


class _Draws(NamedTuple):
    z: Array  # These are standard normal.
    y: Array  # These are the same, correlated.
    choices: Array


class CMAES(Restarting):
    """The evolution strategy that adapts its covariance matrix; only the diagonal, beyond 256 genes.

    `step` is the first deviation, as a share of the range. When it is stuck it starts again: with `growing` restarts,
    at a random point with a sample of twice as many generations; with `local` ones, with a smaller step, at a
    random point or, every third time, at the best.
    """

    kind = "cma_es"
    spaces = (Box,)

    step: Annotated[float, Field(gt=0, le=1)] = 0.2
    restarts: AnyCase[Literal["growing", "local"]] = "growing"

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if isinstance(scope.space, Box) and not len(axes_of(scope.space)):
            raise InputError("cma_es needs a number that can vary; climber needs none")

    def start(self) -> State:
        """A point is mean + sigma * scale * (z @ factor), in units of the range. A sample may take several steps."""
        self._embedding = Embedding(self.space)
        n = self._n = len(self._embedding.axes)
        self._is_correlated = 1 < n <= _MOST_CORRELATED
        affordable = max(_MOST_SAMPLED // (n * self.population), 1).bit_length() - 1
        self._doublings = min(_MOST_DOUBLINGS, affordable) if self.restarts == "growing" else 0
        self._drawn: dict[int, _Draws] = {}
        state = super().start() | self._first_distribution(np.zeros(n), 1.0)
        state["bests"] = np.zeros(10 + 30 * n // self.population)
        # The sample so far is known by the steps in which it was drawn. Asynchronous points come in any order.
        state["costs"] = np.zeros((2**self._doublings, self.population))
        if self._workspace.is_asynchronous:
            return state | {"sample": self.space.blank(0)}
        return state | {"steps": np.zeros(2**self._doublings, np.int64)}

    def begin(self, key: Array, leader: Population) -> None:
        attempts = self.state["attempts"]
        is_local = self.restarts == "local"
        is_near = attempts % 3 == 1 if is_local else attempts == 0
        (mean,) = self._embedding.inward(leader.genes if is_near else self.space.sample(key))
        shrinking = (0.01 if is_near else 0.05) ** (is_local * float(uniforms(~key, 1)[0, 0]))
        self.state.update(self._first_distribution(mean, self.step * shrinking))
        self._drawn.clear()

    def propose(self, leader: Population) -> Array:
        state = self.state
        step = self._workspace.step
        draws = self._draw(step)
        if not self._workspace.is_asynchronous:
            self._drawn[step] = draws
        return self._embedding.outward(state["mean"], state["sigma"] * state["scale"], draws.y, draws.choices)

    def learn(self, children: Population, leader: Population) -> bool:
        state = self.state
        parts = 2 ** min(state["attempts"], self._doublings)
        if not (draws := self._whole_sample(children, parts)):
            return False
        rates = self._rates(parts)
        costs = state["costs"][:parts].ravel()
        order = costs.argsort(kind="stable")
        z = draws.z.take(order, axis=0)
        y = draws.y.take(order, axis=0) if self._is_correlated else z
        self._embedding.favor(state["odds"], draws.choices.take(order, axis=0), rates.parents[0])
        self._move(z, y, rates)
        is_sound = self._adapt(z, y, rates)
        best = float(costs[order[0]])
        median = float(costs[order[len(order) // 2]])
        return self._is_stuck(best, median, float(leader.cost[0]), rates.window) or not is_sound

    def follow(self, migrant: Population) -> None:
        """The mean moves until the migrant is an ordinary draw, and at least as far as for a sample's best."""
        state = self.state
        rates = self._rates(2 ** min(state["attempts"], self._doublings))
        z, y = self._standardized(migrant.genes)
        length = max(math.sqrt((z * z).sum()), rates.usual_length)
        share = max(1 - rates.usual_length / length, rates.parents[0, 0])
        state["mean"] += share * state["sigma"] * state["scale"] * y[0]
        self._embedding.favor(state["odds"], self._embedding.choices_of(migrant.genes), np.ones(1))
        state["filled"] = 0  # The sample so far was drawn about the old mean.
        self._drawn.clear()

    def _rates(self, parts: int) -> Rates:
        return rates_for(self._n, parts * self.population, is_correlated=self._is_correlated)

    def _first_distribution(self, mean: Array, sigma: float) -> State:
        n = self._n
        side = n * self._is_correlated
        return {
            "mean": mean,
            "sigma": sigma,
            "first_sigma": sigma,
            "scale": np.ones(n),
            "covariance": np.eye(side),
            "factor": np.eye(side),
            "path": np.zeros(n),
            "sigma_path": np.zeros(n),
            "odds": self._embedding.even_odds(),
            "filled": 0,  # The sample so far has so many steps.
            "updates": 0,
            "stale": 0,
            "records": np.full(2, np.inf),  # These are the least best cost and the least median cost.
        }

    def _draw(self, step: int) -> _Draws:
        keys = self._keys(step)
        z = normals(keys, self._n)
        y = product(z, self.state["factor"]) if self._is_correlated else z
        return _Draws(z, y, self._embedding.choose(self.state["odds"], ~keys))

    def _whole_sample(self, children: Population, parts: int) -> _Draws | None:
        """Adds a step to the sample, and returns the sample if that completes it."""
        state = self.state
        filled = state["filled"]
        state["costs"][filled] = children.cost
        state["filled"] = (filled + 1) % parts
        if self._workspace.is_asynchronous:
            state["sample"] = np.concatenate([state["sample"][: filled * self.population], children.genes])
            return None if state["filled"] else self._injected(state["sample"])
        state["steps"][filled] = self._workspace.step
        if state["filled"]:
            return None
        # After a resume, the same keys give the same draws again.
        steps = state["steps"][:parts].tolist()
        draws = [self._drawn.pop(step) if step in self._drawn else self._draw(step) for step in steps]
        return _Draws(*map(np.concatenate, zip(*draws, strict=True))) if parts > 1 else draws[0]

    def _injected(self, genes: Array) -> _Draws:
        """Points from earlier distributions count as draws from this one, up to a length (Hansen, 2011)."""
        n = self._n
        z, y = self._standardized(genes)
        longest = math.sqrt(n) + 2 * n / (n + 2)
        shortening = longest / np.maximum(np.sqrt((z * z).sum(axis=1, keepdims=True)), longest)
        return _Draws(z * shortening, y * shortening, self._embedding.choices_of(genes))

    def _standardized(self, genes: Array) -> tuple[Array, Array]:
        """The z and the y that would give these genomes."""
        state = self.state
        y = np.ascontiguousarray(self._embedding.offsets(genes, state["mean"]) / (state["sigma"] * state["scale"]))
        z = y.copy()
        divide(z, state["factor"])
        return z, y

    def _move(self, z: Array, y: Array, rates: Rates) -> None:
        """Updates the mean, sigma and their paths, from the sample with its best first."""
        state = self.state
        state["updates"] += 1
        shift = state["scale"] * product(rates.parents, y)[0]
        state["mean"] += state["sigma"] * shift
        rate = rates.sigma
        sigma_path = state["sigma_path"]
        sigma_path *= 1 - rate
        sigma_path += math.sqrt(rate * (2 - rate) * rates.mass) * product(rates.parents, z)[0]
        length = math.sqrt((sigma_path**2).sum() / (1 - (1 - rate) ** (2 * state["updates"])))
        state["sigma"] *= math.exp(min(rate / rates.damping * (length / rates.usual_length - 1), 1))
        rate = rates.matrix.path
        state["path"] *= 1 - rate
        # A longer path means that sigma is too small, and sigma should then do the growing.
        if length < (1.4 + 2 / (self._n + 1)) * rates.usual_length:
            state["path"] += math.sqrt(rate * (2 - rate) * rates.mass) * shift

    def _adapt(self, z: Array, y: Array, rates: Rates) -> bool:
        """Updates the scales and the covariance. Returns whether the distribution can still be drawn from."""
        state = self.state
        n = self._n
        scale = state["scale"]
        sigma = state["sigma"]
        squares = z * z
        trend = state["path"] / scale
        # Bad points count by their direction alone.
        tempering = np.where(rates.parents > 0, 1, n / np.maximum(squares.sum(axis=1), 1e-100))
        diagonal = rates.diagonal
        growth = diagonal.sample * (product(diagonal.weights * tempering, squares)[0] - diagonal.weights.sum())
        if self._is_correlated:
            matrix = rates.matrix
            covariance = state["covariance"]
            pulls = (matrix.sample * matrix.weights * tempering).T * y
            covariance *= 1 - matrix.one - matrix.sample * matrix.weights.sum()
            covariance += product(pulls.T.copy(), y) + matrix.one * trend * trend[:, None]
            # The more the genes are correlated, the less a quick change of their scales is safe.
            scale *= np.exp(growth / (4 / state["factor"].diagonal().min() - 2))
            if state["updates"] % (1 + n // 32) == 0:
                deviations = np.sqrt(covariance.diagonal())
                scale *= deviations
                covariance /= deviations * deviations[:, None]
                if not cholesky(covariance, state["factor"]):
                    return False
        else:
            scale *= np.exp((growth + diagonal.one * (trend * trend - 1)) / 2)
        least = self._embedding.grains * min(rates.mass / n, 0.2)  # Whole numbers must go on changing.
        state["scale"] = np.minimum(np.maximum(scale, least / sigma), self._embedding.widest / sigma)
        return bool(1e-100 < sigma < 1e100 and sigma * state["scale"].max() > 1e-15)

    def _is_stuck(self, best: float, median: float, record: float, window: int) -> bool:
        state = self.state
        updates = state["updates"]
        least_best, least_median = state["records"]
        state["bests"][updates % window] = best
        state["stale"] = 0 if best < least_best or median < least_median else state["stale"] + 1
        state["records"][:] = min(best, least_best), min(median, least_median)
        recent = state["bests"][np.arange(updates, max(updates - window, 0), -1) % window].tolist()
        is_flat = len(recent) == window and not max(recent) - min(recent) > 1e-13 * abs(best)
        return is_flat or state["stale"] > 3 * window or self._is_hopeless(recent, median, record, window)

    def _is_hopeless(self, recent: list[float], median: float, record: float, window: int) -> bool:
        """Whether it is closing in on a point that is worse than the best so far. Local attempts give up sooner."""
        state = self.state
        is_local = self.restarts == "local"
        count, least_pace = (window // 5, 0.3) if is_local else (window - 1, 0.1)
        if len(recent) <= count or (low := min(recent[:count])) <= record:
            return False
        spread = state["sigma"] * state["scale"].max() / state["first_sigma"]
        is_slow = spread < 0.7 and max(*recent[:count], median) - low < least_pace * (low - record)
        return bool(is_slow or (is_local and (spread < 1e-3 or state["stale"] > window)))
