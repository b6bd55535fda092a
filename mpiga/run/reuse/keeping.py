"""Where a run's reused rows come from: its sources when it begins, and its own record ever after."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mpiga.core.arrays import Table
from mpiga.core.display import reuse_in_words
from mpiga.core.errors import notices
from mpiga.core.files import writing_to
from mpiga.evaluation.checks import Check
from mpiga.run.plan import Task
from mpiga.run.reuse.importing import Import
from mpiga.run.reuse.sources import paths_of
from mpiga.run.stored_run import StoredRun
from mpiga.run.trust import Refusal
from mpiga.storage import logs
from mpiga.storage.folder import Folder
from mpiga.storage.manifest import Manifest
from mpiga.storage.rows import columns_of

_LOG = "0-reused"  # It comes first among the logs.


class ReusedRows:
    """An import is checked before the search begins. It is then copied, as soon as the run has a folder."""

    def __init__(self) -> None:
        self.rows: Table = {}
        self.checks: list[Check] = []
        self.is_unchecked = False
        self._import: Import | None = None

    def open(self, task: Task, job: dict[str, Any], run: StoredRun | None, *, keep_values: bool) -> None:
        paths = paths_of(task.reuse)
        if run and (run.manifest.reused or run.checkpoint or len(run.lacking_rows()["slot"])):
            earlier = [Path(account["source"]).name for account in run.manifest.reused]
            if paths and [path.name for path in paths] != earlier:
                cause = f"it began with {', '.join(earlier) or 'nothing'} to reuse"
                raise Refusal(run.path, cause, "Start a run in another folder, which reuses this one too")
            self.rows = run.record.reused() if earlier else {}
        elif paths:
            self._import = Import(task, job, keep_values=keep_values)
            self.rows = columns_of(self._import.rows)
            self.checks = self._import.checks
            self.is_unchecked = True

    def judge(self, checks: Sequence[Check]) -> None:
        assert self._import
        self._import.judge(checks)

    def accept(self) -> None:
        if self._import and self.is_unchecked:
            self.is_unchecked = False
            for account in self._import.accounts:
                notices.warning("reusing %s", reuse_in_words(account))

    def copy(self, folder: Folder, manifest: Manifest) -> None:
        """Until the manifest is written, the copy counts for nothing."""
        if not self._import or self.is_unchecked:
            return
        rows = self._import.rows
        rows["session"] = len(manifest.sessions) - 1
        with writing_to(folder.shown):
            for path in logs.log_paths(folder.path):
                if path.name.startswith(_LOG):
                    path.unlink()
            with contextlib.closing(logs.LogWriter(folder.path, _LOG, self._import.layout)) as writer:
                writer.add(0, rows.tobytes())
                writer.flush()
                writer.sync()
            manifest.reused = self._import.accounts
            manifest.write(folder.path)
        self._import = None
