"""Evaluating given points, as a run whose first population they are and which ends there."""

import dataclasses
import os
import reprlib
from typing import Any

import numpy as np

from mpiga.algorithms import Results, Strategy
from mpiga.core.errors import InputError
from mpiga.core.scalars import native
from mpiga.evaluation.command import Command
from mpiga.run.loading import load
from mpiga.run.plan import Task
from mpiga.run.read_points import PointTable, is_table, path_of
from mpiga.run.result import Result
from mpiga.run.stop import Stop
from mpiga.spaces import Space

_MOST_POINTS = 2**31


class GivenPoints(Strategy):
    """It suits any space, objectives and number of points, as it never has to propose one."""

    takes_several_objectives = True

    def ask(self, count: int) -> Any:
        raise NotImplementedError

    def tell(self, results: Results) -> None:
        pass


# In the class body this would offer the kind to job files, where it could not search.
GivenPoints.kind = "given_points"

# These take the place of the settings of a search. None stands for the default.
NO_SEARCH: dict[str, Any] = {"algorithm": GivenPoints(1), "stop": Stop(0)} | dict.fromkeys(
    ("model", "start", "track", "x0")
)


def evaluation_of(task: Task, points: Any, sample: int | None, *, keep_files: bool) -> Task:
    """`task` has been made with the settings in `NO_SEARCH`."""
    if (points is None) == (sample is None):
        raise InputError("give either points (a CSV file or a run folder) or the size of a sample (--sample, sample=)")
    if keep_files and not isinstance(task.function, Command):
        raise InputError("only a command has files to keep, and this objective is a function")
    space = task.plan.space
    x0, count = (None, _checked_size(sample)) if points is None else _counted(points, space)
    changes = {
        "algorithm": (GivenPoints(count),),
        "start": "latin_hypercube" if points is None and len(space.varied) else "uniform",
        "cache": False,  # A point that is given twice has two rows in the record.
        "finalists": 0,
    }
    plan = task.plan.model_copy(update=changes)
    return dataclasses.replace(task, plan=plan, x0=x0, evaluates_all=True, keeps_files=keep_files)


def _checked_size(sample: Any) -> int:
    size = native(sample)
    if type(size) is not int or not 1 <= size <= _MOST_POINTS:
        raise InputError(f"sample should be a whole number from 1 to {_MOST_POINTS:,} (got {reprlib.repr(sample)})")
    return size


def _counted(points: Any, space: Space) -> tuple[Any, int]:
    """The points in a form that `x0` takes, and how many they are."""
    if isinstance(points, str | os.PathLike):
        path = path_of(points)
        if is_table(path):
            return path, len(PointTable(path, space).genomes())
        points = load(path)
    if isinstance(points, Result):
        if np.isnan(points.fun).all():
            raise InputError("that run has no best point, as none of its evaluations has succeeded")
        try:
            return points.x, len(space.encode(points.x))
        except InputError as error:
            raise InputError(f"that run's result does not fit this space: {error}") from None
    is_empty = isinstance(points, list | tuple) and not points
    count = 0 if is_empty else len(space.encode(points))
    if not count:
        raise InputError("there are no points to evaluate")
    return points, count
