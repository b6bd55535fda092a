"""One of the searches that share the rounds."""

from abc import ABC, abstractmethod

import numpy as np

from mpiga.algorithms.strategy import State
from mpiga.algorithms.surrogate.archive import Archive
from mpiga.core.arrays import Array
from mpiga.core.population import Population
from mpiga.core.ranking import FAILED


class Member(ABC):
    """It makes one attempt after another. It hands out its points in any amount, and gets them back in any order."""

    share = 1.0  # of the evaluations, once the members take turns

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        # `attempt` is the number of the present one among those of all members, or 0.
        # It has `ended` so many attempts, and `spent` is its evaluations in turns, divided by its share.
        # It has `waited` for so many rounds without room, since it last proposed a point.
        self.state: State = {"attempt": 0, "ended": 0, "spent": 0.0, "waited": 0.0}

    @property
    @abstractmethod
    def room(self) -> int:
        """How many more points it can make good use of now."""

    @abstractmethod
    def begin(self, rng: np.random.Generator) -> None:
        """Starts an attempt."""

    @abstractmethod
    def propose(self, count: int, rng: np.random.Generator, fit_weight: float) -> Population:
        """Genomes, each with a `mark` for its own use. A fit of a model counts as `fit_weight` fits."""

    @abstractmethod
    def learn(self, results: Population) -> bool:
        """Returns whether the attempt is over. The archive has these results, but its leader is the one before them."""

    @abstractmethod
    def forget_proposals(self) -> None:
        """Those that are out will not come back."""

    def stop_waiting(self) -> bool:
        """It goes on without the points that are out. Returns whether the attempt is over."""
        self.forget_proposals()
        return False

    def end_attempt(self) -> None:
        self.state.update(attempt=0, ended=self.state["ended"] + 1)


class Staged(Member):
    """It plans a *stage* of points at a time, and offers nothing more until enough of those are back."""

    def __init__(self, archive: Archive, size: int) -> None:
        super().__init__(archive)
        self._size = size
        self.state["stages"] = 0  # The marks number the points of all stages in turn.
        self._drop_stage()

    @abstractmethod
    def _plan(self, rng: np.random.Generator) -> Array:
        """The genomes of the next stage."""

    @abstractmethod
    def _conclude(self, genes: Array, costs: Array, values: Array) -> bool:
        """Returns whether the attempt is over. A point that is not back counts as a failure."""

    def _is_enough(self, is_back: Array) -> bool:
        return bool(is_back.all())

    @property
    def room(self) -> int:
        return int(self._size - self.state["handed"])

    def propose(self, count: int, rng: np.random.Generator, fit_weight: float) -> Population:
        state = self.state
        if not state["handed"]:
            state["stage"] = self._plan(rng)
        places = state["handed"] + np.arange(count)
        state["handed"] += count
        return Population(genes=state["stage"][places], mark=state["stages"] * self._size + places)

    def learn(self, results: Population) -> bool:
        state = self.state
        places = results.mark - state["stages"] * self._size
        if places.min() < 0:  # They are late, and serve only the archive.
            results = results.take(np.flatnonzero(places >= 0))
            places = places[places >= 0]
        if not len(places):
            return False
        state["stage"][places] = results.genes  # A repair may have moved them.
        state["costs"][places] = results.cost
        state["values"][places] = self._archive.ranking.separate(results.values)
        state["is_back"][places] = True
        return self._is_enough(state["is_back"]) and self.stop_waiting()

    def stop_waiting(self) -> bool:
        state = self.state
        if state["handed"] < self._size:
            return False
        is_over = self._conclude(state["stage"], state["costs"], state["values"])
        self._drop_stage()
        return is_over

    def forget_proposals(self) -> None:
        """A resume with another `population` may also have restored a stage of another size."""
        is_back = self.state["is_back"]
        if self.state["handed"] > is_back.sum() or len(is_back) != self._size:
            self._drop_stage()

    def _drop_stage(self) -> None:
        size = self._size
        self.state |= {
            "stages": self.state["stages"] + 1,
            "stage": self._archive.genes[:0],
            "handed": 0,
            "costs": np.full(size, FAILED),
            "values": np.full((size, self._archive.values.shape[1]), np.nan),
            "is_back": np.zeros(size, bool),
        }
