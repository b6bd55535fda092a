"""The model-assisted search, which shares each round among several members."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mpiga.algorithms.adaptive import Adaptive, CoordinateSearch
from mpiga.algorithms.adaptive.cma import most_doublings, place_of_attempt
from mpiga.algorithms.adaptive.coordinate import real_genes
from mpiga.algorithms.adaptive.embedding import Embedding, axes_of
from mpiga.algorithms.results import Results
from mpiga.algorithms.strategy import State
from mpiga.algorithms.surrogate.lines import LineSearch
from mpiga.algorithms.surrogate.search import LEAST_SAMPLE, Search
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Population
from mpiga.core.ranking import FAILED
from mpiga.operators import Column, Scope
from mpiga.spaces import Box, Space

# The members are a search with growing samples, a local one, three more local ones for wide rounds, and a line search.
_GROWING = 0
_LOCAL = 1
_LINES = 5
_SHARES = np.array([1, 1, 1, 1, 1, 0.3])
_MOST_MODELLED = 100  # genes
_ARCHIVED = 2000  # The model is fitted to some of so many evaluations, or of the last two rounds.
_FIRST_FITS = 180
_FITS_PER_DOUBLING = 30  # of the rounds


class Surrogate(Adaptive):
    """CMA-ES that fits a model to its evaluations, and takes generations on that as far as it has proved right.

    `population` is how many candidates it offers at once. Those that the search of the best region cannot use go to
    searches of other regions. `effort` scales how often a model is fitted, and 0 switches the model off. `step` is the
    first deviation, as a share of the range. `noisy` is taken from the problem.
    """

    kind = "surrogate"
    spaces = (Box,)
    needs_whole_steps = False

    population: Annotated[int, Field(ge=1, lt=2**62)] = 16
    effort: Annotated[float, Field(ge=0, le=1e6)] = 1.0
    step: Annotated[float, Field(gt=0, le=0.25)] = 0.13
    noisy: bool | None = None

    def defaults(self, scope: Scope) -> dict[str, Any]:
        return {"noisy": scope.is_noisy}

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if isinstance(scope.space, Box) and not len(axes_of(scope.space)):
            raise InputError("surrogate needs a number that can vary; climber needs none")

    def columns(self, space: Space) -> dict[str, Column]:
        """A candidate carries the number of the attempt that has proposed it, or 0, and a mark for that attempt."""
        return super().columns(space) | {"attempt": _zeros, "mark": _zeros}

    def start(self) -> State:
        space = self.space
        workspace = self._workspace
        # A wider distribution would be mirrored at the bounds so often that no model could follow it.
        self._embedding = Embedding(space, widest=0.25)
        n = self._n = len(self._embedding.axes)
        self._is_modelled = self.effort > 0 and space.size <= _MOST_MODELLED
        # A round gives one search no more than it needs to fit a quadratic well.
        self._useful = int(np.clip(0.8 * (n + 1) * (n + 2), 2 * LEAST_SAMPLE, 1000))
        wanted = _LINES if workspace.is_asynchronous else math.ceil(self.population / self._useful)
        self._searches = [
            Search(self._embedding, space.blank(0), is_local=member != _GROWING, is_noisy=bool(self.noisy))
            for member in range(1 if self.noisy else min(max(wanted, 2), _LINES))
        ]
        self._line_search = None
        if len(real_genes(space)) and not self.noisy:
            self._line_search = LineSearch(CoordinateSearch(LEAST_SAMPLE).bound(workspace, self._lines))
        return {str(member): search.state for member, search in enumerate(self._searches)} | {
            "lines": self._line_search.state if self._line_search else {},
            "genes": space.blank(0),
            "costs": np.empty(0),
            "leader": np.zeros_like(space.blank(1)),
            "record": FAILED,
            "starts_at_leader": workspace.has_x0 or workspace.step > 0,
            "told": 0,
            "attempts": 0,
            "running": np.zeros(len(_SHARES), np.int64),  # Each member has the number of its attempt, or 0.
            "ended": np.zeros(len(_SHARES), np.int64),
            "spent": np.zeros(len(_SHARES)),
            "rounds": 0.0,
            "fits": 0.0,
        }

    def ask(self, count: int) -> Population:
        state = self.state
        if state["told"] < LEAST_SAMPLE or state["record"] == FAILED:
            genes = self._random_genes(count)
            return Population(genes=genes, mark=_zeros(genes), attempt=_zeros(genes))
        outs = [search.state["out"] for search in self._searches]
        state["rounds"] += count / (count + sum(outs))
        counts = self._allocate(count)
        active = sum(1 for own, out in zip(counts, outs, strict=False) if own or out)
        return Population.join([self._propose(member, own, active) for member, own in enumerate(counts) if own])

    def tell(self, results: Results) -> None:
        state = self.state
        told = results.individuals
        state["told"] += len(told.cost)
        if self._is_modelled:
            kept = max(_ARCHIVED, 2 * self.population)
            state["genes"] = np.concatenate([state["genes"], told.genes])[-kept:]
            state["costs"] = np.concatenate([state["costs"], told.cost])[-kept:]
        attempts = set(told.attempt.tolist()) if results.are_own else set()
        for member, attempt in enumerate(state["running"].tolist()):
            if attempt and attempt in attempts:
                self._learn(member, told if len(attempts) == 1 else told.take(np.flatnonzero(told.attempt == attempt)))
        best = told.cost.argmin()
        if told.cost[best] < state["record"]:
            state.update(leader=told.genes[best : best + 1].copy(), record=float(told.cost[best]))

    def forget_proposals(self) -> None:
        for search in self._searches:
            search.state["out"] = 0
        self.state["running"][len(self._searches) : _LINES] = 0  # A resume with a smaller population has fewer.
        if self._line_search and self._line_search.is_waiting:
            self.state["running"][_LINES] = 0

    @property
    def _leader(self) -> Population:
        return Population(genes=self.state["leader"], cost=np.array([self.state["record"]]))

    def _random_genes(self, count: int) -> Array:
        return np.asarray(self.space.sample(self.rng.bit_generator.random_raw(count)))

    def _allocate(self, count: int) -> list[int]:
        """How many candidates each member gets. The first attempt takes all that it can use. Later ones take turns."""
        state = self.state
        rooms = {
            member: max(self._useful, search.state["size"]) - search.state["out"]
            for member, search in enumerate(self._searches)
        }
        if self._line_search:
            rooms[_LINES] = self._line_search.room if state["running"][_LINES] else LEAST_SAMPLE
        takes_turns = state["ended"][_GROWING] > 0
        spent = state["spent"].tolist()
        first = sorted(rooms.keys() & {_GROWING, _LOCAL, _LINES}, key=lambda member: (spent[member], member))
        counts = [0] * len(_SHARES)
        for member in (*first, *range(_LOCAL + 1, len(self._searches))):
            counts[member] = max(min(rooms[member], count), 0)
            count -= counts[member]
        for member in range(len(self._searches)):
            counts[member] += (count + member) // len(self._searches)
        if takes_turns:
            state["spent"] += counts / _SHARES
        return counts

    def _propose(self, member: int, count: int, active: int) -> Population:
        """So many searches are `active` in this round."""
        state = self.state
        if not state["running"][member]:
            state["attempts"] += 1
            state["running"][member] = state["attempts"]
            self._begin(member)
        attempts = np.full(count, state["running"][member])
        if self._line_search and member == _LINES:
            proposed = self._line_search.propose(count, self._leader)
        else:
            search = self._searches[member]
            if self._is_modelled and search.is_model_due and len(state["costs"]) > self._n + 2:
                self._use_model(search, min(search.state["fresh"] / LEAST_SAMPLE, 1) ** 0.5 / active)
            proposed, has_mean = search.propose(count, self.rng)
            attempts[:has_mean] = 0
        proposed.attempt = attempts
        return proposed

    def _use_model(self, search: Search, price: float) -> None:
        """A run of many rounds has a cheap objective, so the fits thin out as the rounds mount up.

        The searches of one round share the `price` of a fit, and a fit for a few fresh points has a lower one.
        """
        state = self.state
        allowed = self.effort * (_FIRST_FITS + _FITS_PER_DOUBLING * math.log2(1 + state["rounds"] / _FIRST_FITS))
        if state["fits"] < allowed:
            state["fits"] += price
            search.advance_on_model(state["genes"], state["costs"], self.rng)
        else:
            search.go_without_model()

    def _begin(self, member: int) -> None:
        state = self.state
        if self._line_search and member == _LINES:
            self._line_search.begin(self._leader, self.rng)
            return
        ended = int(state["ended"][member])
        is_local = member != _GROWING
        is_near, shrinking = place_of_attempt(ended, self.rng.random(), is_local=is_local)
        is_near &= member <= _LOCAL
        is_first = is_near and not is_local
        origins = state["leader"] if is_near else self._random_origin()
        if is_first and len(state["costs"]) and not state["starts_at_leader"]:
            count = max(np.count_nonzero(state["costs"] < FAILED) // 4, 1)
            origins = state["genes"][state["costs"].argsort(kind="stable")[:count]]
        # Islands start with different samples, since each has too few evaluations to try all sizes.
        doublings = 0 if is_local else ended + bool(self.noisy) + int(self._islands[0]) % 4
        size = LEAST_SAMPLE << min(doublings, most_doublings(self._n, LEAST_SAMPLE))
        mean = self._embedding.inward(origins).mean(axis=0)
        self._searches[member].begin(mean, self.step * shrinking, size, fresh=len(state["costs"]) * is_first)

    def _random_origin(self) -> Array:
        """The more evaluations have lately failed, the likelier it is a point that has succeeded."""
        genes = self._random_genes(1)
        successes = np.flatnonzero(self.state["costs"] < FAILED)
        if len(successes) and self.rng.random() > len(successes) / len(self.state["costs"]):
            return np.asarray(self.state["genes"][self.rng.choice(successes, 1)])
        return genes

    def _learn(self, member: int, results: Population) -> None:
        state = self.state
        if self._line_search and member == _LINES:
            is_over = self._line_search.learn(results, self._leader)
        else:
            search = self._searches[member]
            is_over = search.learn(results, state["record"])
            if is_over:
                search.state["out"] = 0
        if is_over:
            state["running"][member] = 0
            state["ended"][member] += 1


def _zeros(genes: Array, step: int = 0) -> Array:
    return np.zeros(len(genes), np.int64)
