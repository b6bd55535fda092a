"""From a run's progress to the result that users see."""

import functools
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.errors import RunError
from mpiga.core.hypervolume import signs_of
from mpiga.core.margins import by_name, margins_in, tightest
from mpiga.core.population import evaluated_genes
from mpiga.core.ranking import Ranking
from mpiga.models import LocalPopulation
from mpiga.run import stripes
from mpiga.run.progress import Progress
from mpiga.run.result import Result
from mpiga.run.stored_run import objective_names
from mpiga.spaces import Space
from mpiga.storage import folder

Loader = Callable[[], tuple[Any, Array]]
_MISSES_IN_MESSAGE = 3


def report(
    space: Space, ranking: Ranking, settings: dict[str, Any], progress: Progress, generation: int, seconds: float
) -> Result:
    history = {name: column.copy() for name, column in progress.history.items()}
    fun: Any
    if ranking.objectives > 1:
        x, values = _points(space, progress.front.columns if progress.front else _no_one(space, ranking.width))
        fun = values[:, : ranking.objectives].copy()
        del history["best"]
    else:
        x = space.decode(progress.best.genes[None], batch=False)[0] if progress.has_answer else np.empty(0)
        values = progress.best.values[None] if progress.has_answer else np.full((1, ranking.width), np.nan)
        fun = float(values[0, 0])
        history["mean"] = history["mean"].ravel()
    return Result(
        x=x,
        fun=fun,
        violation=float(values[:, -1].max(initial=0)) if ranking.constrained else 0.0,
        nfev=max(int(progress.evaluations), 0),
        nit=max(generation, 0),
        message="",
        seed=settings["seed"],
        failures=int(progress.failures),
        seconds=seconds,
        objectives=objective_names(settings),
        history=history,
        improvements={name: column.copy() for name, column in progress.improvements.items()},
        census={name: column.copy() for name, column in progress.census.items()},
        settings=settings,
        reference_point=signs_of(settings) * progress.reference if len(progress.reference) else None,
        outputs=_outputs(ranking, values),
        _limits=ranking.limits,
        _constraint_values=_constraint_values(ranking, values),
    )


def _constraint_values(ranking: Ranking, values: Array) -> Array:
    return ranking.constraints(values if ranking.objectives > 1 else values[0]).copy()


def _outputs(ranking: Ranking, values: Array) -> dict[str, Any]:
    return by_name(ranking.outputs, ranking.outputs_in(values if ranking.objectives > 1 else values[0]))


def apply_finalists(space: Space, ranking: Ranking, result: Result, finalists: Table) -> None:
    """Puts the finalists' means in place of the luckiest draws."""
    objectives = ranking.objectives
    result.x, values = _points(space, finalists)
    result.fun = values[:, :objectives].copy()
    result.stderr = finalists["errors"][:, :objectives]
    result.final_nfev = int(finalists["spent"])
    result.violation = float(values[:, -1].max(initial=0)) if ranking.constrained else 0.0
    result._constraint_values = _constraint_values(ranking, values)
    result.outputs = _outputs(ranking, values)
    if objectives == 1:
        result.x = space.decode(finalists["genes"], batch=False)[0]
        result.fun = float(values[0, 0])
        result.stderr = float(result.stderr[0, 0])


def message_for(reason: str, result: Result, finalists: Table) -> str:
    """Why the run has ended, and anything that is wrong with its answer."""
    if not reason:
        return ""
    parts = [reason]
    if result.violation > 0:
        parts.append(_infeasibility(result))
    if failures := int(np.sum(finalists.get("failures", 0))):
        parts.append(f"{failures} of the answer's fresh evaluations failed, and its mean leaves those out")
    return "; ".join(parts)


def _infeasibility(result: Result) -> str:
    missed = [margin for margin in margins_in(result.summary()) if margin.is_missed]
    shown, others = tightest(missed, _MISSES_IN_MESSAGE)
    misses = "; ".join(filter(None, [*map(str, shown), others]))
    return "no feasible point was found" + f" (at the best, {misses})" * bool(misses)


def from_memory(search: LocalPopulation) -> Loader:
    """On all owners together. Until it has been founded there is no population."""
    workspace = search.workspace
    population = workspace.population.blank(0) if search.is_founding else stripes.gather(workspace, search.owners)
    return functools.partial(_points, workspace.space, population.columns)


def from_folder(space: Space, path: Path, steps: int) -> Loader:
    return functools.partial(_stored_points, space, path, steps)


def no_population(space: Space, width: int) -> Loader:
    return functools.partial(_points, space, _no_one(space, width))


def _no_one(space: Space, width: int) -> Table:
    return {"genes": space.blank(0), "values": np.empty((0, width))}


def _points(space: Space, columns: Table) -> tuple[Any, Array]:
    return space.decode(evaluated_genes(columns), batch=True), columns["values"].copy()


def _stored_points(space: Space, path: Path, steps: int) -> tuple[Any, Array]:
    with closing(folder.read(path)) as stored:
        if stored.tree["state"]["steps"] != steps:
            raise RunError(f"the run in {path} has gone on since this result, and its population with it")
        return _points(space, stored.population[:])
