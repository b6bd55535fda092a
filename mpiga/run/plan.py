"""Everything that defines a run."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator

from mpiga.algorithms import Strategy
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Population
from mpiga.core.ranking import Ranking
from mpiga.core.settings import AnyCase, Natural, SettingError, Several, lower_keys, several
from mpiga.core.tiling import Tiling
from mpiga.evaluation.calls import BatchMode
from mpiga.evaluation.command.formats import as_given_to
from mpiga.evaluation.constraint_forms import check_tolerance
from mpiga.evaluation.constraints import Constraints
from mpiga.evaluation.handling import Handling
from mpiga.evaluation.linear import LinearRepair, linear_repair
from mpiga.evaluation.objective import repairer
from mpiga.models import Global, Islands, LocalPopulation, Model, Setup
from mpiga.models.setup import Start, empty_population
from mpiga.operators import Column, Scope
from mpiga.parallel.comm import Comm
from mpiga.run.aim import Aim
from mpiga.run.defaults import default_kind, had_default
from mpiga.run.stop import Checkpoint, Stop
from mpiga.spaces import BitString, Parameters, Reals, Space, TaggedBits
from mpiga.spaces.schemata import Schema

_MOST_TRACKED = 256


class _Request(NamedTuple):
    """The arguments of `Plan.of`."""

    algorithm: Any
    objective: Any
    settings: dict[str, Any]

    @property
    def table(self) -> dict[str, Any] | None:
        """The algorithm's settings, if they are given as one table or not at all."""
        first, *others = several(self.algorithm) or ({},)
        return lower_keys(first) if isinstance(first, Mapping) and not others else None


def is_ranks(population: Any) -> bool:
    return isinstance(population, str) and population.lower() == "ranks"


class Plan(Aim, Handling):
    """The settings, which a job file spells in tables of the same names."""

    space: Space = Field(kw_only=True)
    algorithm: Several[Strategy] = ()
    model: Model = Global()
    start: AnyCase[Start] = "uniform"
    stop: Stop = Stop()
    checkpoint: Checkpoint = Checkpoint()
    seed: Natural | None = None
    track: Annotated[tuple[Schema, ...], BeforeValidator(several)] | None = None

    @field_validator("space", mode="before")
    @classmethod
    def _bare_space(cls, space: Any) -> Any:
        if isinstance(space, Mapping) and not isinstance(space.get("kind"), str):
            if "parameters" in space:
                return {"kind": "parameters", **space}
            return space if {"size", "bounds"} & space.keys() or not space else Parameters(dict(space))
        return space if isinstance(space, Space | Mapping | str) else Reals(space)

    @classmethod
    def of(cls, algorithm: Any = None, objective: Any = None, population: Any = None, **settings: Any) -> Self:
        """The plan with its defaults, but without the seed and what `completed` adds. None stands for a default."""
        if population is not None and algorithm is not None:
            raise InputError("population is for the default search; give it to the algorithm that you have named")
        algorithm = algorithm if population is None else {"population": population}
        request = _Request(algorithm, objective, settings)
        try:
            plan = cls(**{name: value for name, value in settings.items() if value is not None})
            tables: tuple[Any, ...] = several(algorithm) or ({},)
            if len(tables) > 1 and any(
                isinstance(table, Mapping) and is_ranks(lower_keys(table).get("population")) for table in tables
            ):
                raise SettingError("should be a number in a list of algorithms", ("algorithm", "population"))
            scope = Scope(plan.space, plan.ranking, objective, plan.is_asynchronous, plan.noisy)
            plan = plan.replace(algorithm=[plan._with_kind(table, scope) for table in tables])
        except SettingError as error:
            raise SettingError(error.problem, error.keys) from None
        plan._check()
        model, algorithms = plan.model.resolve(tuple(algorithm.resolve(scope) for algorithm in plan.algorithms), scope)
        for resolved in algorithms:
            resolved.check(scope)
        if implied := getattr(objective, "implied_constraints", ()):
            plan = plan.replace(constraints=(*several(plan.constraints or None), *implied))
        stop = plan.stop.resolve(algorithms[0].usual_stop(plan.space))
        space = as_given_to(objective, plan.space)
        resolved_parts = {"space": space, "model": model, "algorithm": algorithms, "stop": stop}
        plan = plan.model_copy(update=resolved_parts | {"_request": request})
        _ = plan._linear_repair  # It refuses linear constraints that cannot be kept.
        return plan

    def completed(self, ranks: int, stored: Mapping[str, Any] | None = None) -> Self:
        """With what depends on the ranks that evaluate, and on the `stored` job of a run that is resumed.

        That run keeps the algorithm that was the default when it began, and the population that "ranks" stood for.
        """
        request: _Request = vars(self)["_request"]
        if (table := request.table) is None:
            return self
        then = stored["algorithm"] if stored and isinstance(stored["algorithm"], Mapping) else {}
        changes = {}
        if is_ranks(table.get("population")):
            least = self.model.migrants + 2 if isinstance(self.model, Islands) else 1
            changes["population"] = then.get("population") or max(
                -(-ranks // (self.tiling(1).shape[0] * self.cases)), least
            )
        if stored and then and "kind" not in table and had_default(stored) and then["kind"] != self.algorithms[0].kind:
            changes["kind"] = then["kind"]
        if not changes:
            return self
        plan = self.of(table | changes, request.objective, **request.settings | {"seed": self.seed})
        return plan.model_copy(update={"_request": request})

    @property
    def has_default_algorithm(self) -> bool:
        table = vars(self)["_request"].table
        return table is not None and "kind" not in table

    def _with_kind(self, table: Any, scope: Scope) -> Any:
        if not isinstance(table, Mapping):
            return table
        table = {key: value for key, value in table.items() if not (key.lower() == "population" and is_ranks(value))}
        if "kind" in lower_keys(table):
            return table
        return {"kind": default_kind(scope, self.model, lower_keys(table).keys()), **table}

    def _check(self) -> None:
        if self.noisy and any(algorithm.learning for algorithm in self.algorithms):
            raise InputError("a local search would climb the noise of a noisy objective; use repeats instead")
        if self.penalty and not self.constraints:
            raise InputError("a penalty needs constraints")
        if not self.constraint_functions:  # The names of their values are known only once those are counted.
            self._check_tolerance()
        if self.stop.target is not None and self.ranking.objectives > 1:
            raise InputError("a target needs one objective; stop by generations, evaluations, seconds, stall or a rule")
        if self.start == "latin_hypercube" and not len(self.space.varied):
            raise InputError(f'this {self.space.kind} space has no axes for a Latin hypercube; use start = "uniform"')
        if self.track and (not isinstance(self.space, BitString) or self.ranking.objectives > 1):
            raise InputError("to track schemata, a run needs bit strings and one objective")
        if len(self.track or ()) > _MOST_TRACKED:
            raise InputError(f"at most {_MOST_TRACKED} schemata can be tracked")
        for schema in self.track or ():
            schema.padded(self.space.genes)
        if self.repair and isinstance(self.space, TaggedBits):
            raise InputError("a repair would lose the order of tagged bits; use constraints, or a bits space")

    def _check_tolerance(self) -> None:
        check_tolerance(self.constraints or (), self.constraint_widths, self.tolerance, self.other_names)

    @property
    def is_asynchronous(self) -> bool:
        return isinstance(self.model, Global) and self.model.asynchronous

    @property
    def algorithms(self) -> tuple[Strategy, ...]:
        return several(self.algorithm)

    def seeded(self, otherwise: int | None = None) -> Self:
        seeds = (self.seed, otherwise, secrets.randbits(32))
        return self.model_copy(update={"seed": next(seed for seed in seeds if seed is not None)})

    def with_constraints_counted(self, batch: BatchMode, stored: Mapping[str, Any] | None = None) -> Self:
        """The functions are called to count their values. A `stored` run that keeps only the violation goes on so."""
        plan = self
        if functions := self.constraint_calls(batch):
            plan = self._updated(constraint_widths=functions.counted_widths(self.repairer(batch)))
            plan._check_tolerance()
        if (
            stored
            and self.constraints
            and stored["layout"]["values"] == self.ranking.objectives + 1
            and not self.outputs
        ):
            return plan._updated(ranking=Ranking(self.ranking.goals, constrained=True, penalty=self.penalty))
        return plan

    def _updated(self, **changes: Any) -> Self:
        """A copy that works out its limits and its ranking anew."""
        plan = self.model_copy()
        for name in ("limits", "ranking"):
            vars(plan).pop(name, None)
        vars(plan).update(changes)
        return plan

    def constraint_calls(self, batch: BatchMode) -> Constraints | None:
        if not (functions := self.constraint_functions):
            return None
        return Constraints(functions, self.constraint_widths, self.space, take_batch=bool(batch))

    def tiling(self, ranks: int) -> Tiling:
        return self.model.tiling(self.algorithms[0].population, ranks)

    @property
    def columns(self) -> dict[str, Column]:
        columns = self.model.columns(self.space)
        for algorithm in self.algorithms:
            columns |= algorithm.columns(self.space)
        is_baldwinian = any(a.local_search and not a.local_search.lamarckian for a in self.algorithms)
        return columns | ({"learned": lambda genes, _: genes} if is_baldwinian else {})

    @property
    def individual(self) -> Population:
        return empty_population(self.space, self.ranking, self.columns)

    @property
    def layout(self) -> dict[str, Any]:
        """The shape of the stored state."""
        steps = max(algorithm.steps_per_generation for algorithm in self.algorithms)
        return {"columns": sorted(self.columns), "values": self.ranking.width, "steps": steps}

    def repairer(self, batch: BatchMode) -> Callable[[Array, Array], None] | None:
        """The linear constraints come last, so that they hold whatever the user's repair does."""
        users = repairer(self.repair, self.space, batch) if self.repair else None
        return partial(self._linear_repair, users or self.space.repair) if self._linear_repair else users

    def meets_linear_constraints(self, genes: Array) -> Array:
        return self._linear_repair.holds(genes) if self._linear_repair else np.ones(len(genes), bool)

    @cached_property
    def _linear_repair(self) -> LinearRepair | None:
        return linear_repair(self.space, self.constraint_functions, self.constraint_widths, self.limits)

    def local_population(
        self, x0: Array, tiling: Tiling, owners: Comm, batch: BatchMode, objective: Any = None
    ) -> LocalPopulation:
        assert self.seed is not None
        repair = self.repairer(batch)
        setup = Setup(
            self.space,
            self.ranking,
            self.algorithms,
            self.columns,
            tiling,
            self.seed,
            self.start,
            x0,
            repair,
            objective,
        )
        return self.model.local_population(setup, owners)


@dataclass(frozen=True)
class Task:
    """A plan, and the problem that it is for."""

    plan: Plan
    function: Any  # or a Command
    batch: BatchMode = False
    args: tuple[Any, ...] = ()
    x0: Any = None
    problem: dict[str, Any] = field(default_factory=dict)  # where the function comes from, for people to read
    fingerprints: dict[str, str] = field(default_factory=dict)  # of the files that it depends on
    job_folder: Path | None = None  # where its job file lies; a Python call has none
    reuse: Any = None
    evaluates_all: bool = False  # Every point is tried and recorded, however cheap it is and however many fail.
    keeps_files: bool = False  # A command's files are kept for each point of the first population.

    def with_plan(self, plan: Plan) -> Self:
        return replace(self, plan=plan)
