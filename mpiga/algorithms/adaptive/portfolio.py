from collections.abc import Iterator
from typing import Any, Self, cast

from pydantic import Field

from mpiga.algorithms.adaptive.base import Adaptive
from mpiga.algorithms.adaptive.climber import Climber
from mpiga.algorithms.adaptive.cma import CMAES
from mpiga.algorithms.adaptive.coordinate import CoordinateSearch, real_genes
from mpiga.algorithms.adaptive.embedding import axes_of
from mpiga.algorithms.adaptive.gomea import GOMEA
from mpiga.algorithms.adaptive.pbil import PBIL
from mpiga.algorithms.base import Algorithm
from mpiga.core.errors import InputError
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

    members: Several[Algorithm] | None = Field(default=None, kw_only=True)

    @property
    def parts(self) -> tuple[Adaptive, ...]:
        return cast(tuple[Adaptive, ...], several(self.members))

    def defaults(self, space: Space) -> dict[str, Any]:
        if isinstance(space, BitString):
            return {"members": [Climber(), *[GOMEA(share=2.5)] * (space.genes <= _MOST_LINKED_BITS), PBIL(share=0.2)]}
        if isinstance(space, Box) and len(axes_of(space)):
            reals = len(real_genes(space))
            others = [*[CoordinateSearch(share=0.3)] * (reals > 0), *[Climber()] * (reals < len(space.free))]
            return {"members": [CMAES(), CMAES(restarts="local"), *others]}
        return {"members": [Climber()]}

    def resolve(self, scope: Scope) -> Self:
        members = several(self.defaults(scope.space)["members"] if self.members is None else self.members)
        if not members or not all(isinstance(m, Adaptive) and not isinstance(m, Portfolio) for m in members):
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
