"""Coordinate search, for a strategy that hands out its points in any amount and gets them back in any order."""

import numpy as np

from mpiga.algorithms.adaptive import CoordinateSearch
from mpiga.algorithms.strategy import State
from mpiga.core.population import Population


class LineSearch:
    """It offers nothing more until all points of a step are back."""

    def __init__(self, search: CoordinateSearch) -> None:
        self._search = search
        self._size = search.population
        self.state: State = {"line": search.state, "handed": 0, "back": 0, "costs": np.zeros(self._size)}

    @property
    def room(self) -> int:
        return int(self._size - self.state["handed"])

    @property
    def is_waiting(self) -> bool:
        return bool(self.state["handed"] > self.state["back"])

    def begin(self, leader: Population, rng: np.random.Generator) -> None:
        self._search.begin(rng.bit_generator.random_raw(1), leader)
        self.state.update(handed=0, back=0)

    def propose(self, count: int, leader: Population) -> Population:
        places = self.state["handed"] + np.arange(count)
        self.state["handed"] += count
        return Population(genes=self._search.propose(leader)[places], mark=places)

    def learn(self, results: Population, leader: Population) -> bool:
        """Returns whether the line is finished."""
        state = self.state
        state["costs"][results.mark] = results.cost
        state["back"] += len(results)
        if state["back"] < self._size:
            return False
        state.update(handed=0, back=0)
        is_finished = self._search.learn(Population(cost=state["costs"]), leader)
        state["line"]["attempts"] += is_finished
        return is_finished
