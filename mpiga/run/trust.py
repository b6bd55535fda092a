"""Whether a folder's stored values may serve a job. Rank 0 decides, and keeps its decisions in the manifest.

What the user has named is compared by content. Everything else is tested, by evaluating some stored points again.
"""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.core.errors import InputError
from mpiga.core.files import writing_to
from mpiga.core.fingerprints import VOLATILE
from mpiga.core.ranking import Ranking
from mpiga.evaluation.calls import shown
from mpiga.evaluation.checks import FAILED, Check, Finding
from mpiga.run import identity
from mpiga.run.inputs import Inputs
from mpiga.run.stored_run import StoredRun, objective_names
from mpiga.storage import version_1
from mpiga.storage.kept_files import KeptFiles
from mpiga.storage.manifest import REFUSED, Manifest

_ACCEPT = "--accept-change (accept_change=True) to discard the old values and go on with the stored population"
KEEP = "--keep-values (keep_values=True) if the edit was harmless"


class Refusal(InputError):
    """The stored values cannot serve this job."""

    def __init__(self, folder: Path, cause: str, cure: str) -> None:
        super().__init__(folder, cause, cure)
        self.cause = cause

    def __str__(self) -> str:
        return "cannot resume {}: {}. {}".format(*self.args)


@dataclass(frozen=True)
class Answer:
    """What the user has said about a change."""

    accept_change: bool = False
    keep_values: bool = False

    def __bool__(self) -> bool:
        return bool(self.accept_change or self.keep_values)


def difference_in_words(check: Check, name: str | int, job: dict[str, Any], ranking: Ranking) -> str:
    if name == FAILED:
        return "it succeeded, and now fails"
    names = [*objective_names(job), *ranking.limits.names, *ranking.outputs, "the violation"]
    now = next(run[name] for run in reversed(check.runs) if name in run)
    return f"{names[name] if isinstance(name, int) else name} was {check.stored[name]:.12g} and is now {now:.12g}"


class Trust:
    def __init__(self, path: Path, shown: Path, job: dict[str, Any], inputs: Inputs, answer: Answer) -> None:
        self.manifest = Manifest(job)
        self._path = path
        self._shown = shown
        self._job = job
        self._inputs = inputs
        self._answer = answer
        self._run: StoredRun | None = None
        self._before = self.manifest  # as it is to be again after a refusal
        self._kept_version = self.manifest.version  # that the kept files are of

    @property
    def session(self) -> int:
        return len(self.manifest.sessions) - 1

    def compare(self, run: StoredRun, last_alive: float) -> None:
        """Refuses a change that the user has not answered for."""
        self._run = run
        manifest = self.manifest = run.manifest
        self._kept_version = manifest.version
        if manifest.started:  # The last session was killed.
            self.end_session(last_alive)
        if run.is_version_1:
            manifest.job = version_1.comparable_job(manifest.job, self._job)
        self._before = copy.deepcopy(manifest)
        changes = identity.changes(manifest.job, self._job)
        if identity.may_change_width(manifest.job):
            changes.pop("algorithm.population", None)
        if identity.moves_limits(manifest.job, self._job) and not identity.outdate_values(changes):
            changes["constraints"] = "the order of constraints has changed"  # Tables are equal in any order.
        self._refuse_unanswered(changes)
        if changes:
            self._note(list(changes.values()))
        if manifest.is_fruitless or (self._answer.accept_change and identity.outdate_values(changes)):
            self._outdate()

    def begin_session(self, *, has_checks: bool) -> None:
        manifest = self.manifest
        volatile = {name: VOLATILE for name, digest in manifest.job["fingerprints"].items() if digest == VOLATILE}
        manifest.job = self._job | {"fingerprints": self._job["fingerprints"] | volatile}
        manifest.sessions.append(manifest.version)
        manifest.unchecked += [self.session] * has_checks
        manifest.started = time.time()
        manifest.is_fruitless = False
        self._write()

    def judge(self, checks: Sequence[Check]) -> None:
        """Raises `Refusal` if the checks show a change that the user has not accepted."""
        manifest = self.manifest
        finding = Finding.of(sorted(checks, key=lambda check: check.session in manifest.unchecked))
        if finding.changed:
            try:
                self._after_change(finding.changed, finding.name)
            except Refusal:
                self.withdraw_session()
                raise
        finding.warn_of_scatter()
        manifest.unchecked = []
        self._write()

    def end_session(self, ended: float) -> None:
        manifest = self.manifest
        names = self._inputs.changed_by_run(self._path, manifest.started, ended) if manifest.started else set()
        manifest.job["fingerprints"] |= dict.fromkeys(names, VOLATILE)
        manifest.started = 0.0
        self._write()

    def _refuse_unanswered(self, changes: dict[str, str]) -> None:
        if fixed := identity.fixed_among(changes):
            cure = "Give the settings that it began with, and any --set again; or `reuse` it in another folder"
            raise Refusal(self._shown, "; ".join(fixed), cure)
        if identity.moves_limits(self.manifest.job, self._job) and not self._answer.accept_change:
            cause = f"the limits of the constraints have changed: {'; '.join(changes.values())}"
            raise Refusal(self._shown, cause, f"Undo that, or pass {_ACCEPT}")
        if changes and not self._answer:
            if identity.outdate_values(changes):
                cure = f"Undo that; or pass {KEEP}, or {_ACCEPT}"
            else:
                cure = "Undo that, or pass --accept-change (accept_change=True) to go on with the stored population"
            raise Refusal(self._shown, "; ".join(changes.values()), cure)

    def _after_change(self, check: Check, name: str | int) -> None:
        assert self._run
        space = self._run.space
        point = shown(space, np.frombuffer(check.key.genome, space.dtype)[None].copy())
        difference = f"at {point}, {difference_in_words(check, name, self._job, self._run.ranking)}"
        if check.session in self.manifest.unchecked and not self._answer.accept_change:
            self._before.sessions[check.session] = REFUSED
            cause = f"an earlier resume ran with another objective, and was cut short: {difference}"
            raise Refusal(self._shown, cause, "The values of that resume are now void, so resume once more")
        cause = f"the objective has changed: {difference}"
        if not self._answer.accept_change:
            raise Refusal(self._shown, cause, f"Undo that, or pass {_ACCEPT}")
        self._note([cause])
        self._outdate()
        self.manifest.sessions[-1] = self.manifest.version

    def _note(self, changes: list[str]) -> None:
        assert self._run
        generation = self._run.facts["nit"]
        entry = {"generation": generation, "changes": changes, "keeps_values": not self._answer.accept_change}
        self.manifest.accepted_changes.append(entry)

    def _outdate(self) -> None:
        assert self._run
        spent = self._run.saved_progress().evaluations
        if (budget := self._job["stop"]["evaluations"]) and budget <= spent:
            cause = f"its {spent:,} evaluations leave none of the budget of {budget:,} to replace the old values"
            raise Refusal(self._shown, cause, "Raise stop.evaluations")
        self.manifest.version += 1

    def withdraw_session(self) -> None:
        """The manifest is changed in place, since the record reads it."""
        vars(self.manifest).update(vars(self._before))
        self.manifest.sessions.append(REFUSED)
        self._write()

    def _write(self) -> None:
        manifest = self.manifest
        with writing_to(self._shown):
            if manifest.version > self._kept_version:  # This comes first, so that `best` never shows an old value.
                KeptFiles(self._path).outdate(self._kept_version)
                self._kept_version = manifest.version
            manifest.write(self._path)
