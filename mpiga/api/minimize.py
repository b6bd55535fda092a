"""`minimize` and `maximize`."""

import functools
import os
import reprlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import ArrayLike

from mpiga.api.keywords import Keywords, check_keywords
from mpiga.core.errors import InputError
from mpiga.core.ranking import Goal
from mpiga.evaluation.command import Command
from mpiga.run.options import Options
from mpiga.run.plan import Plan, Task
from mpiga.run.result import Result
from mpiga.run.session import solve
from mpiga.spaces import Space


def minimize(
    objective: Callable[..., Any] | Command, space: Space | Mapping[str, Any] | ArrayLike, **keywords: Unpack[Keywords]
) -> Result:
    """Search `space` for the point where `objective(x, *args)` is least.

    Under `mpiexec` every rank makes this call, and every rank gets the result.

    Args:
        objective: Returns a number, where NaN and None rank last; or a `Command`.
        space: Such as `Bits` or `Permutation`. A list of (low, high) pairs means `Reals`, and a dict `Parameters`.
        algorithm: By default one that suits the space, the objectives and the constraints. A list is for islands.
        population: How many candidates the default search offers at once; "ranks" gives one for each rank.
        model: `Global()` (the default), `Islands(...)`, `Cellular(...)` or `Cooperative(...)`.
        objectives: For several: their count, their names, or a goal for each name. The result is then a front.
        constraints: Specifications by name, such as {"gain": ">= 75"}, for values that the objective returns after
            its own; or the count or names of such values, which are then feasible at 0 or below; or a function of x
            that is feasible there; or SciPy's `LinearConstraint` or `NonlinearConstraint`. A list may mix them.
        tolerance: How closely an equality must hold: one number, or one for each name. By default it is 1e-4.
        outputs: Names of further values that the objective returns last. They are recorded, and not optimized.
        penalty: Search by value plus this times the violation, instead of putting feasibility first.
        repair: A function that mends each point before it is evaluated.
        start: "uniform" or "latin_hypercube".
        track: Schemata, such as "11**", whose members are counted in each generation; see `mpiga.theory.tracked`.
        stop: When to end; see `Stop`.
        checkpoint: How often to save; see `Checkpoint`.
        seed: By default one is drawn, and reported in the result.
        batch: If True, the objective gets a candidate in each row and returns a value for each.
            With "packed", it gets bits 64 to a word. An objective's own `batch` attribute comes first.
        args: More arguments for the objective.
        x0: For the first population: a point, one in each row, or an earlier run as its result or folder.
        reuse: Earlier runs or CSV files of evaluations. The search starts from all of those, and pays for none again.
        callback: Called on rank 0 with the result so far. Returning True ends the run.
        output: The run folder. With none, a run that lasts a minute gets one under runs/; False forbids that.
        resume: Go on from the run in `output`, if there is one.
        accept_change: Resume even though the objective or an operator has changed. The old values of a changed
            objective then appear in no result.
        keep_values: Resume after a harmless edit, such as a comment. Some stored points are evaluated again to check.
        comm: The mpi4py communicator to run on; by default all ranks.
        on_failure: "stop", "retry" or "rank_last". By default an exception stops the run, and other failures rank last.
        retries: How often a failed evaluation is tried again first.
        timeout: Seconds after which an evaluation is ended. It isolates a function.
        overdue: Seconds after which an evaluation is reported; by default ten times the usual.
        isolate: Call the function in a child process, so that a crash costs one evaluation.
        cache: True, or how many genomes' values to keep, so that none is evaluated twice.
        noisy: The objective gets a generator after x, and the result is a mean of fresh evaluations.
        repeats: Calls that are averaged for each candidate of a noisy objective.
        finalists: How many of the best of a noisy run are evaluated again at its end.
        final_repeats: How often each of them is.
        scenarios: Cases on which each candidate is evaluated. The objective gets one of them after x.
        combine: How their values become one: "mean" (the default), "sum", "worst", or a function of the values.
        setup: Gets a `Context`, once in each evaluating process. What it returns is the objective's last argument.
        ranks_per_evaluation: This many ranks call the objective together, with their communicator after x.

    Raises:
        InputError: For bad settings, on every rank.
        RunError: If the run cannot go on.
        Stopped: After Ctrl-C, with what was found as its `result`.
    """
    return solve(functools.partial(task_of, "minimize", objective, space, keywords), options_of(keywords))


def maximize(
    objective: Callable[..., Any] | Command, space: Space | Mapping[str, Any] | ArrayLike, **keywords: Unpack[Keywords]
) -> Result:
    """Search `space` for the point where `objective(x, *args)` is greatest. See `minimize` for the keywords."""
    return solve(functools.partial(task_of, "maximize", objective, space, keywords), options_of(keywords))


def task_of(goal: Goal, objective: Any, space: Any, given: Mapping[str, Any]) -> Task:
    """It runs once the ranks have joined, so that an error on one of them is raised on all."""
    check_keywords(given, Keywords)
    if not isinstance(output := options_of(given).output, Path | bool | None):
        raise InputError(f"output should be a path or False (got {reprlib.repr(output)})")
    settings = {name: given[name] for name in (*Plan.model_fields, "population") if name in given}
    plan = Plan.of(objective=objective, goal=goal, space=space, **settings)
    args = given.get("args", ())
    args = args if isinstance(args, tuple) else (args,)
    name = getattr(objective, "__qualname__", type(objective).__qualname__)
    return Task(
        plan, objective, given.get("batch", False), args, given.get("x0"), {"objective": name}, reuse=given.get("reuse")
    )


def options_of(given: Mapping[str, Any]) -> Options:
    output: Any = given.get("output")
    is_path = isinstance(output, str | os.PathLike) and output != ""
    names = given.keys() & {"resume", "accept_change", "keep_values", "callback", "comm"}
    return Options(Path(output).expanduser() if is_path else output, **{name: given[name] for name in names})
