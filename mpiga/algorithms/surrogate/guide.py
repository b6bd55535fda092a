"""Using a model as far as it has earned trust, which it does only by ranking points that it has not seen."""

import numpy as np

from mpiga.algorithms.adaptive.distribution import Distribution
from mpiga.algorithms.strategy import State
from mpiga.algorithms.surrogate.model import VARIANTS, Model
from mpiga.core.arrays import Array

_FIRST_TRUST = 0.6
_LEAST_TRUST = 0.25  # A model with no more than this rank correlation is not used.
_USUAL_ROUND = 16  # The next two are for a round of so many evaluations, and grow slowly with it.
_GENERATIONS = 7.5  # A perfect model gets so many.
_SAMPLE = 96
_REACH = 1.5  # The generations end where the best draw is this far from the middle of the fit.
_MOST_SCREENED = 5  # So many more points are drawn than are asked for, and the least promising are dropped.
_NO_COSTS = np.empty(0)


class Guide:
    """It moves a distribution by generations that are ranked by the model, and cost no evaluation."""

    def __init__(self, model: Model, normal: Distribution, no_genes: Array) -> None:
        self._model = model
        self._normal = normal
        self._no_genes = no_genes
        self.state: State = {"model": model.state}
        self.begin()

    def begin(self) -> None:
        self._model.clear()
        self.state.update(trust=np.full(VARIANTS, _FIRST_TRUST), credit=0.0, unseen=self._no_genes)
        self.state.update(predictions=np.empty((0, VARIANTS)), costs=_NO_COSTS)

    def trust_fully(self) -> None:
        """The first sample will correct this, if the model is poor."""
        self.state["trust"][:] = 1

    def note(self, genes: Array, costs: Array) -> None:
        """These points were drawn from the present distribution, or one much like it."""
        state = self.state
        if self._model.is_fitted:
            state["unseen"] = np.concatenate([state["unseen"], genes])
            state["costs"] = np.concatenate([state["costs"], costs])

    def judge(self) -> None:
        """Moves each variant's trust toward its rank correlation on the noted points."""
        state = self.state
        if (count := len(state["costs"])) > 3:
            self._predict_unseen()
            rate = min(0.28 * (count / _USUAL_ROUND) ** 0.3, 0.9)
            state["trust"] += rate * (_rank_correlations(state["predictions"], state["costs"]) - state["trust"])
            state.update(predictions=np.empty((0, VARIANTS)), costs=_NO_COSTS)

    def drop_model(self) -> None:
        self._predict_unseen()
        self._model.clear()

    def refit(self, genes: Array, costs: Array, fresh: int) -> None:
        self._predict_unseen()
        self._model.fit(self._normal.state, self._normal.center(), genes, costs, fresh)

    def advance(self, fresh: int, rng: np.random.Generator) -> tuple[int, bool]:
        """Returns how many generations it has taken, and whether the distribution can still be drawn from."""
        state = self.state
        normal = self._normal
        rounds = fresh / _USUAL_ROUND
        state["credit"] += self._earned * _GENERATIONS * min(rounds**0.85, rounds**0.27)
        generations = int(state["credit"]) * self._model.is_fitted
        state["credit"] %= 1
        size = int(_SAMPLE * max(rounds, 1) ** 0.2)
        for taken in range(generations):
            draws = normal.draw(rng.bit_generator.random_raw(size))
            genes = normal.genes(draws)
            order = self._predicted(genes).argsort(kind="stable")
            if self._model.distance(genes[order[:1]]) > _REACH:
                return taken, True
            if not normal.update(draws, order):
                return taken, False
        return generations, True

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Genomes for the objective. It avoids those that the model expects to fail."""
        normal = self._normal
        screened = int(_MOST_SCREENED * self._earned + rng.random()) * self._model.is_fitted
        spare = int(3 * count * self._model.failing_share + rng.random())
        genes = normal.genes(normal.draw(rng.bit_generator.random_raw(count + screened + spare)))
        if len(genes) == count:
            return genes
        predicted = self._predicted(genes)
        hopeful = np.isinf(predicted).argsort(kind="stable")[: count + screened]  # Spares replace expected failures.
        best = hopeful[predicted[hopeful].argsort(kind="stable")[:count]]
        return genes[np.sort(best)]

    @property
    def _earned(self) -> float:
        """How far the most trusted variant may be used, from 0 to 1."""
        return float(max((self.state["trust"].max() - _LEAST_TRUST) / (1 - _LEAST_TRUST), 0) ** 1.7)

    def _predicted(self, genes: Array) -> Array:
        best = self.state["trust"].argmax()
        return np.asarray(self._model.predict(genes, slice(best, best + 1))[0])

    def _predict_unseen(self) -> None:
        """This must come before the model changes."""
        state = self.state
        if len(state["unseen"]):
            state["predictions"] = np.concatenate([state["predictions"], self._model.predict(state["unseen"]).T])
            state["unseen"] = self._no_genes


def _rank_correlations(predictions: Array, costs: Array) -> Array:
    """Spearman's, for each column. Ties count in the order given."""
    predicted = predictions.argsort(axis=0, kind="stable").argsort(axis=0)
    true = costs.argsort(kind="stable").argsort()
    count = len(costs)
    return np.asarray(1 - 6 * ((predicted - true[:, None]) ** 2).sum(axis=0) / (count * (count * count - 1)))
