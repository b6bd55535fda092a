"""Competition between a child and its own parents."""

from typing import Literal

import numpy as np
from pydantic import Field

from mpiga.core.arithmetic import popcount
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.settings import AnyCase
from mpiga.replacement.base import Acceptance, Competition, Replacement

__all__ = ["Crowding", "Parent"]


class _AmongParents(Replacement):
    among_parents = True

    accept: AnyCase[Acceptance] = Field(default="if_not_worse", kw_only=True)


class Parent(_AmongParents):
    """The child's `worse` parent, or its `first`."""

    kind = "parent"

    which: AnyCase[Literal["worse", "first"]] = "worse"

    def places(self, competition: Competition, entrants: Array) -> Array:
        assert competition.parents is not None
        places = np.empty(entrants.shape, np.int64)
        _worst_parent(
            competition.cost,
            competition.parents,
            entrants,
            1 if self.which == "first" else competition.parents.shape[1],
            places,
        )
        return places


class Crowding(_AmongParents):
    """The parent that is most like the child: by Euclidean distance for reals, and otherwise by differing genes."""

    kind = "crowding"

    def places(self, competition: Competition, entrants: Array) -> Array:
        assert competition.parents is not None
        places = np.empty(entrants.shape, np.int64)
        _nearest_parent(
            competition.population.genes, competition.newcomers.genes, competition.parents, entrants, places
        )
        return places


@kernel
def _worst_parent(cost: Array, parents: Array, entrants: Array, among: int, places: Array) -> None:
    for pool in range(len(places)):
        for i in range(places.shape[1]):
            own = parents[entrants[pool, i]]
            worst = own[0]
            for parent in own[1:among]:
                worst = parent if cost[parent] > cost[worst] else worst
            places[pool, i] = worst


@kernel
def _nearest_parent(genes: Array, children: Array, parents: Array, entrants: Array, places: Array) -> None:
    for pool in range(len(places)):
        for i in range(places.shape[1]):
            child, least = children[entrants[pool, i]], np.inf
            places[pool, i] = parents[entrants[pool, i], 0]
            for parent in parents[entrants[pool, i]]:
                other, squares, differing = genes[parent], 0.0, 0
                for j in range(len(child)):
                    if isinstance(child[0], float):
                        squares += (child[j] - other[j]) ** 2
                    elif isinstance(child[0], np.uint64):
                        differing += popcount(child[j] ^ other[j])
                    else:
                        differing += child[j] != other[j]
                if squares + differing < least:
                    places[pool, i], least = parent, squares + differing
