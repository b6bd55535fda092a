"""When and what rank 0 saves."""

import functools
import json
import math
import platform
import time
from importlib import metadata
from typing import Any, Literal

import numpy as np

from mpiga.core.arrays import Tree
from mpiga.parallel.launch import library_version
from mpiga.run.result import FACTS, Result
from mpiga.run.run_folder import RunFolder
from mpiga.run.stop import Checkpoint

Status = Literal["running", "finished", "stopped", "failed"]

_BYTES_PER_SECOND = 2e8  # This is a guess, until a save has been timed.


class Checkpoints:
    def __init__(self, settings: Checkpoint, run_folder: RunFolder, objective: Any, population_bytes: int) -> None:
        self.run_folder = run_folder
        self.has_saved = False
        self.saved_evaluations = 0
        self.saving_seconds = population_bytes / _BYTES_PER_SECOND
        self._settings = settings
        self._objective = objective
        self._seen_step = 0
        self._due_at = math.inf

    @property
    def period_in_generations(self) -> int | None:
        return self._settings.generations if self.run_folder.takes_checkpoints else None

    def begin(self, step: int, seconds: float) -> None:
        """The first save comes early, so that there is something to show."""
        early = max(1.0, 100 * self.saving_seconds)
        self._seen_step = step
        self._due_at = seconds + min(early, self._period(early))

    def _period(self, automatic: float) -> float:
        return self._settings.seconds or (math.inf if self._settings.generations else automatic)

    def is_due(self, step: int, generation: int | None, seconds: float) -> bool:
        """`generation` is one that has just ended."""
        if step == self._seen_step:
            return False
        self._seen_step = step
        every = self.period_in_generations
        on_time = seconds >= self._due_at or bool(every and generation is not None and generation % every == 0)
        return self.run_folder.takes_checkpoints and on_time

    def save(self, status: Status, progress: float, result: Result, groups: Tree) -> None:
        from mpiga.storage.writer import write  # h5py is slow to import, and only this rank needs it.

        folder = self.run_folder.folder
        trust = self.run_folder.trust
        assert folder
        assert trust
        start = time.perf_counter()
        facts = {name: getattr(result, name) for name in FACTS} | trust.manifest.as_facts()
        facts |= {"status": status, "progress": progress, "saved": time.time(), "software": _software()}
        tree = {
            "best": {
                "x": json.dumps(result.summary()["x"]) if isinstance(result.x, dict) else result.x,
                "fun": result.fun,
                **({} if result.stderr is None else {"stderr": result.stderr}),
                **_constraint_arrays(result),
                **({"outputs": np.transpose([*result.outputs.values()])} if result.outputs else {}),
            },
            **({} if result.reference_point is None else {"reference_point": result.reference_point}),
            "history": result.history,
            "improvements": result.improvements,
            **({"census": result.census} if result.census else {}),
            "problem": getattr(self._objective, "arrays_for_report", {}),
            **groups,
        }
        files: dict[str, str] = getattr(self._objective, "files_for", lambda _: {})(result)
        folder.save(lambda path: write(path, facts, tree), files)
        self.has_saved = True
        self.saved_evaluations = result.nfev
        taken = self.saving_seconds = time.perf_counter() - start
        self._due_at = result.seconds + taken + self._period(max(10.0, 100 * taken))


def _constraint_arrays(result: Result) -> Tree:
    """The margins are stored too, so that a reader need not work them out."""
    values = result._constraint_values
    return {"constraints": values, "margins": result._limits.margins(values)} if result._limits else {}


@functools.cache
def _software() -> str:
    versions = {name: metadata.version(name) for name in ("mpiga", "numpy", "numba", "h5py", "mpi4py")}
    return json.dumps(versions | {"python": platform.python_version(), "mpi": library_version()})
