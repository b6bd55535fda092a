"""A job's [problem] table."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import field_validator, model_validator

from mpiga.errors import InputError
from mpiga.evaluation.objective import BatchMode
from mpiga.job.imports import import_function
from mpiga.problems import TSP, Builtin, read_tsplib
from mpiga.ranking import Goal
from mpiga.run.identity import file_fingerprint
from mpiga.settings import AnyCase, SettingError, Settings, several
from mpiga.spaces import Space

INSTANCE_SUFFIXES = (".tsp", ".atsp")


@dataclass(frozen=True)
class Loaded:
    function: Callable[..., Any]
    goal: Goal
    space: dict[str, Any]  # defaults for the [space] table
    fingerprints: dict[str, str]

    def check(self, space: Space) -> None:
        function = self.function
        if isinstance(function, TSP) and space != function.space:
            raise InputError(f"the instance needs a permutation of size {function.space.size}; leave [space] out")
        if isinstance(function, Builtin):
            if (space.kind == "bits") != (function.space["kind"] == "bits"):
                raise InputError(f"{function.kind} needs a {function.space['kind']} space, not {space.kind}")
            function.check(space.size)


class Problem(Settings):
    """One of `objective`, `builtin` and `file`. Paths are relative to the job file."""

    objective: str | None = None  # "model.py:loss", or "package.module:loss"
    builtin: Builtin | None = None
    file: str | None = None  # a TSPLIB instance
    goal: AnyCase[Goal] | None = None  # by default a built-in's own, and otherwise "minimize"
    batch: BatchMode = False
    args: tuple[Any, ...] = ()
    depends: tuple[str, ...] = ()  # more files that a resume must find unchanged

    @field_validator("args", "depends", mode="before")
    @classmethod
    def _one_or_more(cls, value: Any) -> Any:
        return several(value)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.objective, self.builtin, self.file)) != 1:
            raise SettingError('needs exactly one of objective = "model.py:loss", builtin = "NAME" and file = "x.tsp"')
        if self.args and self.objective is None:
            raise SettingError('only an objective takes args; write a built-in as { kind = "trap", k = 5 }')
        return self

    def load(self, folder: Path) -> Loaded:
        fingerprints = {name: file_fingerprint(folder / name) for name in self.depends}
        if self.objective is not None:
            function, source = import_function(self.objective, folder)
            if source:
                fingerprints["the objective's file"] = file_fingerprint(source)
        else:
            function = self.builtin or read_tsplib(folder / str(self.file))
        if isinstance(function, Builtin):
            return Loaded(function, self.goal or function.goal, function.space, fingerprints)
        space = function.space.describe() if isinstance(function, TSP) else {}
        return Loaded(function, self.goal or "minimize", space, fingerprints)
