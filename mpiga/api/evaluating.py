"""`evaluate`."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

from numpy.typing import ArrayLike

from mpiga.api.keywords import Keywords, check_flag
from mpiga.api.minimize import options_of, task_of
from mpiga.core.errors import InputError
from mpiga.evaluation.command import Command
from mpiga.run.given_points import NO_SEARCH, evaluation_of
from mpiga.run.plan import Task
from mpiga.run.result import Result
from mpiga.run.session import solve
from mpiga.spaces import Space


def evaluate(
    objective: Callable[..., Any] | Command,
    space: Space | Mapping[str, Any] | ArrayLike,
    points: Any = None,
    *,
    sample: int | None = None,
    keep_files: bool = False,
    **keywords: Unpack[Keywords],
) -> Result:
    """Evaluate given points or a sample, with no search. Under `mpiexec` all ranks share the work.

    The result's `population` has the points in their order, and `population_fun` their values.

    Args:
        objective: As for `minimize`.
        space: As for `minimize`.
        points: A point, one in each row, or a CSV file; or a run, as its result or folder, for its best point or front.
        sample: Evaluate a Latin hypercube of so many points instead.
        keep_files: Keep a command's files for each point, under points/ in the run folder.
        keywords: Those of `minimize` that do not steer a search. By default `output` is a new folder under runs/.
    """

    def load() -> Task:
        for name in keywords.keys() & {*NO_SEARCH, "population"}:
            raise InputError(f"evaluate makes no search, so it takes no {name}")
        check_flag("keep_files", keep_files)
        if keep_files and keywords.get("output") is False:
            raise InputError("keep_files needs a run folder, so leave out output=False")
        task = task_of("minimize", objective, space, {**keywords, **NO_SEARCH})
        return evaluation_of(task, points, sample, keep_files=keep_files)

    output = keywords.get("output")
    return solve(load, options_of({**keywords, "output": True if output is None else output}))
