"""From a record to the result that users see."""

import functools
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from mpiga.algorithms import Search
from mpiga.arrays import Array
from mpiga.errors import RunError
from mpiga.parallel.comm import Comm
from mpiga.result import Result
from mpiga.run import stripes
from mpiga.run.plan import Plan
from mpiga.run.record import Record
from mpiga.spaces import Space
from mpiga.storage import folder

Loader = Callable[[], tuple[Array, Array]]


def report(plan: Plan, record: Record, steps: int, message: str, seconds: float) -> Result:
    assert plan.seed is not None
    best = record.best
    return Result(
        x=plan.space.decode(best.genes[None], batch=False)[0] if len(best.genes) else np.empty(0),
        fun=float(best.fun),
        nfev=int(record.evaluations),
        nit=max(steps - 1, 0),
        message=message,
        seed=plan.seed,
        failures=int(record.failures),
        seconds=seconds,
        history={name: column.copy() for name, column in record.history.items()},
        improvements={name: column.copy() for name, column in record.improvements.items()},
    )


def from_memory(search: Search, owners: Comm, steps: int) -> Loader:
    """On all owners together. Before the first step is complete there is no population."""
    population = stripes.gather(search, owners) if steps else search.population.blank(0)
    return functools.partial(_points, search.space, population.genes, population.values)


def from_folder(space: Space, path: Path, steps: int) -> Loader:
    return functools.partial(_stored_points, space, path, steps)


def _points(space: Space, genes: Array, values: Array) -> tuple[Array, Array]:
    return space.decode(genes, batch=True), values[:, 0]


def _stored_points(space: Space, path: Path, steps: int) -> tuple[Array, Array]:
    with closing(folder.read(path)) as stored:
        if stored.tree["state"]["steps"] != steps:
            raise RunError(f"the run in {path} has gone on since this result, and its population with it")
        columns = stored.stripe(0, stored.size)
    return _points(space, columns["genes"], columns["values"])
