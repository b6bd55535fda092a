"""A strategy made of strategies."""

from collections.abc import Iterator
from typing import Any, Self, cast

import numpy as np
from pydantic import Field

from mpiga.algorithms.adaptive.base import Adaptive, Restarting
from mpiga.algorithms.adaptive.climber import Climber
from mpiga.algorithms.adaptive.cma import CMAES
from mpiga.algorithms.adaptive.coordinate import CoordinateSearch, real_genes
from mpiga.algorithms.adaptive.embedding import axes_of
from mpiga.algorithms.adaptive.gomea import GOMEA
from mpiga.algorithms.adaptive.pbil import PBIL
from mpiga.algorithms.results import Results
from mpiga.algorithms.strategy import Mode, State, Strategy
from mpiga.core.errors import InputError
from mpiga.core.population import Population
from mpiga.core.settings import Several, several
from mpiga.operators import Operator, Scope
from mpiga.spaces import BitString, Box, Space

_MOST_LINKED_BITS = 1000


class Portfolio(Adaptive):
    """`members` that share the best point so far: `cma_es`, `coordinate_search`, `climber`, `gomea` or `pbil`.

    The first works alone until it is first stuck. Then they take turns, each by its `share`.
    By default they are those that suit the space.
    """

    kind = "portfolio"
    spaces = Climber.spaces

    members: Several[Strategy] | None = Field(default=None, kw_only=True)

    @property
    def parts(self) -> tuple[Restarting, ...]:
        return cast(tuple[Restarting, ...], several(self.members))

    def start(self) -> State:
        members = (part.model_copy(update={"population": self.population}) for part in self.parts)
        team: list[State] = []
        self._working = [
            member.bound(self._workspace, self._lines, _team=team, _place=place) for place, member in enumerate(members)
        ]
        team += (member.state for member in self._working)
        return {"turn": 0, "spent": np.zeros(len(team))} | {str(place): state for place, state in enumerate(team)}

    def ask(self, count: int) -> Population:
        return self._working[self.state["turn"]].ask(count)

    def tell(self, results: Results) -> None:
        if not results.are_own:
            for member in self._working:
                member.tell(results)
            return
        state = self.state
        member = self._working[state["turn"]]
        member.tell(results)
        if not self._working[0].state["attempts"]:
            return
        state["spent"][state["turn"]] += 1 / member.share
        # Asynchronously a member's points are still out when it is told, so it keeps the turn for a whole attempt.
        if not (self._workspace.is_asynchronous and member.state["is_running"]):
            state["turn"] = int(state["spent"].argmin())

    def why_not(self, mode: Mode) -> str | None:
        reasons = (part.why_not(mode) for part in self.parts)
        return super().why_not(mode) or next(filter(None, reasons), None)

    def defaults(self, scope: Scope) -> dict[str, Any]:
        members = _usual_members(scope.space)
        return {"members": [m for m in members if not (scope.is_asynchronous and m.why_not("asynchronous"))]}

    def resolve(self, scope: Scope) -> Self:
        members = several(self.defaults(scope)["members"] if self.members is None else self.members)
        if not members or not all(isinstance(member, Restarting) for member in members):
            raise InputError("a portfolio takes cma_es, coordinate_search, climber, gomea and pbil; islands mix any")
        if any(member.model_fields_set & {"population", "local_search"} for member in members):
            raise InputError("give population and local_search to the portfolio, and not to its members")
        self.check(scope)
        return Adaptive.resolve(self.replace(members=[member.resolve(scope) for member in members]), scope)

    def describe(self) -> dict[str, Any]:
        """Without what a member takes from the portfolio."""
        own = ("population", "local_search")
        members = [{key: value for key, value in part.describe().items() if key not in own} for part in self.parts]
        return super().describe() | {"members": members or None}

    def operators(self) -> Iterator[Operator]:
        yield from (*super().operators(), *(operator for part in self.parts for operator in part.operators()))


def _usual_members(space: Space) -> list[Restarting]:
    if isinstance(space, BitString):
        return [Climber(), *[GOMEA(share=2.5)] * (space.genes <= _MOST_LINKED_BITS), PBIL(share=0.2)]
    if isinstance(space, Box) and len(axes_of(space)):
        reals = len(real_genes(space))
        others = [*[CoordinateSearch(share=0.3)] * (reals > 0), *[Climber()] * (reals < len(space.free))]
        return [CMAES(), CMAES(restarts="local"), *others]
    return [Climber()]
