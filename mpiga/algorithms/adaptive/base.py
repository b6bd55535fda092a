"""Strategies that make a series of attempts, and begin the next one when they are stuck."""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from mpiga.algorithms.results import Results
from mpiga.algorithms.strategy import State, Strategy
from mpiga.core.arrays import Array
from mpiga.core.population import Population
from mpiga.core.ranking import FAILED
from mpiga.core.streams import PROPOSAL, PURPOSES, RESTART, keys_for
from mpiga.spaces import Space


class Adaptive(Strategy):
    """A generation is `population` candidates. The best so far takes the place of the worst of them."""

    needs_whole_steps = True

    population: Annotated[int, Field(ge=4, lt=2**62)] = 16
    share: Annotated[float, Field(ge=1e-6, le=1e6)] = Field(default=1.0, kw_only=True)  # of a portfolio's steps

    def usual_stop(self, space: Space) -> dict[str, int]:
        stall = -(-min(max(2000 * space.genes, 10_000), 200_000) // self.population)
        return {"stall": max(stall, 200), "generations": 20 * max(stall, 500)}


class Restarting(Adaptive):
    """The *leader* is the island's best individual so far, which another member of a portfolio may have found."""

    @abstractmethod
    def begin(self, key: Array, leader: Population) -> None:
        """Starts an attempt."""

    @abstractmethod
    def propose(self, leader: Population) -> Array:
        """A genome for each slot."""

    @abstractmethod
    def learn(self, children: Population, leader: Population) -> bool:
        """Learns from the evaluated proposals, given the leader before them. Returns whether the attempt is over."""

    def follow(self, migrant: Population) -> None:
        """Learns from an individual that has come from elsewhere, and is about to become the leader."""

    def start(self) -> State:
        return {"attempts": 0, "begun": 0, "is_running": False}  # The first two count the ended and the begun.

    def ask(self, count: int) -> Population:
        state = self.state
        leader = self._leader()
        if not state["is_running"]:
            self.begin(self._key_of_attempt(), leader)
            state["is_running"] = True
            state["begun"] += 1
        if leader.cost[0] == FAILED:  # There is nothing to follow yet.
            return Population(genes=self.space.sample(self._keys(self._workspace.step)))
        return Population(genes=self.propose(leader))

    def tell(self, results: Results) -> None:
        state = self.state
        if not state["is_running"]:
            return
        individuals = results.individuals
        leader = self._leader()
        if leader.cost[0] == FAILED:
            state["is_running"] = False
        elif not results.are_own:
            best = individuals.cost.argmin()
            if individuals.cost[best] < leader.cost[0]:
                self.follow(individuals[best : best + 1])
        elif self.learn(individuals, leader):
            state["attempts"] += 1
            state["is_running"] = False

    @cached_property
    def _team(self) -> list[State]:
        """The states of all members of its portfolio. A portfolio sets this, and its `_place` among them."""
        return [self.state]

    @cached_property
    def _place(self) -> int:
        return 0

    @cached_property
    def _slots(self) -> Array:
        return np.asarray(self._islands[0] * self._workspace.slots + np.arange(self.population))

    def _keys(self, step: int) -> Array:
        """One for each candidate of a step."""
        return keys_for(self._workspace.seed, PROPOSAL, step, self._slots)

    def _key_of_attempt(self) -> Array:
        begun = sum(state["begun"] for state in self._team)
        return keys_for(self._workspace.seed, RESTART + self._place * PURPOSES, begun, self._islands)

    def _leader(self) -> Population:
        population = self._workspace.population
        first = self._lines.item(0) * self.population
        row = first + int(population.cost[first : first + self.population].argmin())
        return Population(genes=population.genes[row : row + 1], cost=population.cost[row : row + 1])
