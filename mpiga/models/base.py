from abc import abstractmethod
from typing import ClassVar, Self

from mpiga.algorithms import Algorithm, Generational, SteadyState
from mpiga.core.errors import InputError
from mpiga.core.settings import Choice
from mpiga.core.tiling import Tiling
from mpiga.models.local_population import LocalPopulation
from mpiga.models.setup import Setup
from mpiga.models.shards import Shards
from mpiga.operators import Column, Scope
from mpiga.parallel.comm import Comm
from mpiga.spaces import Space

Algorithms = tuple[Algorithm, ...]


class Model(Choice):
    default_kind = "global"
    # Stop rules and callbacks that need all ranks' news are settled at multiples of this many generations.
    settles_every: ClassVar[int] = 5

    def resolve(self, algorithms: Algorithms, scope: Scope) -> tuple[Self, Algorithms]:
        """Both settings, each completed from the other. Refuses a pairing that cannot work."""
        if len(algorithms) > 1:
            raise InputError(f"a list of algorithms needs the islands model, not {self.kind}")
        return self, algorithms

    def columns(self, space: Space) -> dict[str, Column]:
        return {}

    @abstractmethod
    def tiling(self, population: int, ranks: int) -> Tiling:
        """Ranks that get no tile evaluate for those that have one."""

    @abstractmethod
    def settle(self, setup: Setup, owners: Comm) -> LocalPopulation: ...


class Global(Model):
    """One population, bred on rank 0 and evaluated by whichever rank is free.

    If `asynchronous`, no rank waits for a generation to end, but the result depends on how long evaluations take.
    If `sharded`, each rank holds, breeds and evaluates a slice of the population, with the same result as if not.
    """

    kind = "global"
    settles_every = 1

    asynchronous: bool = False
    sharded: bool = False

    def resolve(self, algorithms: Algorithms, scope: Scope) -> tuple[Self, Algorithms]:
        _, (algorithm,) = super().resolve(algorithms, scope)
        if algorithm.is_sharded and not self.asynchronous:
            return self.model_copy(update={"sharded": True}), algorithms
        if self.sharded and (misfit := self._misfit_for_shards(algorithm, scope)):
            raise InputError(f"a sharded population cannot have {misfit}; leave out sharded, or use islands")
        if self.asynchronous:
            if not isinstance(algorithm, SteadyState) or algorithm.slots > 1:
                raise InputError(
                    "an asynchronous run breeds one child at a time: use steady_state or genitor with "
                    "children = 1, and any crossover but linear"
                )
            if algorithm.learning or algorithm.replacement.among_parents:
                raise InputError(
                    "an asynchronous child has no local search, and its parents may be gone when it returns; use a "
                    "replacement such as worst or kill_tournament, or a synchronous model"
                )
        return self, algorithms

    def _misfit_for_shards(self, algorithm: Algorithm, scope: Scope) -> str | None:
        if self.asynchronous:
            return "asynchronous steps"
        if scope.ranking.objectives > 1:
            return "several objectives, as no rank sees the whole front"
        if not isinstance(algorithm, Generational):
            return f"{algorithm.kind}, which needs the whole population on one rank, unlike generational"
        if algorithm.crossovers and algorithm.crossovers[0].culled:
            return f"{algorithm.crossovers[0].kind} crossover, which drops some children"
        return None

    def tiling(self, population: int, ranks: int) -> Tiling:
        return Tiling((1, population), (1, min(ranks, population) if self.sharded else 1))

    def settle(self, setup: Setup, owners: Comm) -> LocalPopulation:
        return (Shards if owners.size > 1 else LocalPopulation)(setup, owners)
