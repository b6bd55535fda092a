"""A job's [problem] table."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import field_validator, model_validator

from mpiga.command import Command
from mpiga.errors import InputError, unknown
from mpiga.evaluation.calls import BatchMode
from mpiga.evaluation.handling import Handling
from mpiga.fingerprints import file_fingerprint
from mpiga.problems import TSP, Builtin, read_tsplib
from mpiga.ranking import Goal
from mpiga.run.plan import Aim
from mpiga.settings import SettingError, UserFunction, lower_keys, several
from mpiga.spaces import Bits, Space, TaggedBits

PLAN_KEYS = (*Aim.model_fields, *Handling.model_fields)
INSTANCE_SUFFIXES = (".tsp", ".atsp")


@dataclass(frozen=True)
class Loaded:
    function: Any
    fingerprints: dict[str, str]
    goal: Goal = "minimize"
    space: dict[str, Any] = field(default_factory=dict)  # defaults for the [space] table

    def space_table(self, given: dict[str, Any]) -> dict[str, Any]:
        unused = {"bounds"} if "values" in given else set()
        return {key: value for key, value in self.space.items() if key not in unused} | given

    def check(self, space: Space) -> None:
        function = self.function
        if isinstance(function, TSP) and space != function.space:
            raise InputError(f"the instance needs a permutation of size {function.space.size}; leave [space] out")
        if isinstance(function, Builtin):
            if isinstance(space, Bits | TaggedBits) != (function.space["kind"] == "bits") or space.kind == "parameters":
                raise InputError(f"{function.kind} needs a {function.space['kind']} space, not {space.kind}")
            function.check(space.size)


class Problem(Aim, Handling):
    """One of `objective`, `command`, `builtin` and `file`. Paths are relative to the job file."""

    objective: UserFunction | None = None  # "model.py:loss", or "package.module:loss"
    builtin: Builtin | None = None
    file: str | None = None  # a TSPLIB instance
    command: Command | None = None  # its other keys stand beside it in the table
    batch: BatchMode = False
    args: tuple[Any, ...] = ()
    depends: tuple[str, ...] = ()  # more files that a resume must find unchanged

    @field_validator("args", "depends", mode="before")
    @classmethod
    def _one_or_more(cls, value: Any) -> Any:
        return several(value)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.objective, self.command, self.builtin, self.file)) != 1:
            raise SettingError("needs exactly one of objective, command, builtin and file")
        if self.args and self.objective is None:
            raise SettingError('only an objective takes args; write a built-in as { kind = "trap", k = 5 }')
        return self

    @classmethod
    def of(cls, table: dict[str, Any]) -> Self:
        table, known = lower_keys(table), [*cls.model_fields, *Command.model_fields]
        for key in table.keys() - known:
            raise SettingError(unknown("key", key, known))
        own = {key: table.pop(key) for key in Command.model_fields if key in table}
        if own and "command" not in own:
            raise SettingError(f"{next(iter(own))} is for a command")
        return cls(**table, command=Command(**own) if own else None)

    def aim(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in PLAN_KEYS if name in self.model_fields_set}

    def source(self) -> dict[str, Any]:
        described = {name: value for name, value in self.describe().items() if name not in PLAN_KEYS}
        if self.objective:
            described["objective"] = f"{getattr(self.objective.file, 'name', '')}:{self.objective.name}"
        return described

    def load(self, folder: Path) -> Loaded:
        fingerprints = {name: file_fingerprint(folder / name) for name in self.depends}
        if self.objective and self.objective.file:
            fingerprints["the objective's file"] = file_fingerprint(self.objective.file)
        function = (
            self.objective.call
            if self.objective
            else self.command or self.builtin or read_tsplib(folder / str(self.file))
        )
        if isinstance(function, Builtin):
            return Loaded(function, fingerprints, function.goal, function.space)
        return Loaded(function, fingerprints, space=function.space.describe() if isinstance(function, TSP) else {})
