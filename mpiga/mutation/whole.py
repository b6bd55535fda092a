"""Mutations of a whole child, in any space."""

import numpy as np
from pydantic import Field

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Population
from mpiga.core.ranking import FAILED
from mpiga.core.settings import UserFunction
from mpiga.core.streams import Generators, fill_words
from mpiga.crossover import Crossover, HillClimbing
from mpiga.crossover.climbing import or_plain
from mpiga.mutation.base import ChildMutation
from mpiga.operators import Brood, Scope, copied, repacked
from mpiga.schedules import Rate

__all__ = ["Custom", "HeadlessChicken"]


class HeadlessChicken(ChildMutation):
    """Crosses the child with random points, by `crossover`; by default `uniform` or `order` (Jones, 1995)."""

    kind = "headless_chicken"

    probability: Rate = Field(default=0.1, kw_only=True)
    crossover: Crossover | None = None

    def check(self, scope: Scope) -> None:
        super().check(scope)
        or_plain(self.crossover, scope.space).check(scope)
        if self.crossover and (self.crossover.culled or isinstance(self.crossover, HillClimbing)):
            raise InputError(f"headless_chicken cannot evaluate, as {self.crossover.kind} must; use another crossover")

    def mutate(self, brood: Brood, children: Array, keys: Array) -> None:
        crossover, rows = or_plain(self.crossover, brood.space).at(brood.generation), self.chosen(keys)
        more_keys = np.empty((len(rows), 1 + crossover.arity), np.uint64)
        fill_words(keys[rows], more_keys)
        genes = np.concatenate([children[rows], brood.space.sample(more_keys[:, 2:].T.ravel())])
        cost = np.where(np.arange(len(genes)) < len(rows), 0.0, FAILED)  # the child counts as the best parent
        parents = np.arange(len(genes)).reshape(crossover.arity, len(rows)).T.copy()
        mating = Brood(brood.space, Population(genes=genes, cost=cost), parents, np.zeros(len(rows), np.int64))
        children[rows] = crossover.always().cross(mating, more_keys[:, 1].copy())


class Custom(ChildMutation):
    """`function(x, rng)` returns the changed child, or changes it in place."""

    kind = "custom"

    function: UserFunction
    probability: Rate = Field(default=1.0, kw_only=True)

    def mutate(self, brood: Brood, children: Array, keys: Array) -> None:
        space, rows, generators, made = brood.space, self.chosen(keys), Generators(), []
        space.repair(children, keys)  # the function may count on a child that is in the space
        for x, key in zip(space.unpack(children[rows]), keys[rows], strict=True):
            returned = self.function.call(x, generators.keyed(key))
            made.append(x if returned is None else copied(returned))
        if made:
            children[rows] = repacked(space, made, children[rows], f"the mutation {self.function.name}")
