"""Earlier evaluations as rows of a new run's record, under the rule for when stored values are trusted."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.errors import InputError, unknown
from mpiga.core.fingerprints import VOLATILE
from mpiga.core.signatures import signatures
from mpiga.evaluation.calls import shown
from mpiga.evaluation.checks import Check, Finding
from mpiga.evaluation.objective import batch_mode
from mpiga.run import checking
from mpiga.run.inputs import Inputs, describe_job
from mpiga.run.plan import Task
from mpiga.run.reuse.points import genomes_in
from mpiga.run.reuse.sources import NO_SCENARIO, Source, paths_of, read_source
from mpiga.run.stored_run import layout_of
from mpiga.run.trust import KEEP, Refusal, difference_in_words
from mpiga.storage.rows import UNKNOWN, Outcome, Purpose, columns_of, row_type


class ReuseRefusal(Refusal):
    def __str__(self) -> str:
        return "cannot reuse {}: {}. {}".format(*self.args)


class Import:
    """Its `rows` count only once its `checks` have passed. A row's `turn` is the number of its source."""

    def __init__(self, task: Task, job: dict[str, Any], *, keep_values: bool) -> None:
        """`job` describes the task. With `keep_values`, the user has said that any edit since was harmless."""
        plan = task.plan
        self._task = task
        self._job = job
        self._keep_values = keep_values
        self._paths = paths_of(task.reuse)
        self._seen: set[bytes] = set()
        self.layout = layout_of(plan.space, plan.ranking.width)._replace(constraints=plan.returns.further_names)
        self.accounts: list[dict[str, Any]] = []  # For each source: how many calls it has given, and why not more.
        self.checks: list[Check] = []
        self.rows = np.concatenate([self._take(number, path) for number, path in enumerate(self._paths)])
        self.rows["slot"] = np.arange(len(self.rows))

    @classmethod
    def before_run(cls, task: Task, *, keep_values: bool) -> Self:
        """For a look at the sources that evaluates nothing."""
        return cls(task, describe_job(task, Inputs(task, task.plan.space.blank(0)), None), keep_values=keep_values)

    def judge(self, checks: Sequence[Check]) -> None:
        finding = Finding.of(checks)
        if check := finding.changed:
            plan = self._task.plan
            point = shown(plan.space, np.frombuffer(check.key.genome, plan.space.dtype)[None].copy())
            difference = difference_in_words(check, finding.name, self._job, plan.ranking)
            cure = "Check the objective and any `was`, or leave that out of `reuse`"
            raise ReuseRefusal(self._paths[check.session], f"at {point}, {difference}", cure)
        finding.warn_of_scatter()

    def _take(self, number: int, path: Path) -> Array:
        plan = self._task.plan
        try:
            source = read_source(path, plan, self._job)
            genes, is_inside = genomes_in(plan.space, source)
            results = self._returned(source)
        except InputError as error:
            raise InputError(f"cannot reuse {path}: {error}") from None
        self._refuse_edits(path, source)
        is_inside[is_inside] = plan.meets_linear_constraints(genes[is_inside])
        reasons = {
            "outside the space": ~is_inside,
            "of other scenarios": source.scenarios == NO_SCENARIO,
            "with a value that was not recorded": plan.returns.has_failed(results) & ~source.has_failed,
        }
        if source.has_failed.all():  # No check could show that the cause, such as a missing license, still holds.
            reasons["failures with no success among them"] = source.has_failed
        left = {}
        is_taken = np.ones(len(genes), bool)
        for reason, is_left in reasons.items():
            left[reason] = int(np.count_nonzero(is_taken & is_left))
            is_taken &= ~is_left
        calls = np.flatnonzero(is_taken)
        results = self._with_functions(source, calls, genes[calls], results[calls])
        results[source.has_failed[calls]] = np.nan
        firsts, results = self._distinct(genes[calls], source.scenarios[calls], results)
        left["that repeat another"] = len(calls) - len(firsts)
        left = {reason: count for reason, count in left.items() if count}
        self.accounts.append({"source": str(path), "taken": len(firsts), "left": left})
        calls = calls[firsts]
        rows = self._rows(number, genes[calls], source.scenarios[calls], results)
        rows["seconds"] = source.seconds[calls]
        self._add_checks(number, columns_of(rows), is_exact=source.job is not None)
        return rows

    def _refuse_edits(self, path: Path, source: Source) -> None:
        if not source.job or self._keep_values:
            return
        then = source.job["fingerprints"] | {"setup": source.job["setup"]}
        now = self._job["fingerprints"] | {"setup": self._job["setup"]}
        changed = [name for name in now if name != "x0" and then.get(name, VOLATILE) not in (VOLATILE, now[name])]
        if changed:
            raise ReuseRefusal(path, "; ".join(f"{name} has changed" for name in changed), f"Pass {KEEP}")

    def _returned(self, source: Source) -> Array:
        """What the objective would return now. An output that was not recorded is missing."""
        plan = self._task.plan
        values = source.values
        objectives = list(plan.objectives or ["fun"])
        earlier = list(source.job["objectives"] or ["fun"]) if source.job else objectives
        if len(objectives) == len(earlier) == 1 and "fun" in (*objectives, *earlier):  # One of the two has no name.
            values = {objectives[0]: values[earlier[0]]} | values
        names = [*objectives, *plan.returns.constraints]
        for name in (name for name in names if name not in values):
            raise InputError(f"it has recorded no {name!r} ({unknown('value', name, values)})")
        missing = np.full(len(source.has_failed), np.nan)
        return np.column_stack([values.get(name, missing) for name in (*names, *plan.ranking.outputs)])

    def _with_functions(self, source: Source, calls: Array, genes: Array, returned: Array) -> Array:
        """The constraint functions are called, unless they are unedited and give the source's values at some points."""
        plan = self._task.plan
        if not (functions := plan.constraint_calls(self._task.batch)):
            return returned

        def called(rows: Array) -> Array:
            fresh = np.empty((len(rows), functions.width))
            if len(rows):
                functions.fill(genes[rows], fresh)
            return fresh

        missing = np.full(len(source.has_failed), np.nan)
        names = plan.limits.names[-functions.width :]
        computed = np.column_stack([source.values.get(name, missing)[calls] for name in names])
        is_unedited = bool(source.job and source.job["constraints"] == self._job["constraints"])
        is_stored = ~np.isnan(computed).any(axis=1) & is_unedited
        tested = np.flatnonzero(is_stored)[:: 1 + len(calls) // checking.MOST_CHECKS]
        is_stored &= np.array_equal(called(tested), computed[tested])
        rows = np.flatnonzero(~is_stored & ~source.has_failed[calls])
        computed[rows] = called(rows)
        return np.hstack([returned, computed])

    def _distinct(self, genes: Array, scenarios: Array, results: Array) -> tuple[Array, Array]:
        """The first call of each point and scenario that no earlier source has. With noise, all calls are averaged."""
        groups: dict[bytes, list[int]] = {}
        for call, key in enumerate(np.column_stack([signatures(genes, 2), scenarios.astype(np.uint64)])):
            groups.setdefault(key.tobytes(), []).append(call)
        new = [calls for key, calls in groups.items() if key not in self._seen]
        self._seen.update(groups)
        firsts = np.array([calls[0] for calls in new], np.int64)
        if not (self._task.plan.noisy and new):
            return firsts, results[firsts]
        return firsts, np.array([results[calls].mean(axis=0) for calls in new])

    def _rows(self, number: int, genes: Array, scenarios: Array, results: Array) -> Array:
        plan = self._task.plan
        rows = np.zeros(len(genes), row_type(self.layout))
        rows["purpose"] = Purpose.REUSED
        rows["rank"] = rows["step"] = UNKNOWN
        rows["turn"] = number
        rows["repeat"] = scenarios * plan.repeats
        rows["outcome"] = np.where(plan.returns.has_failed(results), Outcome.FAILURE, Outcome.SUCCESS)
        rows["values"] = plan.returns.values_of(results)
        rows["constraints"] = results[:, plan.ranking.objectives :]
        rows["genes"] = genes
        return rows

    def _add_checks(self, number: int, rows: Table, *, is_exact: bool) -> None:
        """Noise cannot be made again, since it was keyed by another run."""
        task = self._task
        if task.plan.noisy:
            return
        is_batch = bool(batch_mode(task.function, task.batch, task.plan.space))
        tolerances = checking.tolerances(is_batch=is_batch) if is_exact else checking.CSV_TOLERANCES
        most = max(checking.MOST_CHECKS // len(self._paths), 1)
        self.checks += checking.checks_among(rows, self.layout, task.plan.ranking, most, tolerances, number)
