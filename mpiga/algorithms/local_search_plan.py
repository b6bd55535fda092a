"""Local search, as the breeding side sees it."""

from collections.abc import Sequence

import numpy as np

from mpiga.algorithms.strategy import Strategy
from mpiga.core.arrays import Array
from mpiga.core.population import Batch, Population
from mpiga.core.ranking import Ranking
from mpiga.core.streams import LEARNING, keys_for, uniforms
from mpiga.crossover import HillClimbing
from mpiga.local_search import LocalSearch
from mpiga.spaces import Space

NO_METHOD = -1  # A candidate with this method is just evaluated.


class LocalSearchPlan:
    """It says which candidates learn, and what they keep. It is false if none ever does."""

    def __init__(self, algorithms: Sequence[Strategy], space: Space, ranking: Ranking, seed: int) -> None:
        self.methods, self._seed = [algorithm.learning for algorithm in algorithms], seed
        searches = [m if isinstance(m, LocalSearch) else None for m in self.methods]
        climbs = np.array([isinstance(m, HillClimbing) for m in self.methods])
        # By method, with a last entry for none.
        self._limits = np.array([*(getattr(m, "evaluations", getattr(m, "attempts", 1)) for m in self.methods), 1])
        self._lamarckian = np.array([*(not s or s.lamarckian for s in searches), True])
        self._chance = {
            is_first: np.array([s.probability * (s.on != other) if s else 0.0 for s in searches])
            + climbs * (not is_first)
            for is_first, other in ((True, "children"), (False, "first"))
        }
        self.allowance, self._any = int(self._limits.max()), any(self.methods)
        trace, nothing = np.empty((0, self.allowance * ranking.width)), np.empty(0, np.int64)
        self.outputs = Population(
            values=np.empty((0, ranking.width)), learned=space.blank(0), trace=trace, spent=nothing, finished=nothing
        )
        self.inputs = Population(
            genes=space.blank(0), key=np.empty(0, np.uint64), method=nothing, limit=nothing, generation=nothing
        )
        vars(self.inputs).update(replay=trace, replayed=nothing, slot=nothing)
        if climbs.any():
            vars(self.inputs).update(mates=np.empty((0, 2 * space.width), space.dtype), mate_costs=np.empty((0, 2)))
        self.row_bytes = self._any * trace.shape[1] * 8

    def __bool__(self) -> bool:
        return self._any

    def assign(self, batch: Batch, lines: Array, step: int, generation: int, *, is_first: bool) -> None:
        columns, method = batch.candidates.columns, lines % len(self.methods)
        keys = keys_for(self._seed, LEARNING, step, batch.slots)
        learns = uniforms(keys, 1)[:, 0] < self._chance[is_first][method]
        if "mates" not in columns:  # as in a restart
            learns &= np.array([not isinstance(m, HillClimbing) for m in self.methods])[method]
        method = np.where(learns, method, NO_METHOD)
        columns.update(key=keys, method=method, limit=self._limits[method], generation=np.full(len(keys), generation))
        for name, like in self.inputs.columns.items():
            columns.setdefault(name, np.zeros((len(keys), *like.shape[1:]), like.dtype))

    def inherit(self, candidates: Population) -> None:
        columns = candidates.columns
        candidates.genes = np.where(self._lamarckian[columns["method"], None], columns["learned"], candidates.genes)

    def full_limit(self, method: int) -> int:
        return int(self._limits[method])
