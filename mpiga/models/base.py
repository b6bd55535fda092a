"""What every model has, and the global one."""

from abc import abstractmethod
from typing import ClassVar, Self

from mpiga.algorithms import Strategy
from mpiga.core.errors import InputError
from mpiga.core.settings import Choice
from mpiga.core.tiling import Tiling
from mpiga.models.asynchronous import AsynchronousPopulation
from mpiga.models.local_population import LocalPopulation
from mpiga.models.setup import Setup
from mpiga.models.shards import Shards
from mpiga.operators import Column, Scope
from mpiga.parallel.comm import Comm
from mpiga.spaces import Space

Algorithms = tuple[Strategy, ...]


class Model(Choice):
    default_kind = "global"
    # Stop rules and callbacks that need the results of all ranks are read at multiples of this many generations.
    checks_every: ClassVar[int] = 5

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
    def local_population(self, setup: Setup, owners: Comm) -> LocalPopulation: ...


class Global(Model):
    """One population, bred on rank 0 and evaluated by whichever rank is free.

    If `asynchronous`, no rank waits for a generation to end, but the result depends on how long evaluations take.
    If `sharded`, each rank holds, breeds and evaluates a slice of the population, with the same result as if not.
    """

    kind = "global"
    checks_every = 1

    asynchronous: bool = False
    sharded: bool = False

    def resolve(self, algorithms: Algorithms, scope: Scope) -> tuple[Self, Algorithms]:
        _, (algorithm,) = super().resolve(algorithms, scope)
        if self.asynchronous and (obstacle := algorithm.why_not("asynchronous")):
            raise InputError(f"an asynchronous run cannot have {obstacle}")
        if self.sharded and (obstacle := self._why_not_sharded(algorithm, scope)):
            raise InputError(f"a sharded population cannot have {obstacle}")
        return self.model_copy(update={"sharded": True}) if algorithm.is_sharded else self, algorithms

    def _why_not_sharded(self, algorithm: Strategy, scope: Scope) -> str | None:
        if self.asynchronous:
            return "asynchronous steps; leave out one of the two"
        if scope.ranking.objectives > 1:
            return "several objectives, as no rank sees the whole front; leave out sharded, or use islands"
        return algorithm.why_not("sharded")

    def tiling(self, population: int, ranks: int) -> Tiling:
        return Tiling((1, population), (1, min(ranks, population) if self.sharded else 1))

    def local_population(self, setup: Setup, owners: Comm) -> LocalPopulation:
        if self.asynchronous:
            return AsynchronousPopulation(setup, owners)
        needs_slicing = owners.size > 1 and not setup.algorithms[0].is_sharded
        return (Shards if needs_slicing else LocalPopulation)(setup, owners)
