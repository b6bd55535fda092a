"""A stored run as a result again. It runs none of the job's code."""

import dataclasses
import functools
import json
import os
import reprlib
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.core.errors import InputError
from mpiga.core.margins import stored_outputs
from mpiga.run import record_tables, report
from mpiga.run.result import FACTS, Result
from mpiga.run.stored_run import StoredRun, objective_names, reading
from mpiga.spaces import Parameters

_NOT_SETTINGS = ("problem", "fingerprints", "layout", "limits")


def load(path: str | os.PathLike[str]) -> Result:
    """The result in a run folder, with every evaluation that has been recorded. It is safe while the run is live."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load needs the path of a run folder (got {reprlib.repr(path)})")
    with reading(Path(path).expanduser()) as run:
        return result_of(run)


def result_of(run: StoredRun) -> Result:
    settings = {name: value for name, value in run.job.items() if name not in _NOT_SETTINGS}
    result = _saved_result(run, settings) if run.checkpoint and not run.is_outdated else None
    is_interactive = "rounds" in run.state
    if not (result and (run.is_finished or is_interactive)):
        progress = run.progress_with(run.lacking_rows())
        if not result or progress.evaluations > result.nfev:
            facts = run.facts
            message = facts["message"] if facts["status"] != "finished" else ""
            result = report.report(run.space, run.ranking, settings, progress, facts["nit"], facts["seconds"])
            result = dataclasses.replace(result, message=message)
    path = run.path.absolute()
    result.output = run.path
    result._load_table = functools.partial(record_tables.table_of, path)
    if run.has_population:
        result._load = report.from_folder(run.space, path, run.state["steps"])
    else:
        result._load = report.no_population(run.space, run.layout.values)
    return result


def _saved_result(run: StoredRun, settings: dict[str, Any]) -> Result:
    assert run.checkpoint
    tree = run.checkpoint.tree
    space = run.space
    names = objective_names(run.job)
    x, fun, stderr = map(tree["best"].get, ("x", "fun", "stderr"))
    if isinstance(space, Parameters):
        x = json.loads(x[0])
        x = x if len(names) == 1 else {name: np.array(column, _type_of(space, name)) for name, column in x.items()}
    return Result(
        x=x,
        fun=fun if np.ndim(fun) else float(fun),
        stderr=stderr if np.ndim(stderr) or stderr is None else float(stderr),
        **{name: run.facts[name] for name in FACTS},
        history=tree["history"],
        improvements=tree["improvements"],
        census=tree.get("census", {}),
        settings=settings,
        objectives=names,
        reference_point=tree.get("reference_point"),
        outputs=stored_outputs(run.job, tree["best"]),
        _limits=run.ranking.limits,
        _constraint_values=tree["best"].get("constraints", np.empty((*np.shape(fun)[:1], 0))),
    )


def _type_of(space: Parameters, name: str) -> Any:
    return space.parameters[name].decode(np.zeros(0)).dtype
