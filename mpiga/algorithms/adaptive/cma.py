"""CMA-ES (Hansen, 2016) with negative weights, and the diagonal acceleration and rates of Akimoto and Hansen (2020)."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from mpiga.algorithms.adaptive.base import Adaptive, Strategy
from mpiga.algorithms.adaptive.embedding import Embedding, axes_of
from mpiga.algorithms.adaptive.matrices import cholesky, product
from mpiga.algorithms.search import Workspace
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Population
from mpiga.core.settings import AnyCase
from mpiga.core.streams import normals, uniforms
from mpiga.operators import Scope
from mpiga.spaces import Box

_MOST_CORRELATED = 256  # genes; a full matrix for more would take longer to learn than most runs last
_MOST_DOUBLINGS, _MOST_SAMPLED = 7, 2**21  # of the sample, and the numbers in it


class CMAES(Adaptive):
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

    def strategy(self, share: Workspace, island: int, size: int) -> Strategy:
        return _CMAStrategy(self, share, island, size)


class _Rates(NamedTuple):
    """For learning a matrix: from the evolution path, from the sample, and of the path itself."""

    one: float
    sample: float
    path: float
    weights: Array  # by rank; those of the worse half are negative

    @classmethod
    def of(cls, entries: float, genes: int, raw: Array) -> _Rates:
        good, bad = np.maximum(raw, 0), np.minimum(raw, 0)
        mass, bad_mass = _mass(good), _mass(bad)
        one = 1 / (2 * (entries / genes + 1) * (genes + 1) ** 0.75 + mass / 2)
        sample = min((mass + 1 / mass - 2 + len(raw) / (2 * len(raw) + 10)) * one, 1 - one)
        against = min(1 + one / sample, 1 + 2 * bad_mass / (mass + 2))
        if entries > genes:  # so that the matrix stays positive definite
            against = min(against, (1 - one - sample) / (genes * sample))
        return cls(one, sample, math.sqrt(mass * one) / 2, good / good.sum() - against * bad / bad.sum())


def _mass(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights * weights).sum())


def _ranked(parts: tuple[Array, ...], order: Array) -> Array:
    return (np.concatenate(parts) if parts[1:] else parts[0]).take(order, axis=0)


class _CMAStrategy(Strategy):
    """A sample is mean + sigma * scale * (z @ factor), in units of the range. It may take several steps."""

    def __init__(self, settings: CMAES, share: Workspace, island: int, size: int) -> None:
        super().__init__(share, island, size)
        self._settings, self._embedding = settings, Embedding(self._space)
        n = self._n = len(self._embedding.axes)
        full, is_growing = n * (1 < n <= _MOST_CORRELATED), settings.restarts == "growing"
        self._doublings = min(_MOST_DOUBLINGS, max(_MOST_SAMPLED // (n * size), 1).bit_length() - 1) * is_growing
        self.mean, self.scale, self.sigma, self.first_sigma = np.zeros(n), np.ones(n), 1.0, 1.0
        self.covariance, self.factor = np.eye(full), np.eye(full)
        self.path, self.sigma_path, self.odds = np.zeros(n), np.zeros(n), self._embedding.even_odds()
        # The sample so far: the steps in which it was drawn, and its costs.
        self.steps, self.costs = np.zeros(2**self._doublings, np.int64), np.zeros((2**self._doublings, size))
        self.filled = self.updates = self.stale = 0
        self.bests, self.records = np.zeros(10 + 30 * n // size), np.zeros(2)  # the least best and median costs
        self._drawn: dict[int, tuple[Array, Array, Array]] = {}
        self.derive()

    def derive(self) -> None:
        n, self._parts = self._n, 2 ** min(self.attempts, self._doublings)
        count = self._parts * len(self._slots)
        raw = math.log((count + 1) / 2) - np.log(np.arange(1, count + 1))
        self._diagonal = _Rates.of(n, n, raw)
        self._rates = _Rates.of(n * (n + 1) / 2, n, raw) if len(self.factor) else self._diagonal
        self._parents = np.maximum(self._rates.weights, 0)[None]
        mass = self._mass = _mass(self._parents)
        self._sigma_rate = (mass + 2) / (n + mass + 5)
        self._damping = 1 + self._sigma_rate + 2 * max(0, math.sqrt((mass - 1) / (n + 1)) - 1)
        self._window, self._usual_length = 10 + 30 * n // count, math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))

    def begin(self, key: Array, leader: Population) -> None:
        is_local = self._settings.restarts == "local"
        is_near = self.attempts % 3 == 1 if is_local else self.attempts == 0
        self.mean = self._embedding.inward(leader.genes if is_near else self._space.sample(key))
        self.sigma = self.first_sigma = self._settings.step * (0.01 if is_near else 0.05) ** (
            is_local * float(uniforms(~key, 1)[0, 0])
        )
        self.scale, self.odds = np.ones(self._n), self._embedding.even_odds()
        self.covariance, self.factor = np.eye(len(self.factor)), np.eye(len(self.factor))
        self.path[:] = self.sigma_path[:] = self.filled = self.updates = self.stale = 0
        self.records[:] = np.inf
        self._drawn.clear()
        self.derive()

    def _draw(self, step: int) -> tuple[Array, Array, Array]:
        """A step's z, the same correlated, and its choices. After a resume they are drawn again."""
        if step not in self._drawn:
            z = normals(keys := self.keys(step), self._n)
            y = product(z, self.factor) if len(self.factor) else z
            self._drawn[step] = z, y, self._embedding.choose(self.odds, ~keys)
        return self._drawn[step]

    def propose(self, step: int, leader: Population) -> Array:
        _, y, choices = self._draw(step)
        return self._embedding.outward(self.mean, self.sigma * self.scale, y, choices)

    def learn(self, step: int, children: Population, leader: Population) -> bool:
        self.steps[self.filled], self.costs[self.filled] = step, children.cost
        self.filled = (self.filled + 1) % self._parts
        if self.filled:
            return False
        costs, draws = self.costs[: self._parts].ravel(), map(self._draw, self.steps[: self._parts].tolist())
        order = costs.argsort(kind="stable")
        z, y, choices = zip(*draws, strict=True)
        ranked = _ranked(z, order)
        self._drawn.clear()
        self._embedding.favor(self.odds, _ranked(choices, order), self._parents[0])
        is_sound = self._update(ranked, _ranked(y, order) if len(self.factor) else ranked)
        return self._is_stuck(float(costs[order[0]]), float(costs[order[len(order) // 2]]), float(leader.cost[0])) or (
            not is_sound
        )

    def _update(self, z: Array, y: Array) -> bool:
        """From the sample, best first. Returns whether the distribution can still be drawn from."""
        n, rates, rate, self.updates = self._n, self._rates, self._sigma_rate, self.updates + 1
        shift = self.scale * product(self._parents, y)[0]
        self.mean += self.sigma * shift
        self.sigma_path *= 1 - rate
        self.sigma_path += math.sqrt(rate * (2 - rate) * self._mass) * product(self._parents, z)[0]
        length = math.sqrt((self.sigma_path**2).sum() / (1 - (1 - rate) ** (2 * self.updates)))
        self.sigma *= math.exp(min(rate / self._damping * (length / self._usual_length - 1), 1))
        self.path *= 1 - rates.path
        if length < (1.4 + 2 / (n + 1)) * self._usual_length:  # else sigma is too small, and should do the growing
            self.path += math.sqrt(rates.path * (2 - rates.path) * self._mass) * shift

        squares, trend = z * z, self.path / self.scale
        # Bad points count by their direction alone.
        tempering = np.where(self._parents > 0, 1, n / squares.sum(axis=1))
        weights, diagonal = self._diagonal.weights, self._diagonal
        growth = diagonal.sample * (product(weights * tempering, squares)[0] - weights.sum())
        if not len(self.factor):
            self.scale *= np.exp((growth + diagonal.one * (trend * trend - 1)) / 2)
        else:
            pulls = (rates.sample * rates.weights * tempering).T * y
            self.covariance *= 1 - rates.one - rates.sample * rates.weights.sum()
            self.covariance += product(pulls.T.copy(), y) + rates.one * trend * trend[:, None]
            # The more the genes are correlated, the less a quick change of their scales is safe.
            self.scale *= np.exp(growth / (4 / self.factor.diagonal().min() - 2))
            if self.updates % (1 + n // 32) == 0:
                deviations = np.sqrt(self.covariance.diagonal())
                self.scale *= deviations
                self.covariance /= deviations * deviations[:, None]
                if not cholesky(self.covariance, self.factor):
                    return False
        least = self._embedding.grains * min(self._mass / n, 0.2)  # whole numbers must go on changing
        self.scale = np.minimum(np.maximum(self.scale, least / self.sigma), self._embedding.widest / self.sigma)
        return bool(1e-100 < self.sigma < 1e100 and self.sigma * self.scale.max() > 1e-15)

    def _is_stuck(self, best: float, median: float, record: float) -> bool:
        self.bests[self.updates % self._window] = best
        self.stale = 0 if best < self.records[0] or median < self.records[1] else self.stale + 1
        self.records[:] = min(best, self.records[0]), min(median, self.records[1])
        recent = self.bests[np.arange(self.updates, max(self.updates - self._window, 0), -1) % self._window].tolist()
        is_flat = len(recent) == self._window and not max(recent) - min(recent) > 1e-13 * abs(best)
        return is_flat or self.stale > 3 * self._window or self._is_hopeless(recent, median, record)

    def _is_hopeless(self, recent: list[float], median: float, record: float) -> bool:
        """Whether it is closing in on a point that is worse than the best so far. Local attempts give up sooner."""
        is_local, spread = self._settings.restarts == "local", self.sigma * self.scale.max() / self.first_sigma
        count, least_pace = (self._window // 5, 0.3) if is_local else (self._window - 1, 0.1)
        if len(recent) <= count or (low := min(recent[:count])) <= record:
            return False
        is_slow = spread < 0.7 and max(*recent[:count], median) - low < least_pace * (low - record)
        return bool(is_slow or (is_local and (spread < 1e-3 or self.stale > self._window)))
