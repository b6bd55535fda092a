"""Rank 0's hold on the run folder, from opening it to packing its record.

A Python call that names no folder gets a provisional one, so that its first costly evaluations are safe too. That is
removed again if the run finishes within a minute.
"""

import contextlib
import math
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.errors import InputError, notices
from mpiga.core.files import writing_to
from mpiga.core.jit import clock
from mpiga.evaluation.checks import Check
from mpiga.evaluation.objective import batch_mode
from mpiga.run.checking import choose_checks
from mpiga.run.evaluators import Recording
from mpiga.run.inputs import Inputs, describe_job
from mpiga.run.plan import Task
from mpiga.run.resuming import cache_entries
from mpiga.run.reuse.keeping import ReusedRows
from mpiga.run.stored_run import StoredRun, layout_of
from mpiga.run.trust import Answer, Refusal, Trust
from mpiga.storage import logs, version_1
from mpiga.storage.folder import Folder, holds_run
from mpiga.storage.kept_files import KeptFiles
from mpiga.storage.manifest import REFUSED, Manifest
from mpiga.storage.record import Record, parts_in
from mpiga.storage.rows import COSTLY_SECONDS, Outcome

PROVISIONAL_SECONDS = 60.0


class RunFolder:
    def __init__(self) -> None:
        self.folder: Folder | None = None
        self.trust: Trust | None = None
        self.run: StoredRun | None = None  # that the folder held
        self.checks: list[Check] = []
        self.reused = ReusedRows()
        self.is_provisional = False
        self._lacking: tuple[int, Table] | None = None  # with the version that they are of
        self._needed_from = 0  # This session's rows come after so many evaluations.
        self._may_open = False
        self._runs = Path("runs").absolute()  # An objective may change the working directory.
        self._keep_at = math.inf
        self._timer: threading.Timer | None = None
        self._announcement = threading.Lock()  # It is taken once, and never released.
        self._obstacle = ""

    @property
    def path(self) -> Path | None:
        return self.folder.path if self.folder else None

    @property
    def takes_checkpoints(self) -> bool:
        return bool(self.folder) and not self.is_provisional

    @property
    def shown(self) -> Path | None:
        return self.folder.shown if self.folder and not self.is_provisional else None

    def open_named(self, path: Path | None, *, resume: bool) -> int | None:
        """With no path, a numbered one. Returns the seed of the run that it holds."""
        folder = self.folder = Folder(path, resume=resume)
        checkpoint = folder.load()
        manifest = None if checkpoint else Manifest.read(folder.path)
        if checkpoint or (holds_run(folder.path) and not (manifest and manifest.is_fruitless)):
            self.run = StoredRun(folder.path, checkpoint)
            self._needed_from = int(self.run.state.get("needed_from", 0))
            manifest = self.run.manifest
        else:
            folder.clear()
        return manifest.job["seed"] if manifest and resume else None

    def allow_unnamed(self) -> None:
        self._may_open = True
        self.is_provisional = True
        self._keep_at = clock() + PROVISIONAL_SECONDS
        # The main thread may be deep in an evaluation by then.
        self._timer = threading.Timer(PROVISIONAL_SECONDS, self._announce)
        self._timer.daemon = True
        self._timer.start()

    def begin(self, task: Task, x0: Array, answer: Answer, step_size: int) -> None:
        """Refuses the task if the folder's run is not one of it."""
        self._task = task
        self._answer = answer
        self._step_size = step_size
        self._inputs = Inputs(task, x0)
        if task.reuse is not None or self.run:
            job = describe_job(task, self._inputs, self.path) if task.reuse is not None else {}
            self.reused.open(task, job, self.run, keep_values=answer.keep_values)
            self.checks = self.reused.checks
        self._version_of_reused = self.run.manifest.version if self.run else None
        if self.folder:
            self._begin_session(self.folder)

    def judge(self, checks: Sequence[Check]) -> None:
        """Raises `Refusal` if they show that the stored or the reused values do not hold."""
        if self.reused.is_unchecked:
            try:
                self.reused.judge(checks)
            except Refusal:
                self.note_fruitless()  # The folder can then be used again.
                raise
        elif self.trust:
            self.trust.judge(checks)

    def accept_reused(self) -> bool:
        """For when any checks at the start have passed. Returns whether the reused rows count."""
        self.reused.accept()
        if self.folder and self.trust:
            self.reused.copy(self.folder, self.trust.manifest)
        return not (self.run and self.run.manifest.version != self._version_of_reused)

    def open_unnamed(self) -> Path | None:
        if self._may_open:
            self._may_open = False
            try:
                self.folder = Folder(None, parent=self._runs)
                self._begin_session(self.folder)
            except InputError as error:
                if self.folder:
                    self.discard()
                    raise
                self._obstacle = str(error)
        return self.path

    def keep(self) -> None:
        """The run's folder is no longer provisional."""
        if self.is_provisional:
            self.open_unnamed()
            self.is_provisional = False
            self._announce()

    def keep_if_due(self) -> None:
        if clock() >= self._keep_at:
            self.keep()

    def recording(self) -> Recording:
        run = self.run
        size = self._task.plan.cache_size if run and not self._answer.accept_change else 0
        return Recording(
            folder=self.path,
            session=self.trust.session if self.trust else 0,
            takes_samples=bool(self.folder or self._may_open),
            provisional_seconds=PROVISIONAL_SECONDS * self.is_provisional,
            earlier_rows=len(run.record) if run else 0,
            earlier_seconds=run.facts["seconds"] if run else 0.0,
            cache_entries=cache_entries(run, size) if run and size else {},
        )

    def lacking_rows(self) -> Table | None:
        """They are read once, unless the checks outdate them."""
        if not self.run:
            return None
        if not self._lacking or self._lacking[0] != self.run.manifest.version:
            self._lacking = self.run.manifest.version, self.run.lacking_rows()
        return self._lacking[1]

    def forget_stored_run(self) -> None:
        """For when the owners have all that they need of it."""
        if self.run and self.run.checkpoint:
            self.run.checkpoint.close()
        self.run = self._lacking = None

    def record(self) -> Record:
        assert self.folder
        assert self.trust
        plan = self._task.plan
        return Record(parts_in(self.folder.path), self.trust.manifest, layout_of(plan.space, plan.ranking.width))

    def note_fruitless(self) -> None:
        if self.trust:
            self.trust.manifest.is_fruitless = True

    def pack(self, *, has_finished: bool) -> None:
        """For when no rank writes any more."""
        from mpiga.storage.pack import pack  # h5py is slow to import.

        if (
            not (self.folder and self.trust and self.takes_checkpoints and self.folder.is_held)
            or self.reused.is_unchecked
        ):
            return
        try:
            pack(self.folder.path, self.record, self.trust.manifest.version)
            if has_finished:
                version_1.remove_files(self.folder.path)
        except OSError as error:
            notices.warning(
                "the record stays in %s, as it cannot be packed: %s", self.folder.shown / logs.FOLDER, error
            )

    def withdraw_if_unused(self) -> None:
        """A resume that bad input has ended before any costly work leaves the run as it was."""
        trust = self.trust
        if not (trust and trust.session and self.folder and self.folder.is_held):
            return
        rows = self.record().since(self._needed_from)
        if rows["seconds"][rows["session"] == trust.session].sum() < COSTLY_SECONDS:
            trust.withdraw_session()

    def discard(self) -> None:
        """Removes the folder if it is provisional."""
        if self.folder and self.is_provisional:
            self.folder.remove()
            self.folder = self.trust = None

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
            self._timer = None
        self.forget_stored_run()
        self.discard()
        if not self.folder:
            return
        if self.trust and self.folder.is_held:
            kept_files = KeptFiles(self.folder.path, self.trust.session)
            if self.trust.manifest.sessions[-1] == REFUSED:
                kept_files.forget_session()
            kept_files.tidy()
            with contextlib.suppress(InputError):  # The next session makes up for it, as it does after a kill.
                self.trust.end_session(time.time())
        self.folder.release()

    def _begin_session(self, folder: Folder) -> None:
        task = self._task
        trust = Trust(
            folder.path, folder.shown, describe_job(task, self._inputs, folder.path), self._inputs, self._answer
        )
        if self.run:
            trust.compare(self.run, folder.last_alive)
        with writing_to(folder.shown):
            (folder.path / logs.FOLDER).mkdir(exist_ok=True)
            if self.run and self.run.is_version_1:
                self._migrate(self.run)
        if self.run and not self.reused.is_unchecked and (lacking := self.lacking_rows()):
            is_batch = bool(batch_mode(task.function, task.batch, task.plan.space))
            self.checks = choose_checks(self.run, lacking, self._step_size, is_batch=is_batch)
        trust.begin_session(has_checks=bool(self.checks and not self.reused.checks))
        self.trust = trust
        self.reused.copy(folder, trust.manifest)

    def _migrate(self, run: StoredRun) -> None:
        """Until the manifest is written, the copy counts for nothing."""
        old = run.old_rows()
        rows = old.rows
        lacks_violation = np.flatnonzero(np.isnan(rows["values"][:, -1]) & (rows["outcome"] == Outcome.SUCCESS))
        plan = self._task.plan
        if len(lacks_violation) and (constraints := plan.constraint_calls(self._task.batch)):
            amounts = np.empty((len(lacks_violation), constraints.width))
            constraints.fill(np.ascontiguousarray(rows["genes"][lacks_violation]), amounts)
            violations = plan.limits.violation(amounts)
            rows["values"][lacks_violation, -1] = violations
            rows["outcome"][lacks_violation] = np.isnan(violations)
        logs.replace_all(run.path, "version-1", old.layout, rows)
        run.is_version_1 = False

    def _announce(self) -> None:
        if not (self.folder or self._obstacle) or not self._announcement.acquire(blocking=False):
            return
        if self.folder:
            notices.warning("saving this run in %s (output=False prevents that)", self.folder.shown)
        else:
            notices.warning("this run is not being saved: %s", self._obstacle)
