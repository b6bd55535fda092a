"""Local search by other people's code, which sees points and a function."""

import importlib.util
from typing import Any, Literal

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.settings import AnyCase, UserFunction
from mpiga.local_search.base import LocalSearch, Start
from mpiga.operators import Scope, repacked
from mpiga.spaces import Reals

__all__ = ["Custom", "SciPy"]

# The measured peaks, in matrices of floats with a row and a column for each gene.
_MATRICES = {"nelder_mead": 3, "powell": 1, "slsqp": 11, "cobyla": 34}


class SciPy(LocalSearch):
    """A `method` of `scipy.optimize.minimize` that takes bounds."""

    kind = "scipy"
    spaces = (Reals,)

    method: AnyCase[Literal["nelder_mead", "l_bfgs_b", "powell", "slsqp", "tnc", "cobyla"]] = "nelder_mead"

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if not importlib.util.find_spec("scipy"):
            raise InputError("this local search needs SciPy: pip install scipy")

    def workspace_bytes(self, space: Reals) -> int:
        return _MATRICES.get(self.method, 0) * 8 * space.size**2

    def improve(self, start: Start) -> None:
        from scipy import optimize

        space, genome, errors = start.space, start.candidate.genes[0], np.geterr()

        def cost(x: Any) -> float:
            with np.errstate(**errors):
                return start.cost(np.where(np.isfinite(x), x, genome))

        with np.errstate(all="ignore"):  # a failure costs infinity
            optimize.minimize(cost, genome, method=self.method.replace("_", "-"), bounds=np.c_[space.low, space.high])


class Custom(LocalSearch):
    """`function(x, f, rng)` searches from `x`, which has been evaluated. `f(point)` returns a cost to lower.

    Each call for another point is an evaluation. The function may return one more point.
    """

    kind = "custom"

    function: UserFunction

    def improve(self, start: Start) -> None:
        space, genes = start.space, start.candidate.genes
        first_cost, seen = start.cost(genes[0]), {genes.tobytes()}

        def genome_of(point: Any) -> Array:
            genome: Array = repacked(space, [point], genes, f"the local search {self.function.name}")[0]
            return genome

        def f(point: Any) -> float:
            seen.add(key := (genome := genome_of(point)).tobytes())
            return first_cost if key == genes.tobytes() else start.cost(genome)

        found = self.function.call(space.unpack(genes)[0], f, start.rng)
        if found is not None and genome_of(found).tobytes() not in seen:
            f(found)
