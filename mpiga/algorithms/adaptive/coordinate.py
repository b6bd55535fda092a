"""Global search along one gene at a time, by STEP (Langerman, Seront and Bersini, 1994)."""

import numpy as np

from mpiga.algorithms.adaptive.base import Restarting
from mpiga.algorithms.strategy import Mode, State
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Population
from mpiga.core.streams import uniforms
from mpiga.operators import Scope
from mpiga.spaces import Box, Continuous

_FIRST_POINTS = 96  # on a line
_MOST_DOUBLINGS = 3
_DEPTH = 1e-4  # of the new best below the old, as a share of the median height


def real_genes(space: Box) -> Array:
    return np.asarray(space.free[space.grains[space.free] == 0])


class CoordinateSearch(Restarting):
    """Searches the whole range of one real gene after another, through the best point.

    It halves the intervals in which the gentlest parabola would reach a new best. That solves problems whose genes
    hardly interact, however many valleys each has.
    """

    kind = "coordinate_search"
    spaces = (Continuous,)

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if isinstance(scope.space, Box) and not len(real_genes(scope.space)):
            raise InputError("coordinate_search needs a real gene that can vary; climber needs none")

    def why_not(self, mode: Mode) -> str | None:
        if mode == "asynchronous":
            return "coordinate_search, which needs all points of a line back before it goes on; use cma_es"
        return super().why_not(mode)

    def start(self) -> State:
        """An attempt is one line. Its points are shares of the gene's range."""
        self._genes = real_genes(self.space)
        self._steps_on_line = max(_FIRST_POINTS // self.population, 3)
        most = 1 + self.population * (self._steps_on_line << _MOST_DOUBLINGS)
        line = {"origin": np.zeros_like(self.space.blank(1)), "points": np.zeros(most), "costs": np.zeros(most)}
        return super().start() | line | {"count": 0, "next": np.zeros(self.population)}

    def begin(self, key: Array, leader: Population) -> None:
        state = self.state
        gene, low, high = self._line()
        inner = self.population - 2
        state.update(origin=leader.genes.copy(), count=1)
        state["points"][0] = (leader.genes[0, gene] - low) / (high - low)
        state["costs"][0] = leader.cost[0]
        state["next"][:] = 0, *(np.arange(inner) + uniforms(key, inner)[0]) / inner, 1

    def propose(self, leader: Population) -> Array:
        gene, low, high = self._line()
        genes: Array = self.state["origin"].repeat(self.population, axis=0)
        genes[:, gene] = np.minimum(low + self.state["next"] * (high - low), high)
        return genes

    def learn(self, children: Population, leader: Population) -> bool:
        state = self.state
        size = self.population
        state["count"] += size
        points = state["points"][: state["count"]]
        costs = state["costs"][: state["count"]]
        points[-size:] = state["next"]
        costs[-size:] = children.cost
        doublings = min(state["attempts"] // len(self._genes), _MOST_DOUBLINGS)
        if state["count"] > size * self._steps_on_line << doublings:
            return True
        order = points.argsort(kind="stable")
        points = points[order]
        heights = np.clip(costs[order], -1e300, 1e300)
        heights -= heights.min()
        roots = np.sqrt(heights + _DEPTH * np.sort(heights)[len(heights) // 2] + 1e-300)
        easiest = (np.diff(points) / -(roots[1:] + roots[:-1])).argsort(kind="stable")[:size]
        state["next"][:] = (points[easiest] + points[easiest + 1]) / 2
        return False

    def follow(self, migrant: Population) -> None:
        """The line is searched again, through the migrant."""
        self.state["is_running"] = False

    def _line(self) -> tuple[int, float, float]:
        gene = self._genes[self.state["attempts"] % len(self._genes)]
        return gene, self.space.low[gene], self.space.high[gene]
