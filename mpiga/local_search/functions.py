"""Local search by other people's code, which sees points and a function."""

import importlib.util
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from mpiga.errors import InputError
from mpiga.local_search.base import LocalSearch, Start
from mpiga.operators import Scope, repacked
from mpiga.settings import AnyCase, UserFunction
from mpiga.spaces import Reals


class SciPy(LocalSearch):
    """A `method` of `scipy.optimize.minimize` that takes bounds."""

    kind = "scipy"
    spaces = (Reals,)

    method: AnyCase[Literal["nelder_mead", "l_bfgs_b", "powell", "slsqp", "tnc", "cobyla"]] = "nelder_mead"

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if not importlib.util.find_spec("scipy"):
            raise InputError("this local search needs SciPy: pip install scipy")

    def improve(self, start: Start) -> None:
        from scipy import optimize

        space, genome, errors = start.space, start.candidate.genes[0], np.geterr()

        def cost(x: Any) -> float:
            with np.errstate(**errors):
                return start.cost(np.where(np.isfinite(x), x, genome))

        with np.errstate(all="ignore"):  # a failure costs infinity
            optimize.minimize(cost, genome, method=self.method.replace("_", "-"), bounds=np.c_[space.low, space.high])


class Custom(LocalSearch):
    """`function(x, f, rng)` searches from `x`. Each call `f(point)` is an evaluation, and returns a cost to lower.

    It may return a point that it has not evaluated.
    """

    kind = "custom"

    function: UserFunction

    def improve(self, start: Start) -> None:
        space, genes, seen = start.space, start.candidate.genes, set[bytes]()

        def evaluator(again: bool) -> Callable[[Any], float]:
            def f(point: Any) -> float:
                genome = repacked(space, [point], genes, f"the local search {self.function.name}")[0]
                is_new = (key := genome.tobytes()) not in seen
                seen.add(key)
                return start.cost(genome) if again or is_new else np.nan

            return f

        found = self.function.call(space.unpack(genes)[0], evaluator(again=True), start.rng)
        if found is not None:
            evaluator(again=False)(found)
