"""The model-assisted search, which shares each round among several members."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mpiga.algorithms.adaptive import CoordinateSearch
from mpiga.algorithms.adaptive.coordinate import real_genes
from mpiga.algorithms.adaptive.embedding import Embedding, axes_of
from mpiga.algorithms.results import Results
from mpiga.algorithms.strategy import State
from mpiga.algorithms.surrogate.allowance import Allowance
from mpiga.algorithms.surrogate.archive import Archive
from mpiga.algorithms.surrogate.base import ModelAssisted, zeros
from mpiga.algorithms.surrogate.lines import LineSearch
from mpiga.algorithms.surrogate.member import Member
from mpiga.algorithms.surrogate.region import TrustRegion
from mpiga.algorithms.surrogate.search import LEAST_SAMPLE, Restarts, Search, useful_count
from mpiga.core.population import Population
from mpiga.core.ranking import FAILED
from mpiga.operators import Column, Scope
from mpiga.spaces import Space

_ARCHIVED = 2000  # The models are fitted to some of so many evaluations, or of the last two rounds.
_MOST_SEARCHES = 5
_MOST_REGIONS = 8
_PATIENCE = 100  # A member waits for its points for so many rounds at most, since they may never be told.


class Surrogate(ModelAssisted):
    """CMA-ES that fits a model to its evaluations, and takes generations on that as far as it has proved right.

    `population` is how many candidates it offers at once. Those that the search of the best region cannot use go to
    searches of other regions. With constraints, a trust-region search joins in, which has a model of each.
    `effort` scales how often a model is fitted, and 0 switches the models off. `step` is the first deviation, as a
    share of the range. `noisy` is taken from the problem.
    """

    kind = "surrogate"

    step: Annotated[float, Field(gt=0, le=0.25)] = 0.13
    noisy: bool | None = None

    def defaults(self, scope: Scope) -> dict[str, Any]:
        return {"noisy": scope.is_noisy}

    def columns(self, space: Space) -> dict[str, Column]:
        """A candidate carries the number of the attempt that has proposed it, or 0, and a mark for that attempt."""
        return super().columns(space) | {"attempt": zeros, "mark": zeros}

    def start(self) -> State:
        workspace = self._workspace
        size = max(_ARCHIVED, 2 * self.population) if self._is_modelled else 0
        has_start = workspace.has_x0 or workspace.step > 0  # A later start is from a population that has evolved.
        self._archive = Archive(self.space, workspace.ranking, size, has_start=has_start)
        self._allowances = {
            "searches": Allowance(self.effort, first=180, per_doubling=30),
            "regions": Allowance(self.effort, first=200, per_doubling=100),
        }
        self._searches = self._made_searches()
        is_exact_in_reals = not self.noisy and len(real_genes(self.space)) > 0
        has_regions = is_exact_in_reals and self._is_modelled and self._archive.is_constrained
        regions = self._made_regions() if has_regions else []
        lines = [self._made_line_search()] if is_exact_in_reals else []
        # Those that take turns come first. The others get only what a wide round has left.
        self._taking_turns: list[Member] = [*regions[:1], *self._searches[:2], *lines]
        self._others: list[Member] = [*regions[1:], *self._searches[2:]]
        self._members = self._taking_turns + self._others
        named: dict[str, Sequence[Member]] = {"search": self._searches, "region": regions, "lines": lines}
        state = {f"{kind}{place}": it.state for kind, members in named.items() for place, it in enumerate(members)}
        state |= {name: allowance.state for name, allowance in self._allowances.items()}
        return state | {"archive": self._archive.state, "attempts": 0}

    def ask(self, count: int) -> Population:
        archive = self._archive
        if archive.state["told"] < LEAST_SAMPLE or archive.record == FAILED:
            genes = archive.random_genes(count, self.rng)
            return Population(genes=genes, mark=zeros(genes), attempt=zeros(genes))
        # Asynchronously, a round is as many candidates as are out at once.
        rounds = count / (count + sum(search.state["out"] for search in self._searches))
        for allowance in self._allowances.values():
            allowance.add_rounds(rounds)
        self._count_waiting(rounds)
        counts = self._allocate(count)
        active = sum(1 for search in self._searches if counts[search] or search.state["out"])
        fit_weight = 1 / max(active, 1)  # The fits of all searches in a round count as one.
        return Population.join([self._propose(member, own, fit_weight) for member, own in counts.items() if own])

    def tell(self, results: Results) -> None:
        told = results.individuals
        self._archive.add(told)
        attempts = set(told.attempt.tolist()) if results.are_own else set()
        for member in self._members:
            state = member.state
            if state["attempt"] and state["attempt"] in attempts:
                own = told if len(attempts) == 1 else told.take(np.flatnonzero(told.attempt == state["attempt"]))
                if member.learn(own):
                    member.end_attempt()
        self._archive.note_best(told)

    def forget_proposals(self) -> None:
        for member in self._members:
            member.forget_proposals()

    def _made_searches(self) -> list[Search]:
        # A wider distribution would be mirrored at the bounds so often that no model could follow it.
        embedding = Embedding(self.space, widest=0.25)
        wanted = math.ceil(self._width / useful_count(len(embedding.axes)))
        # Islands start with different samples, since each has too few evaluations to try all sizes.
        doublings = bool(self.noisy) + int(self._islands[0]) % 4
        allowance = self._allowances["searches"]
        return [
            Search(
                self._archive, embedding, allowance, Restarts(place, self.step, doublings), is_noisy=bool(self.noisy)
            )
            for place in range(1 if self.noisy else min(max(wanted, 2), _MOST_SEARCHES))
        ]

    def _made_regions(self) -> list[Member]:
        """A stage has enough points for a linear model or two, and fills a round if it can."""
        n = len(axes_of(self.space))
        size = int(np.clip(self.population, 6 + n // 2, max(2 * n + 6, LEAST_SAMPLE)))
        count = int(np.clip(self._width // (2 * size), 1, _MOST_REGIONS))
        allowance = self._allowances["regions"]
        return [
            TrustRegion(self._archive, self.space, allowance, size, follows_leader=not place) for place in range(count)
        ]

    def _made_line_search(self) -> Member:
        return LineSearch(self._archive, CoordinateSearch(LEAST_SAMPLE).bound(self._workspace, self._lines))

    @property
    def _width(self) -> int:
        """An asynchronous run may have any count of points out."""
        return 2**62 if self._workspace.is_asynchronous else self.population

    def _count_waiting(self, rounds: float) -> None:
        for member in self._members:
            if member.room <= 0:
                member.state["waited"] += rounds
                if member.state["waited"] > _PATIENCE and member.stop_waiting():
                    member.end_attempt()

    @property
    def _is_first_attempt_over(self) -> bool:
        """A trust region that has used up its fits cannot end its attempt, so the first search then stands in."""
        is_search_first = not self._allowances["regions"].is_open
        return bool(self._members[0].state["ended"] or (is_search_first and self._searches[0].state["ended"]))

    def _allocate(self, count: int) -> dict[Member, int]:
        """How many candidates each member gets. The first attempt takes all that it can use. Later ones take turns."""
        in_turn = sorted(self._taking_turns, key=lambda member: member.state["spent"])
        counts = dict.fromkeys(self._members, 0)
        for member in in_turn + self._others:
            counts[member] = max(min(member.room, count), 0)
            count -= counts[member]
        for place, search in enumerate(self._searches):  # They share what nobody has room for.
            counts[search] += (count + place) // len(self._searches)
        if self._is_first_attempt_over:
            for member, own in counts.items():
                member.state["spent"] += own / member.share
        return counts

    def _propose(self, member: Member, count: int, fit_weight: float) -> Population:
        if not member.state["attempt"]:
            self.state["attempts"] += 1
            member.state["attempt"] = self.state["attempts"]
            member.begin(self.rng)
        member.state["waited"] = 0.0
        proposed = member.propose(count, self.rng, fit_weight)
        proposed.attempt = np.full(count, member.state["attempt"])
        return proposed
