"""How a task is carried out. None of this changes the search."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mpiga.core.errors import InputError
from mpiga.run.stop_check import Callback, ProgressLine


@dataclasses.dataclass(frozen=True)
class Options:
    output: Path | bool | None = None  # True asks for a numbered folder, and None for one if the run proves costly.
    resume: bool = False
    accept_change: bool = False
    keep_values: bool = False
    callback: Callback | None = None
    watcher: Callable[[ProgressLine], None] | None = None
    comm: Any = None
    is_alone: bool = False  # This rank makes the run by itself, whatever others there are.
    study: Path | None = None  # A request to stop in this folder is for the run too.
    wants_population: bool = True  # Rank 0 gathers it at the end, unless it is large.
    only_checks: bool = False  # The run checks its stored values, and does none of its work.

    def check(self) -> None:
        if self.resume and not isinstance(self.output, Path):
            raise InputError("to resume, name the run folder (-o FOLDER, or output=)")
        if self.accept_change and self.keep_values:
            raise InputError("--accept-change discards the old values and --keep-values keeps them; give only one")
        if not (self.callback is None or callable(self.callback)):
            raise InputError(f"callback should be a function (got {self.callback!r})")
