"""The engine of the adaptive algorithms. Each step, one strategy proposes the whole of an island's next population."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from mpiga.algorithms.base import Algorithm
from mpiga.algorithms.search import Search, Workspace
from mpiga.algorithms.variation import Variation
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Batch, Population
from mpiga.core.ranking import FAILED
from mpiga.core.streams import PROPOSAL, PURPOSES, RESTART, keys_for
from mpiga.operators import Scope
from mpiga.spaces import Space


class Strategy(ABC):
    """A series of attempts on one island. Its public attributes, of fixed shapes, are its state, and are saved."""

    def __init__(self, share: Workspace, island: int, size: int) -> None:
        self._space: Any = share.space
        self._seed, self._slots = share.seed, island * share.slots + np.arange(size)
        self.attempts = 0  # that have ended

    def keys(self, step: int) -> Array:
        """One for each candidate of a step."""
        return keys_for(self._seed, PROPOSAL, step, self._slots)

    def derive(self) -> None:  # noqa: B027
        """Work out the private attributes that follow from the state."""

    @abstractmethod
    def begin(self, key: Array, leader: Population) -> None:
        """Start an attempt. The `leader` is the best individual so far."""

    @abstractmethod
    def propose(self, step: int, leader: Population) -> Array:
        """A genome for each slot. This changes no state."""

    @abstractmethod
    def learn(self, step: int, children: Population, leader: Population) -> bool:
        """From the evaluated proposals, and the leader before them. Returns whether the attempt is over."""


class Adaptive(Algorithm):
    """A generation is `population` candidates. The best so far takes the place of the worst of them."""

    spaces: ClassVar[tuple[type[Space], ...]] = (Space,)

    population: Annotated[int, Field(ge=4, lt=2**62)] = 16
    share: Annotated[float, Field(ge=1e-6, le=1e6)] = Field(default=1.0, kw_only=True)  # of a portfolio's steps

    @property
    def parts(self) -> tuple[Adaptive, ...]:
        return (self,)

    @property
    def births(self) -> int:
        return self.population

    def usual_stop(self, space: Space) -> dict[str, int]:
        stall = -(-min(max(2000 * space.genes, 10_000), 200_000) // self.population)
        return {"stall": max(stall, 200), "generations": 20 * max(stall, 500)}

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if not isinstance(scope.space, self.spaces):
            raise InputError(f"{self.kind} does not work on the space {scope.space.kind}; generational suits any")
        if scope.ranking.objectives > 1:
            raise InputError(f"{self.kind} needs one objective; nsga2 takes several")

    def strategy(self, share: Workspace, island: int, size: int) -> Strategy:
        raise NotImplementedError

    def start(self, share: Workspace, lines: Array, variation: Variation) -> Search:
        return _AdaptiveSearch(self, share, lines)


class _Team:
    """The strategies of one island. The first works alone until its first attempt ends; then they take turns."""

    def __init__(self, settings: Adaptive, share: Workspace, island: int) -> None:
        self._strategies = [part.strategy(share, island, settings.population) for part in settings.parts]
        self._names = [f"{number}_{part.kind}" for number, part in enumerate(settings.parts)]
        self._prices, self._seed = [1 / part.share for part in settings.parts], share.seed
        self._island, self._space = np.array([island]), share.space
        self.spent, self.is_running = np.zeros(len(self._prices)), np.zeros(len(self._prices), bool)
        self.turn = self.begun = 0

    def state(self) -> Iterator[tuple[str, object, str]]:
        """For each saved attribute: its name in a checkpoint, its object, and its name there."""
        for prefix, owner in (("_".join(self._names), self), *zip(self._names, self._strategies, strict=True)):
            yield from ((f"{prefix}_{name}", owner, name) for name in vars(owner) if not name.startswith("_"))

    def derive(self) -> None:
        for strategy in self._strategies:
            strategy.derive()

    def propose(self, step: int, leader: Population) -> Array:
        strategy = self._strategies[self.turn]
        if leader.cost[0] == FAILED:  # there is nothing to follow yet
            return self._space.sample(strategy.keys(step))
        return strategy.propose(step, leader)

    def learn(self, step: int, children: Population, leader: Population) -> None:
        turn, strategy = self.turn, self._strategies[self.turn]
        if leader.cost[0] == FAILED:
            self.is_running[turn] = False
            return
        if strategy.learn(step, children, leader):
            strategy.attempts, self.is_running[turn] = strategy.attempts + 1, False
        if self._strategies[0].attempts:
            self.spent[turn] += self._prices[turn]
            self.turn = int(self.spent.argmin())

    def prepare(self, leader: Population) -> None:
        if not self.is_running[self.turn]:
            key = keys_for(self._seed, RESTART + self.turn * PURPOSES, self.begun, self._island)
            self._strategies[self.turn].begin(key, leader)
            self.is_running[self.turn], self.begun = True, self.begun + 1


class _AdaptiveSearch(Search):
    def __init__(self, settings: Adaptive, share: Workspace, lines: Array) -> None:
        super().__init__(share, lines)
        self._size = size = settings.population
        self._teams = [_Team(settings, share, island) for island in self.islands.tolist()]
        for name, owner, attribute in _Team(settings, share, 0).state():
            value = np.asarray(getattr(owner, attribute))
            share.state.setdefault(name, np.zeros((len(share.tile.ys), *value.shape), value.dtype))
        self._slots = [island * share.slots + np.arange(size) for island in self.islands]
        self._rows = [line * share.room + np.arange(size) for line in lines]
        self.flush()

    def _members(self, team: int) -> Population:
        return self.share.population[self.pools.anchors[team] : self.pools.anchors[team] + self._size]

    def _leader(self, team: int) -> Population:
        population, first = self.share.population, self.pools.anchors[team]
        row = first + population.cost[first : first + self._size].argmin()
        return population[row : row + 1]

    def breed(self, step: int) -> Iterator[Batch]:
        for i, team in enumerate(self._teams if self.share.begins_generation(step) else ()):
            yield Batch(self._slots[i], self._rows[i], Population(genes=team.propose(step, self._leader(i))))

    def survive(self, step: int) -> None:
        for i, team in enumerate(self._teams if self.share.begins_generation(step) else ()):
            children, leader = self.share.offspring[self._rows[i][0] : self._rows[i][-1] + 1], self._leader(i)
            team.learn(step, children, leader)
            if leader.cost[0] < children.cost.min():
                children[(worst := children.cost.argmax()) : worst + 1] = leader
            self._members(i)[:] = children
            team.prepare(self._leader(i))

    def restart(self) -> None:
        for i, team in enumerate(self._teams):
            team.is_running[:] = False
            team.prepare(self._leader(i))

    def flush(self) -> None:
        for line, team in zip(self.lines, self._teams, strict=True):
            for name, owner, attribute in team.state():
                self.share.state[name][line] = getattr(owner, attribute)

    def refresh(self) -> None:
        for line, team in zip(self.lines, self._teams, strict=True):
            for name, owner, attribute in team.state():
                value = self.share.state[name][line]
                setattr(owner, attribute, value.copy() if value.ndim else value.item())
            team.derive()
