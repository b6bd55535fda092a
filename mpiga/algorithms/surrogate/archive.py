"""What the members of one search know in common."""

import math

import numpy as np

from mpiga.algorithms.strategy import State
from mpiga.core.arrays import Array
from mpiga.core.population import Population
from mpiga.core.ranking import FAILED, INFEASIBLE, Ranking
from mpiga.spaces import Space

_LARGEST_EXCESS = 1e150  # Divided by its own inverse, it is still finite.

_NEAREST_REUSED = 0.006  # This is a distance from the best point, in ranges.


class Archive:
    """The latest `size` evaluations, and the *leader*, which is the best of all. Its cost is the `record`."""

    def __init__(self, space: Space, ranking: Ranking, size: int, *, has_start: bool) -> None:
        """With `has_start`, the first population has a point that the user has chosen."""
        self.ranking = ranking
        self.is_constrained = ranking.separate_width > 1
        self._space = space
        self._size = size
        self.state: State = {
            "genes": space.blank(0),
            "costs": np.empty(0),
            "values": np.empty((0, ranking.separate_width)),
            "leader": np.zeros_like(space.blank(1)),
            "leader_values": np.zeros((1, ranking.separate_width)),
            "record": FAILED,
            "usual_excess": np.empty(0),
            "told": 0,
            "has_start": has_start,
            "has_reused": False,
        }

    def __len__(self) -> int:
        return len(self.state["costs"])

    @property
    def genes(self) -> Array:
        return np.asarray(self.state["genes"])

    @property
    def costs(self) -> Array:
        return np.asarray(self.state["costs"])

    @property
    def values(self) -> Array:
        """They are kept only with constraints, in the form of `Ranking.separate`."""
        return np.asarray(self.state["values"])

    @property
    def record(self) -> float:
        return float(self.state["record"])

    @property
    def feasible_record(self) -> float:
        return self.record if self.record < INFEASIBLE else math.inf

    @property
    def leader(self) -> Population:
        return Population(genes=self.state["leader"], cost=np.array([self.record]))

    def add(self, told: Population) -> None:
        state = self.state
        state["told"] += len(told.cost)
        if self._size and "is_reused" in told.columns:
            state["has_reused"] = True
            told = told.take(self._at_every_scale(told))
        if self._size:
            state["genes"] = np.concatenate([state["genes"], told.genes])[-self._size :]
            state["costs"] = np.concatenate([state["costs"], told.cost])[-self._size :]
            if self.is_constrained:
                state["values"] = np.concatenate([state["values"], self.ranking.separate(told.values)])[-self._size :]

    def _at_every_scale(self, told: Population) -> Array:
        """Rows for a quadratic in each doubling of the distance from the best point.

        Most points of an earlier run lie so near its optimum that they say nothing about the way to a new one.
        """
        space = self._space
        distances = space.distances(told.genes, told.genes[[told.cost.argmin()]])
        scales = np.floor(np.log2(np.maximum(distances / _NEAREST_REUSED, 0.5))).astype(np.int64)
        most = min((space.size + 1) * (space.size + 2) // 2 + 10, self._size // 4)
        groups = [np.flatnonzero(scales == scale) for scale in range(scales.max() + 1)]
        return np.concatenate([[told.cost.argmin()], *(rows[:: 1 + len(rows) // most] for rows in groups)])

    def note_best(self, told: Population) -> None:
        best = told.cost.argmin()
        if told.cost[best] < self.record:
            self.state.update(leader=told.genes[best : best + 1].copy(), record=float(told.cost[best]))
            if self.is_constrained:
                self.state["leader_values"] = self.ranking.separate(told.values[best : best + 1])

    def successes(self) -> Array:
        """The rows of the evaluations that have not failed, with the best first."""
        rows = np.flatnonzero(self.costs < FAILED)
        if not (self.is_constrained and len(rows)):
            return rows[self.costs[rows].argsort(kind="stable")]
        violations = self.violations(self.values[rows])
        if self.state["has_reused"]:  # An earlier optimum that just misses a new limit is the best start.
            places = self.values[rows, 0].argsort(kind="stable").argsort() / len(rows)
            return np.asarray(rows[(places + violations / 2).argsort(kind="stable")])
        return rows[np.lexsort((self.costs[rows], violations))]

    def violations(self, values: Array) -> Array:
        """Each constraint's excess counts as a share of its usual size, which the first call fixes."""
        if not len(self.state["usual_excess"]):
            self.state["usual_excess"] = np.median(abs(self._excess(self.values[self.costs < FAILED])), axis=0)
        shares = self._excess(values).clip(0) / (self.state["usual_excess"] + 1 / _LARGEST_EXCESS)
        return np.asarray(shares.sum(axis=1))

    def _excess(self, values: Array) -> Array:
        return np.asarray(self.ranking.limits.excess(values[:, 1:]).clip(-_LARGEST_EXCESS, _LARGEST_EXCESS))

    def unknown(self, genes: Array) -> Array:
        """Those of a few genomes that are not in the archive, each once."""
        firsts = np.sort(np.unique(genes, axis=0, return_index=True)[1])
        return genes[[row for row in firsts if not (self.genes == genes[row]).all(axis=1).any()]]

    def random_genes(self, count: int, rng: np.random.Generator) -> Array:
        return np.asarray(self._space.sample(rng.bit_generator.random_raw(count)))

    def random_origin(self, rng: np.random.Generator) -> Array:
        """The more evaluations have lately failed, the likelier it is a point that has succeeded."""
        genes = self.random_genes(1, rng)
        successes = np.flatnonzero(self.costs < FAILED)
        if len(successes) and rng.random() > len(successes) / len(self):
            return np.asarray(self.genes[rng.choice(successes, 1)])
        return genes
