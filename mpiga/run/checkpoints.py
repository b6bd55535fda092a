"""When and what rank 0 saves."""

import functools
import json
import math
import platform
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mpiga.arrays import Array, Tree
from mpiga.errors import InputError
from mpiga.fingerprints import VOLATILE, fingerprints
from mpiga.parallel.launch import library_version
from mpiga.result import FACTS, Result
from mpiga.run.identity import changed_variables, check_resume, outdate_values
from mpiga.run.identity import changes as differences
from mpiga.run.loading import objective_names
from mpiga.run.opener import Opener
from mpiga.run.record import Record
from mpiga.run.stop import Checkpoint
from mpiga.spaces import Space
from mpiga.storage import ledger
from mpiga.storage.folder import Folder
from mpiga.storage.keepsakes import Keepsakes
from mpiga.variables import variables

if TYPE_CHECKING:
    from mpiga.storage.format import Stored

Status = Literal["running", "finished", "stopped", "failed"]
Witness = tuple[Array, Array]  # an evaluated genome, and its values
Trial = Callable[[Array, Array], bool]  # whether the objective still gives a genome these values


class Checkpoints:
    def __init__(self, settings: Checkpoint, population_bytes: int, *, may_open_folder: bool) -> None:
        self._settings, self.opener = settings, Opener(is_allowed=may_open_folder)
        self.folder: Folder | None = None
        self.job: dict[str, Any] = {}
        self.living: dict[str, Any] = {}  # the objective and its arguments, by their names in the fingerprints
        self.functions: list[Any] = []  # all that values depend on
        self.saved_evaluations, self.keeps_pending = 0, True
        self.saving_seconds = population_bytes / 2e8  # a guess, until a save has been timed
        self._first_needed: int | None = 0  # the journal's first step that the stored run needs; None if it is void
        self._is_journal_spent = self._forget_best = False
        self._accepted_changes: list[dict[str, Any]] = []
        self._seen_step, self._due_at = 0, math.inf

    @property
    def output(self) -> Path | None:
        return self.folder.shown if self.folder else None

    @property
    def may_save(self) -> bool:
        return bool(self.folder or self.opener.is_allowed)

    @property
    def period_in_generations(self) -> int | None:
        return self._settings.generations if self.folder else None

    def fingerprints(self) -> dict[str, str]:
        return {key: digest for name, it in self.living.items() for key, digest in fingerprints(name, it).items()}

    def follow_journal(self, old: dict[str, Any], still_gives: Trial, *, accept_change: bool) -> None:
        """For a run that was killed before its first checkpoint."""
        assert self.folder
        doubts = self._doubts(old, still_gives, lambda: self._journaled_witness(old))
        if outdate_values(check_resume(old, self.job, self.folder.shown, accept_change, doubts)):
            self._first_needed, self._forget_best = None, True

    def _doubts(self, old: dict[str, Any], still_gives: Trial, witness: Callable[[], Witness | None]) -> dict[str, str]:
        """The changed variables, unless a trial shows them to be harmless. Only the same job can try an old genome."""
        doubts = changed_variables(old, self.job)
        if doubts and not differences(old, self.job) and (known := witness()) and still_gives(*known):
            return {}
        return doubts

    def _journaled_witness(self, old: dict[str, Any]) -> Witness | None:
        assert self.folder
        for key, values in ledger.entries(self.folder.path, 0).items():
            if not np.isnan(values).any():
                genome = np.frombuffer(key.genome, Space.described(old["space"]).dtype).copy()
                return genome, values[: len(objective_names(old))]
        return None

    def open_journal(self) -> ledger.Entries:
        """Returns the evaluations that were made after the stored checkpoint."""
        assert self.folder
        try:
            Keepsakes(self.folder.path).tidy(forget_best=self._forget_best)
            return ledger.begin(self.folder.path, self.job, self._first_needed)
        except OSError as error:
            raise InputError(f"cannot use {self.folder.shown} as a run folder: {error.strerror}") from None

    def follow(self, stored: Stored, still_gives: Trial, *, accept_change: bool) -> None:
        """Go on from a stored run, if it is one of this job."""
        facts = stored.facts
        self.saved_evaluations, self._accepted_changes = facts["nfev"], json.loads(facts["accepted_changes"])
        old, state = stored.job, stored.tree["state"]
        doubts = self._doubts(
            old, still_gives, lambda: Record.from_state(state.get("reported", state["record"])).witness
        )
        changes = check_resume(old, self.job, stored.path.parent, accept_change, doubts)
        for part in ("fingerprints", "variables"):
            self.job[part] |= {key: VOLATILE for key, digest in old.get(part, {}).items() if digest == VOLATILE}
        if changes:
            self._accepted_changes.append({"generation": facts["nit"], "changes": list(changes.values())})
            # The unfinished step will have other candidates. What it has found and spent still counts.
            state["record"], self.keeps_pending = state.get("reported", state["record"]), False
        # The journal may be of a session that has accepted this change already, and was killed before it could save.
        journaled = ledger.stored_job(stored.path.parent) or old
        is_void = outdate_values(differences(journaled, self.job)) or bool(
            doubts and changed_variables(journaled, self.job)
        )
        self._first_needed, self._forget_best = None if is_void else int(state["oldest_needed"]), is_void
        if outdate_values(changes):
            state["finalists"] = {}
            state["record"], state["is_founding"] = Record.from_state(state["record"]).forgetting_best().state(), True

    def begin(self, step: int, seconds: float) -> None:
        """The first save comes early, so that there is something to show."""
        self._seen_step, early = step, max(1.0, 100 * self.saving_seconds)
        self._due_at = seconds + min(early, self._period(early))

    def _period(self, automatic: float) -> float:
        return self._settings.seconds or (math.inf if self._settings.generations else automatic)

    def is_due(self, step: int, generation: int | None, seconds: float) -> bool:
        """`generation` is one that has just ended."""
        if step == self._seen_step:
            return False
        self._seen_step, every = step, self.period_in_generations
        on_time = seconds >= self._due_at or bool(every and generation is not None and generation % every == 0)
        return bool(self.folder) and on_time

    def adopt_late_folder(self) -> None:
        """Only at a meeting, so that all owners learn of it together."""
        if not self.folder and self.opener.open_if_due():
            self.folder, self._due_at = self.opener.folder, 0

    def spend_journal(self) -> None:
        """For a run in which every point failed: a new start could only repeat the failures from it."""
        self._is_journal_spent = True

    def close(self) -> None:
        self.opener.close()
        self.folder = self.folder or self.opener.folder  # the run may have ended as it was opened
        if self.folder:
            if self.folder.is_held:
                Keepsakes(self.folder.path).crown()
                ledger.tidy(self.folder.path, is_spent=self._is_journal_spent)
            self.folder.release()

    def save(
        self, status: Status, progress: float, result: Result, state: Tree, extras: Callable[[Path], Tree]
    ) -> None:
        from mpiga.storage.writer import write  # h5py is slow to import, and only this rank needs it

        assert self.folder
        start, objective = time.perf_counter(), self.living["the objective"]
        if status != "running":  # what the run itself has changed, such as a counter, says nothing about the problem
            for part, now in (("fingerprints", self.fingerprints()), ("variables", variables(*self.functions))):
                self.job[part] |= {key: VOLATILE for key in now if self.job[part].get(key) != now[key]}
        facts = {name: getattr(result, name) for name in FACTS} | {
            "status": status,
            "progress": progress,
            "saved": time.time(),
            "job": json.dumps(self.job, default=str),
            "accepted_changes": json.dumps(self._accepted_changes),
            "software": _software(),
        }
        tree = {
            "best": {
                "x": json.dumps(result.summary()["x"]) if isinstance(result.x, dict) else result.x,
                "fun": result.fun,
                **({} if result.stderr is None else {"stderr": result.stderr}),
            },
            "history": result.history,
            "improvements": result.improvements,
            **({"census": result.census} if result.census else {}),
            "problem": getattr(objective, "arrays_for_report", {}),
            "state": state,
        }
        files: dict[str, str] = getattr(objective, "files_for", lambda _: {})(result)
        self.folder.save(lambda path: write(path, facts, {**tree, **extras(path.parent)}), files)
        self.saved_evaluations, self._is_journal_spent = (
            result.nfev,
            status == "finished" and not state["has_open_work"],
        )
        ledger.prune(self.folder.path, self._first_needed or 0)  # as far as the checkpoint before allows
        self._first_needed = state["oldest_needed"]
        taken = self.saving_seconds = time.perf_counter() - start
        self._due_at = result.seconds + taken + self._period(max(10.0, 100 * taken))


@functools.cache
def _software() -> str:
    versions = {name: metadata.version(name) for name in ("mpiga", "numpy", "numba", "h5py", "mpi4py")}
    return json.dumps(versions | {"python": platform.python_version(), "mpi": library_version()})
