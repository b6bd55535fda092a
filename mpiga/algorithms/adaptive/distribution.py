"""The normal distribution of CMA-ES (Hansen, 2016), and how a ranked sample changes it.

It has negative weights, and the diagonal acceleration of Akimoto and Hansen (2020).
"""

import math
from typing import NamedTuple

import numpy as np

from mpiga.algorithms.adaptive.cma_rates import Rates, rates_for
from mpiga.algorithms.adaptive.embedding import Embedding
from mpiga.algorithms.adaptive.matrices import cholesky, divide, product
from mpiga.algorithms.strategy import State
from mpiga.core.arrays import Array
from mpiga.core.streams import normals

_MOST_CORRELATED = 256  # A full matrix for more genes would take longer to learn than most runs last.


class Draws(NamedTuple):
    z: Array  # These are standard normal.
    y: Array  # These are the same, correlated.
    choices: Array


def first_state(embedding: Embedding, mean: Array, sigma: float) -> State:
    n = len(embedding.axes)
    side = n * (1 < n <= _MOST_CORRELATED)
    return {
        "mean": mean,
        "sigma": sigma,
        "first_sigma": sigma,
        "scale": np.ones(n),
        "covariance": np.eye(side),
        "factor": np.eye(side),
        "path": np.zeros(n),
        "sigma_path": np.zeros(n),
        "odds": embedding.even_odds(),
        "updates": 0,
    }


class Distribution:
    """A point is mean + sigma * scale * (z @ factor), in units of the range. It keeps all in a strategy's state."""

    def __init__(self, embedding: Embedding, state: State) -> None:
        self.state = state
        self._embedding = embedding
        self._n = len(embedding.axes)
        self._is_correlated = len(state["factor"]) > 0

    @property
    def spread(self) -> float:
        """The largest deviation, as a share of the first."""
        return float(self.state["sigma"] * self.state["scale"].max() / self.state["first_sigma"])

    def rates(self, count: int) -> Rates:
        return rates_for(self._n, count, is_correlated=self._is_correlated)

    def draw(self, keys: Array) -> Draws:
        z = normals(keys, self._n)
        y = product(z, self.state["factor"]) if self._is_correlated else z
        return Draws(z, y, self._embedding.choose(self.state["odds"], ~keys))

    def genes(self, draws: Draws) -> Array:
        state = self.state
        return self._embedding.outward(state["mean"], state["sigma"] * state["scale"], draws.y, draws.choices)

    def center(self) -> Array:
        """The genome at the mean, with the likeliest of each choice."""
        nowhere = np.zeros((1, self._n))
        odds = self.state["odds"]
        return self.genes(Draws(nowhere, nowhere, odds.argmax(axis=1)[None] if len(odds) else np.empty((1, 0))))

    def update(self, draws: Draws, order: Array) -> bool:
        """`order` puts the best draw first. Returns whether the distribution can still be drawn from."""
        rates = self.rates(len(order))
        z = draws.z.take(order, axis=0)
        y = draws.y.take(order, axis=0) if self._is_correlated else z
        self._embedding.favor(self.state["odds"], draws.choices.take(order, axis=0), rates.parents[0])
        self._move(z, y, rates)
        return self._adapt(z, y, rates)

    def approach(self, genome: Array, rates: Rates) -> None:
        """The mean moves until the genome is an ordinary draw, and at least as far as for a sample's best."""
        state = self.state
        z, y = self.standardized(genome)
        length = max(math.sqrt((z * z).sum()), rates.usual_length)
        share = max(1 - rates.usual_length / length, rates.parents[0, 0])
        state["mean"] += share * state["sigma"] * state["scale"] * y[0]
        self._embedding.favor(state["odds"], self._embedding.choices_of(genome), np.ones(1))

    def injected(self, genes: Array) -> Draws:
        """Points from earlier distributions count as draws from this one, up to a length (Hansen, 2011)."""
        n = self._n
        z, y = self.standardized(genes)
        longest = math.sqrt(n) + 2 * n / (n + 2)
        shortening = longest / np.maximum(np.sqrt((z * z).sum(axis=1, keepdims=True)), longest)
        return Draws(z * shortening, y * shortening, self._embedding.choices_of(genes))

    def standardized(self, genes: Array) -> tuple[Array, Array]:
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
