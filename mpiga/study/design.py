"""A sweep file: a job file, with a [sweep] table that says how to vary it."""

import copy
import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from mpiga.core.errors import InputError
from mpiga.core.settings import Natural, SettingError, Settings, lower_keys
from mpiga.evaluation.callers import Context
from mpiga.job import make_task, read_job
from mpiga.job.overrides import merged, nested
from mpiga.run.evaluators import make_caller
from mpiga.run.inputs import Inputs, describe_job
from mpiga.run.plan import Task
from mpiga.run.seeding import first_genomes

_MOST_RUNS = 1_000_000


class Sweep(Settings):
    seeds: Annotated[tuple[Natural, ...], Field(min_length=1)] = tuple(range(1, 11))
    # By name: tables that change the job; or for a problem, the path of a job or instance file.
    problems: dict[str, dict[str, Any] | str] = Field(default={})
    settings: dict[str, dict[str, Any]] = Field(default={})
    grid: dict[str, Any] = Field(default={})  # lists of values by key, of which all combinations are run

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_or_list(cls, seeds: Any) -> Any:
        if isinstance(seeds, int):
            if not 1 <= seeds <= _MOST_RUNS:
                raise SettingError(f"should be a list, or a count from 1 to {_MOST_RUNS:,}")
            return tuple(range(1, seeds + 1))
        if isinstance(seeds, str) and (span := re.fullmatch(r"(\d{1,18})-(\d{1,18})", seeds.strip())):
            return tuple(range(int(span[1]), int(span[2]) + 1)[: _MOST_RUNS + 1])
        if isinstance(seeds, list) and len(set(map(str, seeds))) < len(seeds):
            raise SettingError("should all differ")
        return seeds


@dataclass(frozen=True)
class Group:
    """The runs of one setting on one problem."""

    problem: str
    setting: str
    task: Task
    seeds: tuple[int, ...]
    home: Path  # within the study. It is named after the settings and all that the user has named.

    def run(self, seed: int) -> tuple[Task, Path]:
        return self.task.with_plan(self.task.plan.model_copy(update={"seed": seed})), self.home / f"seed-{seed}"


def read_groups(path: Path, overrides: Sequence[str]) -> list[Group]:
    """Loads every combination, so that a bad one is refused before any runs."""
    common = read_job(path, overrides)
    if not isinstance(table := common.pop("sweep", None), dict):
        raise InputError(f"{path} needs a [sweep] table, with at least `seeds = 10`")
    try:
        sweep = Sweep(**table)
    except SettingError as error:
        raise InputError(f"{path}: {SettingError(error.problem, ('sweep', *error.keys))}") from None
    axes, problems = dict(_axes(sweep.grid)), sweep.problems or {path.stem: {}}
    count = len(sweep.seeds) * len(problems) * (len(sweep.settings) or 1) * math.prod(map(len, axes.values()))
    if count > _MOST_RUNS:
        raise InputError(f"{path} makes {count:,} runs, and the limit is {_MOST_RUNS:,}")
    groups = []
    for (problem, given), (setting, changes) in itertools.product(problems.items(), _settings(sweep, axes)):
        source = path.parent / given if isinstance(given, str) else path
        tables = merged(read_job(source), common) if isinstance(given, str) else merged(common, given)
        try:
            task = make_task(copy.deepcopy(merged(tables, changes)), source)
            home = Path(_slug(problem), _slug(setting), _digest(task))
        except InputError as error:
            raise InputError(f"{error} (problem {problem!r}, setting {setting!r})") from None
        groups.append(Group(problem, setting, task, sweep.seeds, home))
    if len({group.home for group in groups}) < len(groups):
        raise InputError(f"{path} has the same setting twice, under one name or nearly so")
    return groups


def _axes(grid: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """A key may be quoted as a whole, or dotted."""
    lower_keys(grid)  # It refuses a key that is given twice. The spelling stays, since it may be a user's name.
    for key, values in grid.items():
        if isinstance(values, dict):
            yield from _axes(values, f"{prefix}{key}.")
        elif isinstance(values, list) and values:
            yield prefix + key, values
        else:
            raise InputError(f"sweep.grid.{prefix}{key} should be a list of values")


def _settings(sweep: Sweep, axes: dict[str, list[Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for (name, changes), *values in itertools.product((sweep.settings or {"": {}}).items(), *axes.values()):
        for key, value in zip(axes, values, strict=True):
            changes = merged(changes, nested(key, value))
            last = key.lower().rpartition(".")[2]
            word = key.lower() if sum(other.lower().endswith(last) for other in axes) > 1 else last
            name = f"{name} {word}={json.dumps(value, default=str).strip(chr(34))}".strip()
        yield name or "default", changes


def _slug(name: str) -> str:
    return "-".join(re.findall(r"[\w=]+(?:\.\d+)?", name))[:80] or "unnamed"


def _digest(task: Task) -> str:
    """Also refuses what a run would."""
    if task.plan.ranks_per_evaluation > 1:
        raise InputError("each run of a sweep has one rank; for ranks_per_evaluation, use `mpiga sbatch --seeds`")
    make_caller(task, Context())
    task.plan.with_constraints_counted(task.batch)
    job = describe_job(task, Inputs(task, first_genomes(task.plan, task.x0)), None)
    whole = job | {"seed": None, "checkpoint": None, "problem": None}
    del whole["has_default_algorithm"]
    return hashlib.sha256(json.dumps(whole).encode()).hexdigest()[:10]
