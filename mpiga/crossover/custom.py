from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.settings import UserFunction
from mpiga.core.streams import Generators
from mpiga.crossover.base import Crossover, Matings
from mpiga.operators import Brood, copied, repacked

__all__ = ["Custom"]


class Custom(Crossover):
    """`function(parents, rng)` gets a parent in each row, and returns one child, or one for each parent."""

    kind = "custom"

    function: UserFunction
    parents: Annotated[int, Field(ge=2, le=1000)] = 2

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        genes, generators, name = matings.genes, Generators(), f"the crossover {self.function.name}"
        children[:] = genes[matings.parents[:, 0]]

        def call(parents: Array, key: np.uint64, attempt: int = 0) -> Any:
            returned = self.function.call(brood.space.unpack(genes[parents]), generators.keyed(key, attempt))
            if _is_one_child(returned):
                return [copied(returned)]
            if len(returned) not in (1, self.parents):
                raise InputError(f"{name} should return one child or {self.parents}, not {len(returned)}")
            return [copied(child) for child in returned]

        mated, made, latest_key, litter = np.flatnonzero(np.ptp(brood.parents, axis=1)), [], None, []
        for i in mated:
            parents, key, sibling = matings.parents[i], matings.keys[i], int(brood.sibling[i])
            if key != latest_key or genes is not brood.population.genes:  # aligned parents differ for each sibling
                latest_key, litter = key, call(np.roll(parents, sibling), key)  # in the eldest's order
            made.append(litter[sibling] if sibling < len(litter) else call(parents, key, sibling)[0])
        if made:
            children[mated] = repacked(brood.space, made, children[mated], name)


def _is_one_child(returned: Any) -> bool:
    if isinstance(returned, np.ndarray):
        return returned.ndim < 2
    return not isinstance(returned, list | tuple) or not returned or np.isscalar(returned[0])
