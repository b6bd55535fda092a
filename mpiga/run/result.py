"""What a run returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mpiga.core import tables
from mpiga.core.arrays import Array, Table
from mpiga.core.errors import InputError, unknown
from mpiga.core.hypervolume import hypervolume_of_result
from mpiga.core.margins import by_name
from mpiga.core.on_bounds import on_bounds

if TYPE_CHECKING:
    from mpiga.core.limits import Limits

FACTS = ("nfev", "nit", "message", "seed", "failures", "violation", "seconds", "final_nfev")
_RECORD_TABLES = ("evaluations", "record")


@dataclass
class Result:
    """With several objectives, `x` and `fun` have a row for each point of the front."""

    x: Any  # the best point found; empty if no evaluation has succeeded
    fun: Any  # its value
    violation: float  # the sum of the amounts by which constraints are missed
    nfev: int  # evaluations
    nit: int  # completed generations after the first population
    message: str  # why the run ended; empty while it goes on
    seed: int
    failures: int  # evaluations that gave NaN or None
    seconds: float  # of search, over all resumes, without start-up
    # Columns: generation, evaluations, failures, best (so far), mean (of the population's finite values).
    # Several objectives have no best. Up to four have the hypervolume of the front so far, in some generations.
    history: Table = field(repr=False)
    improvements: Table = field(repr=False)  # number, evaluation, fun, feasible
    # Of tracked schemata. Columns: generation; count and mean, of all and then of each; the least and greatest value.
    census: Table = field(repr=False)
    settings: dict[str, Any] = field(repr=False)  # as the tables of a job, with all defaults filled in
    _limits: Limits = field(repr=False)
    _constraint_values: Array = field(repr=False)  # one for each limit; for a front, a row of them for each point
    outputs: dict[str, Any] = field(repr=False)  # by name; for a front, an array with a value for each point
    stderr: Any = None  # of a noisy run: the standard error of `fun`, which is then a mean of fresh evaluations
    final_nfev: int = 0  # those evaluations, which no budget counts
    output: Path | None = None  # the run folder
    objectives: tuple[str, ...] = field(default=("fun",), repr=False)  # their names
    reference_point: Array | None = field(default=None, repr=False)  # of the hypervolume, if the run has one
    is_root: bool = field(default=True, repr=False)
    _load: Callable[[], tuple[Any, Array]] | None = field(default=None, repr=False)
    _load_table: Callable[[str], Table] | None = field(default=None, repr=False)

    @property
    def feasible(self) -> bool:
        return self.violation == 0

    @property
    def constraints(self) -> dict[str, Any]:
        """The value of each constraint by its name. For a front it is an array, with one for each point."""
        return by_name(self._limits.names, self._constraint_values)

    @property
    def margins(self) -> dict[str, Any]:
        """How far each of those values lies from its nearer limit. It is below 0 where the constraint is missed."""
        return by_name(self._limits.names, self._limits.margins(self._constraint_values))

    @property
    def specifications(self) -> dict[str, str]:
        """The limits of each constraint in words, such as ">= 75"."""
        return {limit.name: limit.specification for limit in self._limits.each}

    @property
    def on_bounds(self) -> dict[str, str]:
        """By name, "low" or "high" for each variable that lies on that bound at `x`, or for most of a front."""
        return on_bounds(self.settings["space"], self.x)

    @property
    def hypervolume(self) -> float | None:
        """That of `fun`, up to the `reference_point`."""
        if self.reference_point is None:
            return None
        return hypervolume_of_result(self.fun, self.violation, self.reference_point, self.settings)

    @property
    def population(self) -> Any:
        """The last complete generation, a point in each row; None on ranks other than 0."""
        return self._population[0]

    @property
    def population_fun(self) -> Array | None:
        if (values := self._population[1]) is None:
            return None
        return values[:, : len(self.objectives)] if len(self.objectives) > 1 else values[:, 0]

    @property
    def population_violation(self) -> Array | None:
        return (
            None if (values := self._population[1]) is None else values[:, len(self.objectives) :][:, -1:].sum(axis=1)
        )

    @cached_property
    def _population(self) -> tuple[Any, Array] | tuple[None, None]:
        # Unpacked bits take eight times the memory, so they wait until someone asks.
        load, self._load = self._load, None
        return load() if load else (None, None)

    def table(self, name: str) -> Table:
        """Flat columns, as for `pandas.DataFrame`: history, improvements, population, evaluations, record or front."""
        if name in ("history", "improvements"):
            return tables.flattened(getattr(self, name), self.objectives)
        if name == "front" and len(self.objectives) > 1:
            constraints = self._constraint_values
            violation = [self._limits.violation(constraints)] if self._limits else []
            return self._table_of(self.x, np.column_stack([self.fun, constraints, *self.outputs.values(), *violation]))
        if name == "population" and (values := self._population[1]) is not None:
            return self._table_of(self.population, values)
        if name in _RECORD_TABLES and self._load_table:
            return self._load_table(name)
        if name in ("population", *_RECORD_TABLES):
            raise InputError(
                f"the table {name} is only on rank 0" + ", of a run that has a folder" * (name != "population")
            )
        known = ["history", "improvements", "population", *_RECORD_TABLES, *["front"] * (len(self.objectives) > 1)]
        raise InputError(unknown("table", name, known))

    def _table_of(self, points: Any, values: Array) -> Table:
        return tables.of_points(points, {}, tables.of_values(values, self.objectives, self._limits, list(self.outputs)))

    def summary(self) -> dict[str, Any]:
        """The single facts, in plain Python types."""
        names = ("x", "fun", "stderr", *FACTS, "constraints", "margins", "specifications", "outputs", "on_bounds")
        return {name: plain(getattr(self, name)) for name in names}


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: plain(column) for name, column in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value
