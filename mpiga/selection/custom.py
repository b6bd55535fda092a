from mpiga.core.arrays import Array
from mpiga.core.settings import UserFunction
from mpiga.operators import pick
from mpiga.selection.base import Contenders, Selection

__all__ = ["Custom"]


class Custom(Selection):
    """`function(cost, count, rng)` returns `count` indices into `cost`, where lower is better and a failure is inf."""

    kind = "custom"

    function: UserFunction

    def choose(self, contenders: Contenders, chosen: Array) -> None:
        pick(self.function.call, f"the selection {self.function.name}", *contenders[:3], chosen)
