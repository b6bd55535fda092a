"""`minimize` and `maximize`."""

import os
import reprlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from numpy.typing import ArrayLike

from mpiga.algorithms import Algorithm
from mpiga.errors import InputError, unknown
from mpiga.evaluation.objective import BatchMode
from mpiga.models import Model
from mpiga.ranking import Goal
from mpiga.result import Result
from mpiga.run.driver import Callback
from mpiga.run.plan import Plan, Task
from mpiga.run.session import Options, solve
from mpiga.run.stop import Checkpoint, Stop
from mpiga.spaces import Space


class Keywords(TypedDict, total=False):
    algorithm: Algorithm | None
    model: Model | None
    stop: Stop | None
    checkpoint: Checkpoint | None
    seed: int | None
    batch: BatchMode
    args: tuple[Any, ...]
    x0: ArrayLike | None
    callback: Callback | None
    output: str | os.PathLike[str] | Literal[False] | None
    resume: bool
    accept_change: bool
    comm: Any


def minimize(objective: Callable[..., Any], space: Space | ArrayLike, **keywords: Unpack[Keywords]) -> Result:
    """Search `space` for the point where `objective(x, *args)` is least.

    Under `mpiexec` every rank makes this call, and every rank gets the result.

    Args:
        objective: Returns a number. NaN and None rank last.
        space: `Bits`, `Reals`, `Integers` or `Permutation`; a list of (low, high) pairs means `Reals`.
        algorithm: By default `Generational()`, with operators that suit the space.
        model: `Global()` (the default), `Islands(...)` or `Cellular(...)`.
        stop: When to end; see `Stop`.
        checkpoint: How often to save; see `Checkpoint`.
        seed: By default one is drawn, and reported in the result.
        batch: If True, the objective gets a candidate in each row and returns a value for each.
            With "packed", it gets bits 64 to a word. An objective's own `batch` attribute comes first.
        args: More arguments for the objective.
        x0: A point, or one in each row, to put in the first population.
        callback: Called on rank 0 with the result so far. Returning True ends the run.
        output: The run folder. With none, a run that lasts a minute gets one under runs/; False forbids that.
        resume: Go on from the run in `output`, if there is one.
        accept_change: Resume even though the objective or an operator has changed.
        comm: The mpi4py communicator to run on; by default all ranks.

    Raises:
        InputError: For bad settings, on every rank.
        RunError: If the run cannot go on.
        Stopped: After Ctrl-C, with what was found as its `result`.
    """
    return _optimize("minimize", objective, space, dict(keywords))


def maximize(objective: Callable[..., Any], space: Space | ArrayLike, **keywords: Unpack[Keywords]) -> Result:
    """Search `space` for the point where `objective(x, *args)` is greatest. See `minimize` for the keywords."""
    return _optimize("maximize", objective, space, dict(keywords))


def _optimize(goal: Goal, objective: Callable[..., Any], space: Space | ArrayLike, given: dict[str, Any]) -> Result:
    def load() -> Task:
        for name in given.keys() - Keywords.__optional_keys__:
            raise InputError(unknown("keyword", name, Keywords.__annotations__))
        if not isinstance(output, Path | bool | None):
            raise InputError(f"output should be a path or False (got {reprlib.repr(output)})")
        plan = Plan.of(goal=goal, space=space, **{name: given[name] for name in Plan.model_fields if name in given})
        args = given.get("args", ())
        name = getattr(objective, "__qualname__", type(objective).__qualname__)
        return Task(
            plan,
            objective,
            given.get("batch", False),
            args if isinstance(args, tuple) else (args,),
            given.get("x0"),
            {"objective": name},
        )

    output = given.get("output")
    output = Path(output) if isinstance(output, str | os.PathLike) else output
    passed_on = {name: given[name] for name in ("resume", "accept_change", "callback", "comm") if name in given}
    return solve(load, Options(output, **passed_on))
