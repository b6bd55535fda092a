"""Job files: the Python call, written as TOML."""

import contextlib
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mpiga.core.errors import InputError, unknown
from mpiga.core.files import read_text
from mpiga.core.functions import relative_to
from mpiga.core.ranking import Ranking
from mpiga.core.settings import SettingError, lower_keys, several
from mpiga.job.overrides import apply_override
from mpiga.job.problem import INSTANCE_SUFFIXES, PLAN_KEYS, Instance, Problem
from mpiga.operators import Scope
from mpiga.problems.eax.opening import short_tours
from mpiga.run.plan import Plan, Task
from mpiga.run.read_points import path_of

_LARGEST_FILE = 2**26
_MOST_START_CITIES = 10**6  # in all of the tours that an instance file starts with: a second or so
_KEYS = ("problem", "x0", "reuse", *(name for name in Plan.model_fields if name not in PLAN_KEYS))


def load_job(path: Path, overrides: Sequence[str] = ()) -> Task:
    """The task in a job file, or a default one for an instance file. An override is `dotted.key=value`."""
    return make_task(read_job(path, overrides), path)


def read_job(path: Path, overrides: Sequence[str] = ()) -> dict[str, Any]:
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a job file, such as job.toml")
    is_instance = path.suffix.lower() in INSTANCE_SUFFIXES
    tables = {"problem": {"file": path.name}} if is_instance else _read(path)
    for override in overrides:
        apply_override(tables, override)
    return lower_keys(tables)


def make_task(tables: dict[str, Any], path: Path) -> Task:
    """It uses up the tables."""
    with settings_of(path):
        task = _task(lower_keys(tables), path.parent)
    if path.suffix.lower() in INSTANCE_SUFFIXES and task.x0 is None and task.plan.algorithms[0].kind != "eax":
        count = min(task.plan.algorithms[0].population, _MOST_START_CITIES // task.plan.space.size)
        is_constrained = len(task.plan.constraints or ()) > len(getattr(task.function, "implied_constraints", ()))
        ranking = Ranking(task.plan.ranking.goals, constrained=is_constrained)
        if count and task.function.algorithm_for(Scope(task.plan.space, ranking)):
            return replace(task, x0=short_tours(task.function, count))
    return task


@contextlib.contextmanager
def settings_of(path: Path) -> Iterator[None]:
    """Within this, files are looked for beside the job, and an error in a setting names it."""
    try:
        with relative_to(path.parent):
            yield
    except SettingError as error:
        raise InputError(f"{path}: {SettingError(error.problem, error.keys)}") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        return lower_keys(tomllib.loads(read_text(path, _LARGEST_FILE)))
    except tomllib.TOMLDecodeError as error:
        hint = "" if path.suffix.lower() == ".toml" else f"; an instance file ends in {' or '.join(INSTANCE_SUFFIXES)}"
        raise InputError(f"{path} is not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise InputError(f"{path} nests its values hundreds deep") from None


def _task(tables: dict[str, Any], folder: Path) -> Task:
    for key in tables:
        if key == "sweep":
            raise SettingError("this is a study, so run it with `mpiga sweep`")
        if key not in _KEYS:
            is_misplaced = key in Problem.model_fields
            raise SettingError(f"{key!r} belongs in [problem]" if is_misplaced else unknown("key", key, _KEYS))
    for key in ("problem", "space"):
        if not isinstance(tables.setdefault(key, {}), dict):
            raise SettingError(f"should be a table, [{key}]", (key,))
    try:
        instance = Instance.read(tables["problem"], folder)
        problem = Problem.of(tables.pop("problem"))
    except SettingError as error:
        raise SettingError(error.problem, ("problem", *error.keys)) from None
    loaded, x0 = problem.load(folder, instance), tables.pop("x0", None)
    space = loaded.space_table(lower_keys(tables["space"]))
    x0 = folder / x0 if isinstance(x0, str) else x0
    reuse = [folder / path_of(it) if isinstance(it, str) else it for it in several(tables.pop("reuse", None))]
    plan = Plan.of(**tables | {"objective": loaded.function, "goal": loaded.goal, "space": space} | problem.aim())
    loaded.check(plan.space)
    batch, args = getattr(instance, "batch", problem.batch), () if problem.reader else problem.args
    return Task(plan, loaded.function, batch, args, x0, problem.source(), loaded.fingerprints, folder, reuse or None)
