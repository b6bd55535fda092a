"""Everything that defines a run."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from numpy.typing import ArrayLike
from pydantic import field_validator

from mpiga.algorithms import Algorithm, Generational, Search, Setup
from mpiga.arrays import Array
from mpiga.errors import InputError
from mpiga.evaluation.objective import BatchMode
from mpiga.models import Global, Model
from mpiga.parallel.comm import Comm
from mpiga.ranking import Goal
from mpiga.run.stop import Checkpoint, Stop
from mpiga.settings import AnyCase, Natural, Settings
from mpiga.spaces import Reals, Space
from mpiga.tiling import Tiling


class Plan(Settings):
    """The settings, which a job file spells in tables of the same names."""

    space: Space
    goal: AnyCase[Goal] = "minimize"
    algorithm: Algorithm = Generational()
    model: Model = Global()
    stop: Stop = Stop()
    checkpoint: Checkpoint = Checkpoint()
    seed: Natural | None = None

    @field_validator("space", mode="before")
    @classmethod
    def _bare_bounds(cls, space: Any) -> Any:
        return space if isinstance(space, Space | dict | str) else Reals(space)

    @classmethod
    def of(cls, **settings: Any) -> Self:
        """The plan with all defaults filled in, except the seed. None stands for a default."""
        plan = cls(**{name: value for name, value in settings.items() if value is not None})
        model, algorithm = plan.model.resolve(plan.algorithm.resolve(plan.space))
        return plan.model_copy(update={"model": model, "algorithm": algorithm, "stop": plan.stop.resolve()})

    def seeded(self, otherwise: int | None = None) -> Self:
        seeds = (self.seed, otherwise, secrets.randbits(32))
        return self.model_copy(update={"seed": next(seed for seed in seeds if seed is not None)})

    def tiling(self, ranks: int) -> Tiling:
        return self.model.tiling(self.algorithm, ranks)

    def first_genomes(self, x0: ArrayLike | None) -> Array:
        genes = self.space.blank(0) if x0 is None else self.space.encode(x0)
        if len(genes) > (size := self.tiling(1).size):
            raise InputError(f"x0 has {len(genes)} points, but the population holds only {size}")
        return genes

    def start(self, x0: Array, tiling: Tiling, owners: Comm) -> Search:
        assert self.seed is not None
        return self.model.start(self.algorithm, Setup(self.space, self.seed, x0, tiling.tile(owners.rank)), owners)


@dataclass(frozen=True)
class Task:
    """A plan, and the problem that it is for."""

    plan: Plan
    function: Callable[..., Any]
    batch: BatchMode = False
    args: tuple[Any, ...] = ()
    x0: ArrayLike | None = None
    problem: dict[str, Any] = field(default_factory=dict)  # where the function comes from, for people to read
    fingerprints: dict[str, str] = field(default_factory=dict)  # of the files that it depends on
