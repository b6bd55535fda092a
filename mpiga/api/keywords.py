"""The keywords of the Python interface."""

import os
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from mpiga.algorithms import Strategy
from mpiga.core.errors import InputError, unknown
from mpiga.core.ranking import Goal
from mpiga.evaluation.callers import Context
from mpiga.evaluation.calls import BatchMode
from mpiga.models import Model
from mpiga.models.setup import Start
from mpiga.run.stop import Checkpoint, Stop
from mpiga.run.stop_check import Callback


class SearchKeywords(TypedDict, total=False):
    algorithm: Strategy | Sequence[Strategy] | None
    population: int | Literal["ranks"] | None
    model: Model | None
    seed: int | None
    x0: Any
    start: Start
    objectives: int | Sequence[str] | Mapping[str, Goal] | None
    constraints: Any
    tolerance: float | Mapping[str, float] | None
    outputs: Sequence[str] | int | None
    penalty: float | None
    repair: Callable[..., Any] | None
    track: str | Sequence[str] | None


class Keywords(SearchKeywords, total=False):
    stop: Stop | None
    checkpoint: Checkpoint | None
    batch: BatchMode
    args: tuple[Any, ...]
    callback: Callback | None
    output: str | os.PathLike[str] | Literal[False] | None
    resume: bool
    accept_change: bool
    keep_values: bool
    comm: Any
    on_failure: Literal["stop", "retry", "rank_last"] | None
    retries: int | None
    timeout: float | None
    overdue: float | None
    isolate: bool
    cache: bool | int
    noisy: bool
    repeats: int
    finalists: int
    final_repeats: int
    setup: Callable[[Context], Any] | None
    ranks_per_evaluation: int
    scenarios: Iterable[Any] | Mapping[str, Any] | int | None
    combine: Literal["mean", "sum", "worst"] | Callable[[Any], float] | None
    reuse: Any


_FLAGS = {"resume", "accept_change", "keep_values"}  # No class of settings checks these.

# What users of SciPy, DEAP and pymoo are used to.
_ELSEWHERE = {
    "use stop=mpiga.Stop(generations=...), or its evaluations, seconds, target or stall": (
        "maxiter maxfun maxfev ngen n_gen generations evaluations termination tol atol"
    ),
    "use population, or algorithm=mpiga.DE(population=...)": "popsize pop_size strategy recombination",
    "use algorithm=mpiga.Generational(crossover=..., mutation=...)": "cxpb mutpb crossover mutation",
    "start the script with `mpiexec -n 4 python`, and all ranks evaluate": "workers n_jobs pool ranks",
    "use batch=True, with a candidate in each row": "vectorized elementwise",
    "use seed": "rng random_state",
    "use objectives, or maximize": "weights n_obj",
    "use x0, or start": "init sampling",
    "use an Integers or a Parameters space": "integrality",
    "use callback=print, or `mpiga run`": "verbose disp",
}


def check_keywords(given: Mapping[str, Any], allowed: Any) -> dict[str, Any]:
    for name in given.keys() - allowed.__annotations__.keys():
        if cure := next((cure for cure, names in _ELSEWHERE.items() if name in names.split()), None):
            raise InputError(f"unknown keyword {name!r}; {cure} (see docs/porting.md)")
        raise InputError(unknown("keyword", name, allowed.__annotations__))
    for name in given.keys() & _FLAGS:
        check_flag(name, given[name])
    return dict(given)


def check_flag(name: str, value: Any) -> None:
    """Text such as "no" would count as true."""
    is_flag = np.isscalar(value) and value in (True, False)
    if value is not None and not is_flag:
        raise InputError(f"{name} should be True or False (got {reprlib.repr(value)})")
