"""What the runs of a study have found, by a given number of evaluations."""

import math
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from mpiga.core import tables
from mpiga.core.arrays import Array, Table
from mpiga.core.display import format_point
from mpiga.core.errors import InputError
from mpiga.core.hypervolume import MOST_EXACT, hypervolume, reference_for, signs_of
from mpiga.core.margins import stored_constraints, stored_outputs
from mpiga.storage import folder


@dataclass(frozen=True)
class Run:
    seed: int
    path: Path
    facts: dict[str, Any]
    fun: float
    evaluations: Array  # at which it had each of the following feasible values as its best
    values: Array
    sign: int  # that makes lower better
    target: float | None
    front: Array  # the costs of its feasible points, if it has several objectives
    constraints: dict[str, float]  # at its best point; a front has none
    margins: dict[str, float]
    outputs: dict[str, float]

    @classmethod
    def read(cls, seed: int, path: Path) -> Self:
        with closing(folder.read(path, groups=("best", "improvements"))) as stored:
            job, facts, fun, gains = stored.job, stored.facts, stored.tree["best"]["fun"], stored.tree["improvements"]
            best = {} if np.ndim(fun) else stored.tree["best"]
        found = stored_constraints(job, best)
        signs = signs_of(job)
        front = signs * fun if np.ndim(fun) and not facts["violation"] else np.empty((0, len(signs)))
        times, values = gains["evaluation"][gains["feasible"]], gains["fun"][gains["feasible"]]
        if len(times) and gains["number"][-1] > len(gains["number"]):  # it has been thinned; the history fills gaps
            with closing(folder.read(path, groups=("history",))) as stored:
                history = stored.tree["history"]
            later = history["evaluations"] > times[0]
            times, values = np.append(times, history["evaluations"][later]), np.append(values, history["best"][later])
        order, fun = times.argsort(), math.nan if np.ndim(fun) else float(fun)
        if job["noisy"]:  # only the fresh mean at the end is no lucky draw
            times, values, order = np.array([facts["nfev"]]), np.array([fun]), np.arange(int(not facts["violation"]))
        target = job["stop"]["target"]
        at_best = found["constraints"], found["margins"], stored_outputs(job, best)
        return cls(seed, path, facts, fun, times[order], values[order], int(signs[0]), target, front, *at_best)

    def best_after(self, evaluations: Any) -> Any:
        """Infinitely bad before the first feasible point."""
        return np.append(self.sign * np.inf, self.values)[self.evaluations.searchsorted(evaluations, "right")]

    @property
    def cost_to_target(self) -> float:
        """In evaluations; infinite if it was not reached."""
        reached: Any = (
            self.evaluations[self.sign * self.values <= self.sign * self.target] if self.target is not None else []
        )
        return float(min(reached, default=math.inf))


@dataclass(frozen=True)
class Problem:
    name: str
    runs: dict[str, list[Run]]  # those that have finished, by setting
    jobs: dict[str, dict[str, Any]]  # by setting

    @property
    def every_run(self) -> list[Run]:
        return [run for runs in self.runs.values() for run in runs]

    @property
    def budget(self) -> int:
        """The evaluations that all have had. A run that has reached its target needs no more."""
        short = [run.facts["nfev"] for run in self.every_run if run.cost_to_target == math.inf]
        return int(min(short, default=max((run.facts["nfev"] for run in self.every_run), default=0)))

    @property
    def has_fronts(self) -> bool:
        return any(len(job["objectives"] or ()) > 1 for job in self.jobs.values())

    @property
    def measure(self) -> str:
        """What its runs are compared by."""
        return "hypervolume" if self.has_fronts else "best"

    @property
    def sign(self) -> int:
        """It makes a lower measure better."""
        return -1 if self.has_fronts else self.every_run[0].sign

    def values(self, setting: str) -> Array:
        """The measure of each run."""
        if self.has_fronts:
            return self._hypervolumes[setting]
        budget = self.budget
        return np.array([run.best_after(budget) for run in self.runs[setting]])

    @cached_property
    def _reference(self) -> Array:
        """It lies beyond the fronts of all runs, as each run's own would make their hypervolumes incomparable."""
        return reference_for(np.concatenate([run.front for run in self.every_run]))

    @cached_property
    def _hypervolumes(self) -> dict[str, Array]:
        return {
            setting: np.array([hypervolume(run.front, self._reference) for run in runs])
            for setting, runs in self.runs.items()
        }

    @property
    def reference_point(self) -> dict[str, float]:
        """Of the hypervolumes, by objective. It is empty if no run has a feasible point."""
        job = next(iter(self.jobs.values()))
        values = signs_of(job) * self._reference if len(self._reference) else ()
        return dict(zip(job["objectives"], map(float, values), strict=False))

    @property
    def note(self) -> str:
        """What a reader needs to know of the measure."""
        if self.obstacle or not self.has_fronts:
            return ""
        if not self.reference_point:
            return "No run has found a feasible point."
        how = "estimated" if len(self.reference_point) > MOST_EXACT else "measured"
        return f"All hypervolumes are {how} up to the reference point {format_point(self.reference_point)}."

    @property
    def obstacle(self) -> str:
        """Why its settings cannot be compared, if they cannot."""
        jobs = list(self.jobs.values())
        if not self.every_run:
            return "no run has finished"
        if self.has_fronts and len({(tuple(job["objectives"] or ()), *signs_of(job)) for job in jobs}) > 1:
            return "the settings differ in their objectives or goals"
        if len({run.sign for run in self.every_run}) > 1:
            return "some settings minimize and others maximize"
        are_budgets_unequal = len({run.facts["nfev"] for run in self.every_run}) > 1
        if self.has_fronts and are_budgets_unequal:
            return "a run keeps only its last front, so give all the same stop.evaluations"
        if any(job["noisy"] for job in jobs) and are_budgets_unequal:
            return "noisy runs have a fair value only at their end, so give all the same stop.evaluations"
        return ""

    def differences(self) -> dict[str, dict[str, Any]]:
        """By dotted key and setting, the resolved settings that are not the same for all."""
        flat = {setting: dict(_flattened(job)) for setting, job in self.jobs.items()}
        keys = dict.fromkeys(key for job in flat.values() for key in job)
        rows = {key: {setting: job.get(key) for setting, job in flat.items()} for key in keys}
        return {key: row for key, row in rows.items() if len(set(map(repr, row.values()))) > 1}


def _flattened(table: dict[str, Any], prefix: str = "") -> Any:
    """Two levels deep: an operator stays one entry."""
    for key, value in table.items():
        yield from _flattened(value, f"{key}.") if isinstance(value, dict) and not prefix else [(prefix + key, value)]


@dataclass(frozen=True)
class Study:
    path: Path
    problems: list[Problem]
    planned: int

    @classmethod
    def read(cls, path: Path) -> Self:
        index, problems = folder.read_study(path), dict[str, Problem]()
        for group in index["groups"]:
            problem = problems.setdefault(group["problem"], Problem(group["problem"], {}, {}))
            homes = ((seed, path / group["folder"] / f"seed-{seed}") for seed in index["seeds"])
            runs = (Run.read(seed, home) for seed, home in homes if folder.holds_checkpoint(home))
            problem.runs[group["setting"]] = [run for run in runs if run.facts["status"] == "finished"]
            problem.jobs[group["setting"]] = group["job"]
        return cls(path, list(problems.values()), len(index["groups"]) * len(index["seeds"]))

    @property
    def finished(self) -> int:
        return sum(len(problem.every_run) for problem in self.problems)

    def table(self) -> Table:
        """A row for each finished run. It has NaN for a constraint or an output that only other runs have."""
        rows = [
            {"problem": problem.name, "setting": setting, "seed": run.seed, "fun": run.fun}
            | {name: run.facts[name] for name in ("violation", "nfev", "nit", "failures", "seconds")}
            | {"equal_nfev": budget, "fun_at_equal_nfev": math.nan if is_apart else run.best_after(budget)}
            | {"nfev_to_target": run.cost_to_target, "folder": str(run.path)}
            for problem in self.problems
            for budget, is_apart in [(problem.budget, problem.obstacle or problem.has_fronts)]
            for setting, runs in problem.runs.items()
            for run in runs
        ]
        if not rows:
            raise InputError(f"no run of the study in {self.path} has finished")
        table = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        if any(problem.has_fronts for problem in self.problems):
            table |= self._hypervolume_columns()
        runs = [run for problem in self.problems for run in problem.every_run]
        names = list(dict.fromkeys(name for run in runs for name in run.constraints))
        values = np.array([[run.constraints.get(name, math.nan) for name in names] for run in runs])
        margins = np.array([[run.margins.get(name, math.nan) for name in names] for run in runs])
        table = tables.with_constraints(table, names, values, margins)
        outputs = dict.fromkeys(name for run in runs for name in run.outputs)
        columns = [(name, np.array([run.outputs.get(name, math.nan) for run in runs])) for name in outputs]
        return tables.extended(table, columns)

    def _hypervolume_columns(self) -> Table:
        volumes: list[float] = []
        points: list[str] = []
        for problem in self.problems:
            is_measured = problem.has_fronts and not problem.obstacle
            for setting, runs in problem.runs.items():
                volumes.extend(problem.values(setting) if is_measured else [math.nan] * len(runs))
                points += [format_point(problem.reference_point) if is_measured else ""] * len(runs)
        return {"hypervolume": np.array(volumes), "reference_point": np.array(points)}
