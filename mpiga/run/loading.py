"""A stored run as a result again. It runs none of the job's code."""

import functools
import json
import os
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mpiga.result import FACTS, Result
from mpiga.run import report
from mpiga.spaces import Parameters, Space
from mpiga.storage import folder

if TYPE_CHECKING:
    from mpiga.storage.format import Stored


def load(path: str | os.PathLike[str]) -> Result:
    """The result in a run folder, as of its last checkpoint. It is safe while the run is live."""
    with closing(folder.read(Path(path).expanduser())) as stored:
        return result_of(stored)


def result_of(stored: Stored) -> Result:
    job, best, path = stored.job, stored.tree["best"], stored.path.parent
    space, names = Space.described(job["space"]), objective_names(job)
    x, fun, stderr = best["x"], best["fun"], best.get("stderr")
    if isinstance(space, Parameters):
        x = json.loads(x[0])
        x = x if len(names) == 1 else {name: np.array(column, _type_of(space, name)) for name, column in x.items()}
    return Result(
        x=x,
        fun=fun if np.ndim(fun) else float(fun),
        stderr=stderr if np.ndim(stderr) or stderr is None else float(stderr),
        **{name: stored.facts[name] for name in FACTS},
        history=stored.tree["history"],
        improvements=stored.tree["improvements"],
        census=stored.tree.get("census", {}),
        settings={
            name: job.get(name) for name in job if name not in ("problem", "fingerprints", "variables", "layout")
        },
        objectives=names,
        output=path,
        _load=report.from_folder(space, path.absolute(), stored.tree["state"]["steps"]),
        _load_evaluations=functools.partial(report.logged_points, space, path.absolute()),
    )


def objective_names(job: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(job["objectives"] or ["fun"])


def _type_of(space: Parameters, name: str) -> Any:
    return space.parameters[name].decode(np.zeros(0)).dtype
