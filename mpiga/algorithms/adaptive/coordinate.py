"""Global search along one gene at a time, by STEP (Langerman, Seront and Bersini, 1994)."""

import numpy as np

from mpiga.algorithms.adaptive.base import Adaptive, Strategy
from mpiga.algorithms.search import Workspace
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Population
from mpiga.core.streams import uniforms
from mpiga.operators import Scope
from mpiga.spaces import Box, Continuous

_FIRST_POINTS, _MOST_DOUBLINGS = 96, 3  # on a line
_DEPTH = 1e-4  # of the new best below the old, as a share of the median height


def real_genes(space: Box) -> Array:
    return np.asarray(space.free[space.grains[space.free] == 0])


class CoordinateSearch(Adaptive):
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

    def strategy(self, share: Workspace, island: int, size: int) -> Strategy:
        return _LineStrategy(share, island, size)


class _LineStrategy(Strategy):
    """An attempt is one line. Its points are shares of the gene's range."""

    def __init__(self, share: Workspace, island: int, size: int) -> None:
        super().__init__(share, island, size)
        self._genes, self._steps = real_genes(self._space), max(_FIRST_POINTS // size, 3)
        self.origin, self.next = np.zeros_like(share.space.blank(1)), np.zeros(size)
        self.points, self.costs = np.zeros((2, 1 + size * (self._steps << _MOST_DOUBLINGS)))
        self.count = 0

    @property
    def _line(self) -> tuple[int, float, float]:
        gene = self._genes[self.attempts % len(self._genes)]
        return gene, self._space.low[gene], self._space.high[gene]

    def begin(self, key: Array, leader: Population) -> None:
        (gene, low, high), inner = self._line, len(self.next) - 2
        self.origin, self.count = leader.genes.copy(), 1
        self.points[0], self.costs[0] = (leader.genes[0, gene] - low) / (high - low), leader.cost[0]
        self.next[:] = 0, *(np.arange(inner) + uniforms(key, inner)[0]) / inner, 1

    def propose(self, step: int, leader: Population) -> Array:
        (gene, low, high), genes = self._line, self.origin.repeat(len(self.next), axis=0)
        genes[:, gene] = np.minimum(low + self.next * (high - low), high)
        return genes

    def learn(self, step: int, children: Population, leader: Population) -> bool:
        size, self.count = len(self.next), self.count + len(self.next)
        points, costs = self.points[: self.count], self.costs[: self.count]
        points[-size:], costs[-size:] = self.next, children.cost
        if self.count > size * self._steps << min(self.attempts // len(self._genes), _MOST_DOUBLINGS):
            return True
        order = points.argsort(kind="stable")
        points, heights = points[order], np.clip(costs[order], -1e300, 1e300)
        heights -= heights.min()
        roots = np.sqrt(heights + _DEPTH * np.sort(heights)[len(heights) // 2] + 1e-300)
        easiest = (np.diff(points) / -(roots[1:] + roots[:-1])).argsort(kind="stable")[:size]
        self.next[:] = (points[easiest] + points[easiest + 1]) / 2
        return False
