"""The checks of a resume: which stored points are evaluated again, and when the owners have heard of them all."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.ranking import Ranking
from mpiga.evaluation.checks import FAILED, Check, Numbers
from mpiga.parallel.comm import Comm
from mpiga.run.local_progress import LocalProgress
from mpiga.run.stored_run import StoredRun
from mpiga.run.synchronous import SynchronousWorkers
from mpiga.run.trust import Refusal
from mpiga.storage.rows import UNKNOWN, Key, Layout, Outcome, Purpose, keys_of, named_numbers, taken

MOST_CHECKS = 16
_EVALUATIONS_PER_CHECK = 100
_STRETCH = 64  # rows are read at each place, to find a success among them
# Each pair is a share of the value itself, and a share of the objective's usual size for values near zero.
_TOLERANCES = (1e-9, 1e-13)
_BATCH_TOLERANCES = (1e-5, 1e-9)  # A batch of another size is summed in another order, perhaps in single precision.
CSV_TOLERANCES = (1e-4, 1e-4)  # A CSV file may have as few as six digits of a point.


def choose_checks(run: StoredRun, lacking: Table, step_size: int, *, is_batch: bool) -> list[Check]:
    """The best point, and then successes from all over the record."""
    record = run.record
    unchecked = run.manifest.unchecked
    progress = run.progress_with(taken(lacking, ~np.isin(lacking["session"], unchecked)))
    count = min(1 + progress.evaluations // _EVALUATIONS_PER_CHECK, MOST_CHECKS)
    chosen: dict[bytes, tuple[Key, Numbers, int]] = {}

    def take_first(rows: Table) -> None:
        for row in np.flatnonzero(_can_be_checked(rows, run.job)).tolist():
            (key,) = keys_of(taken(rows, slice(row, row + 1)))
            if key.genome not in chosen:
                numbers = named_numbers(rows["values"][row], rows["constraints"][row], record.layout.constraints)
                chosen[key.genome] = key, numbers, rows["session"][row]
                return

    if progress.has_answer:
        genes, values = progress.witness
        number = int(progress.best.evaluation)
        nearby = record.since(max(number - 2 * step_size, 0), number)
        take_first(taken(nearby, (nearby["genes"] == genes).all(axis=1)))
        # The sample of a cheap objective may have left it out. One with the number 0 has been reused.
        is_own = number > 0 or not run.manifest.reused
        if is_own and not (chosen or run.job["noisy"] or run.scenarios):
            chosen[genes.tobytes()] = Key(0, 0, 0, 0, genes.tobytes()), dict(enumerate(values.tolist())), UNKNOWN
    reused = []
    if run.manifest.reused and not (chosen or run.job["noisy"]):  # The best is reused, perhaps from a CSV file.
        reused = checks_among(record.reused(), record.layout, run.ranking, 1, CSV_TOLERANCES, UNKNOWN)
    places = count - len(chosen)
    for stretch in record.stretches([place / places for place in range(places)], _STRETCH):
        take_first(stretch)
    for session in unchecked:
        take_first(taken(lacking, lacking["session"] == session))
    early = record.stretches([0.0], _STRETCH)
    sizes = _usual_sizes(early[0], record.layout) if early else {}
    return reused + [_check(*choice, sizes, tolerances(is_batch=is_batch)) for choice in chosen.values()]


def checks_among(
    rows: Table, layout: Layout, ranking: Ranking, most: int, shares: tuple[float, float], source: int
) -> list[Check]:
    """The same choice among reused rows."""
    rows = taken(rows, rows["outcome"] == Outcome.SUCCESS)
    if not (count := len(rows["slot"])):
        return []
    best = ranking.cost(np.ascontiguousarray(rows["values"]), strict=True).argmin()
    places = np.linspace(0, count, min(count // _EVALUATIONS_PER_CHECK, most - 1), endpoint=False).astype(np.int64)
    sizes = _usual_sizes(taken(rows, slice(_STRETCH)), layout)
    checks = []
    for row in dict.fromkeys([best, *places]):
        key = Key(0, int(row), 0, int(rows["repeat"][row]), rows["genes"][row].tobytes())
        numbers = named_numbers(rows["values"][row], rows["constraints"][row], layout.constraints)
        checks.append(_check(key, numbers, source, sizes, shares))
    return checks


def tolerances(*, is_batch: bool) -> tuple[float, float]:
    return _BATCH_TOLERANCES if is_batch else _TOLERANCES


def _can_be_checked(rows: Table, job: Mapping[str, Any]) -> Array:
    """Noise is made again from the row's key, so that must be known."""
    is_fit: Array = (
        (rows["outcome"] == Outcome.SUCCESS)
        & (rows["repeat"] % job["repeats"] == 0)
        & (rows["purpose"] == Purpose.SEARCH)
    )
    return is_fit & (rows["step"] != UNKNOWN) if job["noisy"] else is_fit


def _usual_sizes(rows: Table, layout: Layout) -> Numbers:
    """Of each value and constraint in these rows, which are from early in a run."""
    sizes: Numbers = {}
    names: list[str | int] = [*range(layout.values), *layout.constraints]
    for name, column in zip(names, np.hstack([rows["values"], rows["constraints"]]).T, strict=True):
        if len(finite := column[np.isfinite(column)]):
            sizes[name] = float(np.quantile(np.abs(finite), 0.25))
    return sizes


def _check(key: Key, numbers: Numbers, session: int, sizes: Numbers, shares: tuple[float, float]) -> Check:
    stored = {name: number for name, number in numbers.items() if not math.isnan(number)} | {FAILED: 0.0}
    allowed = {
        name: shares[0] * abs(number) + shares[1] * sizes.get(name, 0.0) if math.isfinite(number) else 0.0
        for name, number in stored.items()
    }
    return Check(key, stored, allowed, int(session))


class ResumeChecks:
    """All owners call each method together. Only rank 0 has the `judge`, which raises `Refusal` at a change."""

    def __init__(
        self,
        workers: SynchronousWorkers,
        progress: LocalProgress,
        owners: Comm,
        judge: Callable[[Sequence[Check]], None] | None,
        *,
        has_checks: bool,
    ) -> None:
        self.is_open = has_checks
        self._has_begun = False
        self._together = workers.together
        self._dispatcher = workers.dispatcher
        self._progress = progress
        self._owners = owners
        self._judge = judge

    @property
    def is_in_doubt(self) -> bool:
        """Whether there may be new values that do not go with the stored ones. No checkpoint may mix them."""
        return self.is_open and self._has_begun

    def update(self) -> None:
        """Raises `Refusal` on all owners if the objective has changed."""
        if not self.is_open:
            return
        checks = self._dispatcher.checks
        self._has_begun = self._owners.agree(checks.has_begun, operator.or_)
        if self._has_begun:
            self._dispatcher.begin_checks(self._progress.origin)
            if not self._owners.agree(checks.undecided, operator.add):
                self._conclude()

    def finish(self, *, even_without_work: bool = False) -> None:
        """Waits for the checks that have begun."""
        self.update()
        if self.is_open and (self._has_begun or even_without_work):
            with self._together:
                self._dispatcher.finish_checks(self._progress.origin)
            self.update()

    def _conclude(self) -> None:
        everyones = self._owners.reduce(list(self._dispatcher.checks.checks), operator.add)
        refusal = None
        try:
            if self._judge:
                self._judge(everyones)
        except Refusal as error:
            refusal = error
        if refusal := self._owners.broadcast(refusal):
            raise refusal
        self.is_open = False
