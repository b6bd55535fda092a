"""All that a run folder holds: its last checkpoint, and the record, which may have got further."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mpiga.core.arrays import Table, Tree
from mpiga.core.errors import InputError
from mpiga.storage import folder, version_1
from mpiga.storage.manifest import FILE, Manifest
from mpiga.storage.record import Record, parts_in
from mpiga.storage.rows import FIRST_TICKET, Layout, Outcome, Purpose, taken

# What needs numba is imported when it is used, so that a finished run is shown without it.
if TYPE_CHECKING:
    from mpiga.core.ranking import Ranking
    from mpiga.evaluation.scenarios import Combine
    from mpiga.run.progress import Progress
    from mpiga.spaces import Space
    from mpiga.storage.format import Stored


_UNSAVED: dict[str, Any] = {"status": "running", "message": "", "saved": None, "nfev": 0, "nit": 0, "seconds": 0.0}


def layout_of(space: Space, values: int) -> Layout:
    return Layout(values, np.dtype(space.dtype).str, space.width)


def objective_names(job: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(job["objectives"] or ["fun"])


@contextlib.contextmanager
def reading(path: Path) -> Iterator[StoredRun]:
    """It is safe while the run is live."""
    path = folder.home_of(path)
    folder.require_run(path)
    with contextlib.ExitStack() as stack:
        checkpoint = folder.read(path) if folder.holds_checkpoint(path) else None
        if checkpoint:
            stack.callback(checkpoint.close)
        yield StoredRun(path, checkpoint)


def stored_job(path: Path) -> dict[str, Any] | None:
    """Of the run in a folder, if it holds one that can be read. Opening the folder reports any fault."""
    with contextlib.suppress(InputError):
        if not folder.holds_run(path):
            return None
        if manifest := Manifest.read(path):
            return manifest.job
        with reading(path) as run:
            return run.job
    return None


class StoredRun:
    def __init__(self, path: Path, checkpoint: Stored | None) -> None:
        self.path = path
        self.checkpoint = checkpoint
        self.state: Tree = checkpoint.tree["state"] if checkpoint else {}
        self.facts = checkpoint.facts if checkpoint else _UNSAVED
        self.saved_manifest = checkpoint.manifest if checkpoint else None
        manifest = Manifest.read(path)
        self.is_version_1 = not (manifest or (checkpoint and checkpoint.facts["format_version"] > 1))
        manifest = manifest or copy.deepcopy(self.saved_manifest) or version_1.journal_manifest(path)
        if manifest is None:
            raise InputError(f"{path} has recorded evaluations, but no {FILE} that says which job they belong to")
        self.manifest: Manifest = manifest

    @property
    def job(self) -> dict[str, Any]:
        return self.manifest.job

    @cached_property
    def space(self) -> Space:
        from mpiga.spaces import Space

        return Space.described(self.job["space"])

    @cached_property
    def ranking(self) -> Ranking:
        from mpiga.core.limits import Limits
        from mpiga.core.ranking import Ranking

        goals = [goal or self.job["goal"] for goal in (self.job["objectives"] or {"": None}).values()]
        outputs = tuple(self.job.get("outputs") or ())
        others = self.layout.values - len(goals)
        limits = Limits.described(self.job["limits"] if others > 1 else {})
        return Ranking(goals, constrained=bool(limits) or others == 1, limits=limits, outputs=outputs)

    @cached_property
    def scenarios(self) -> tuple[dict[str, str], ...]:
        """Each has a name and a digest."""
        stored = self.job.get("scenarios") or ()
        return (stored,) if isinstance(stored, dict) else tuple(stored)

    @property
    def layout(self) -> Layout:
        return layout_of(self.space, self.job["layout"]["values"])

    @cached_property
    def record(self) -> Record:
        return Record([self.old_rows()] if self.is_version_1 else parts_in(self.path), self.manifest, self.layout)

    def old_rows(self) -> version_1.OldRows:
        tree = self.checkpoint.tree if self.checkpoint else {}
        return version_1.OldRows(self.path, self.manifest, tree, self.layout)

    @property
    def is_outdated(self) -> bool:
        """Whether the checkpoint's values are those of an earlier version of the objective."""
        return bool(self.saved_manifest and self.saved_manifest.version != self.manifest.version)

    @property
    def has_population(self) -> bool:
        """One whose values are yet to be found, or found anew, does not count."""
        return bool(self.checkpoint) and not (self.is_outdated or self.state.get("is_founding"))

    @property
    def is_finished(self) -> bool:
        """Whether the last session has finished, or has been refused and so has changed nothing."""
        if not (self.saved_manifest and self.facts["status"] == "finished"):
            return False
        return not any(self.manifest.sessions[len(self.saved_manifest.sessions) :])

    def lacking_rows(self) -> Table:
        """The valid rows that the checkpoint's population does not yet rest on."""
        rows = self.record.since(int(self.state.get("needed_from", 0)))
        if tickets := self.state.get("tickets"):
            steps = rows["step"]
            is_admitted = (steps >= FIRST_TICKET) & (steps < tickets["next"]) & ~np.isin(steps, tickets["open"])
            rows = taken(rows, ~is_admitted)
        return rows

    def saved_progress(self) -> Progress:
        """It includes what the checkpoint has of an unfinished step."""
        from mpiga.run.progress import Progress

        if "progress" not in self.state:
            return self._reused_progress() if self.manifest.reused else Progress()
        progress = Progress.from_state(self.state.get("reported", self.state["progress"]))
        return Progress(progress.evaluations, progress.failures) if self.is_outdated else progress

    def _reused_progress(self) -> Progress:
        from mpiga.run.reuse.reused import Candidates

        rows = self.record.reused()
        if self.job["algorithm"]["kind"] == "given_points" or (self.scenarios and not self._combine):
            rows = taken(rows, slice(0))
        return Candidates(rows, self.ranking, self._combine, len(self.scenarios), self.job["repeats"]).progress()

    @cached_property
    def _combine(self) -> Combine | None:
        """A stored run runs none of the user's code, so it cannot combine scenarios by a function."""
        from mpiga.evaluation.scenarios import Combine

        kind = self.job["combine"]["kind"] if self.scenarios else "custom"
        return None if kind == "custom" else Combine.kinds[kind]()

    def progress_with(self, lacking: Table) -> Progress:
        """What the run has found, if these of the lacking rows count too."""
        from mpiga.run.progress import Progress, Update

        saved = self.saved_progress()
        evaluations = self.whole_evaluations(lacking)
        if not len(evaluations["slot"]):
            return saved
        update = Update.of(evaluations, self.ranking)
        if "reported" in self.state and not self.is_outdated:  # The unfinished step is in both.
            complete = Progress.from_state(self.state["progress"])
            update.evaluations = max(update.evaluations - (saved.evaluations - complete.evaluations), 0)
            update.failures = max(update.failures - (saved.failures - complete.failures), 0)
        return saved.including(update)

    def whole_evaluations(self, rows: Table) -> Table:
        """A row for each evaluation of the search whose calls are all there, with its values, if those can be found."""
        ranking = self.ranking
        repeats = self.job["repeats"]
        count = repeats * (len(self.scenarios) or 1)
        rows = taken(rows, (rows["purpose"] == Purpose.SEARCH) & bool(self._combine or not self.scenarios))
        lasts = np.flatnonzero(rows["repeat"] == count - 1)
        lasts = lasts[lasts >= count - 1]
        lasts = lasts[rows["evaluation"][lasts] == rows["evaluation"][lasts - (count - 1)]]
        calls = lasts + np.arange(1 - count, 1)[:, None]
        draws = rows["values"][calls.reshape(-1, repeats, len(lasts) or 1).transpose(0, 2, 1).reshape(-1, repeats)]
        with np.errstate(invalid="ignore"):
            values = ranking.judged_by_means(draws.mean(axis=1), draws)
        if self._combine and len(lasts):
            values = self._combine.values(values.reshape(-1, len(lasts), ranking.width), ranking)
        has_failed = (rows["outcome"][calls] != Outcome.SUCCESS).any(axis=0)
        return taken(rows, lasts) | {"values": values, "has_failed": has_failed}
