"""CMA-ES with restarts."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mpiga.algorithms.adaptive import distribution, stagnation
from mpiga.algorithms.adaptive.base import Restarting
from mpiga.algorithms.adaptive.distribution import Distribution, Draws
from mpiga.algorithms.adaptive.embedding import Embedding, axes_of
from mpiga.algorithms.strategy import State
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Population
from mpiga.core.settings import AnyCase
from mpiga.core.streams import uniforms
from mpiga.operators import Scope
from mpiga.spaces import Box

_MOST_DOUBLINGS = 7  # of the sample
_MOST_SAMPLED = 2**21  # numbers


def most_doublings(genes: int, size: int) -> int:
    """Of a sample of this size."""
    return min(max(_MOST_SAMPLED // (genes * size), 1).bit_length() - 1, _MOST_DOUBLINGS)


def place_of_attempt(ended: int, luck: float, *, is_local: bool) -> tuple[bool, float]:
    """Whether the next attempt starts at the best point, and its step as a share of the usual. `luck` is uniform."""
    is_near = ended % 3 == 1 if is_local else ended == 0
    return is_near, (0.01 if is_near else 0.05) ** (is_local * luck)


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
        """A sample may take several steps."""
        self._embedding = Embedding(self.space)
        n = len(self._embedding.axes)
        self._doublings = most_doublings(n, self.population) if self.restarts == "growing" else 0
        self._drawn: dict[int, Draws] = {}
        state = super().start() | self._first_state(np.zeros(n), 1.0)
        state["bests"] = np.zeros(10 + 30 * n // self.population)
        # The sample so far is known by the steps in which it was drawn. Asynchronous points come in any order.
        state["costs"] = np.zeros((2**self._doublings, self.population))
        if self._workspace.is_asynchronous:
            state["sample"] = self.space.blank(0)
        else:
            state["steps"] = np.zeros(2**self._doublings, np.int64)
        self._distribution = Distribution(self._embedding, state)
        return state

    def begin(self, key: Array, leader: Population) -> None:
        luck = float(uniforms(~key, 1)[0, 0])
        is_near, shrinking = place_of_attempt(self.state["attempts"], luck, is_local=self.restarts == "local")
        (mean,) = self._embedding.inward(leader.genes if is_near else self.space.sample(key))
        self.state.update(self._first_state(mean, self.step * shrinking))
        self._drawn.clear()

    def propose(self, leader: Population) -> Array:
        step = self._workspace.step
        draws = self._draw(step)
        if not self._workspace.is_asynchronous:
            self._drawn[step] = draws
        return self._distribution.genes(draws)

    def learn(self, children: Population, leader: Population) -> bool:
        state = self.state
        normal = self._distribution
        parts = self._parts
        if not (draws := self._whole_sample(children, parts)):
            return False
        costs = state["costs"][:parts].ravel()
        order = costs.argsort(kind="stable")
        is_sound = normal.update(draws, order)
        window = normal.rates(len(order)).window
        record = float(leader.cost[0])
        is_local = self.restarts == "local"
        return not is_sound or stagnation.is_stuck(
            state, costs[order], state["updates"], window, record=record, spread=normal.spread, is_local=is_local
        )

    def follow(self, migrant: Population) -> None:
        self._distribution.approach(migrant.genes, self._distribution.rates(self._parts * self.population))
        self.state["filled"] = 0  # The sample so far was drawn about the old mean.
        self._drawn.clear()

    @property
    def _parts(self) -> int:
        """A sample takes so many steps."""
        return int(2 ** min(self.state["attempts"], self._doublings))

    def _first_state(self, mean: Array, sigma: float) -> State:
        """The sample so far has `filled` steps."""
        return distribution.first_state(self._embedding, mean, sigma) | stagnation.first_state() | {"filled": 0}

    def _draw(self, step: int) -> Draws:
        return self._distribution.draw(self._keys(step))

    def _whole_sample(self, children: Population, parts: int) -> Draws | None:
        """Adds a step to the sample, and returns the sample if that completes it."""
        state = self.state
        filled = state["filled"]
        state["costs"][filled] = children.cost
        state["filled"] = (filled + 1) % parts
        if self._workspace.is_asynchronous:
            state["sample"] = np.concatenate([state["sample"][: filled * self.population], children.genes])
            return None if state["filled"] else self._distribution.injected(state["sample"])
        state["steps"][filled] = self._workspace.step
        if state["filled"]:
            return None
        # After a resume, the same keys give the same draws again.
        steps = state["steps"][:parts].tolist()
        draws = [self._drawn.pop(step) if step in self._drawn else self._draw(step) for step in steps]
        return Draws(*map(np.concatenate, zip(*draws, strict=True))) if parts > 1 else draws[0]
