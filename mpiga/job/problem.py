"""A job's [problem] table."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import field_validator, model_validator

from mpiga.core.errors import InputError, unknown
from mpiga.core.fingerprints import path_fingerprint
from mpiga.core.functions import offer_methods
from mpiga.core.ranking import Goal
from mpiga.core.settings import SettingError, Settings, UserFunction, lower_keys, several
from mpiga.evaluation.calls import BatchMode
from mpiga.evaluation.command import Command
from mpiga.evaluation.handling import Handling
from mpiga.problems import TSP, Builtin, read_cities, read_tsplib
from mpiga.run.aim import Aim
from mpiga.spaces import Bits, Space, TaggedBits

PLAN_KEYS = (*Aim.model_fields, *Handling.model_fields)
INSTANCE_SUFFIXES = (".tsp", ".atsp", ".csv")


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


class Instance(Settings):
    """The keys that are read first, since the others may name the instance's methods."""

    file: str | None = None  # in TSPLIB's format, a CSV of cities, or in the reader's
    reader: UserFunction | None = None  # reader(path, *args) returns the objective
    args: tuple[Any, ...] = ()

    @field_validator("args", "depends", mode="before", check_fields=False)
    @classmethod
    def _one_or_more(cls, value: Any) -> Any:
        return several(value)

    @classmethod
    def read(cls, table: dict[str, Any], folder: Path) -> Any:
        own = Instance(**{key: value for key, value in lower_keys(table).items() if key in Instance.model_fields})
        if own.file is None:
            if own.reader:
                raise SettingError("a reader needs a file")
            return None
        if not own.reader:
            return (read_cities if own.file.lower().endswith(".csv") else read_tsplib)(folder / own.file)
        path_fingerprint(path := folder / own.file)  # refuses one that cannot be read
        try:
            instance = own.reader.call(path, *own.args)
        except Exception as error:
            error.add_note(f"while reading {path}")
            raise
        offer_methods(instance)
        return instance


class Problem(Instance, Aim, Handling):
    """One of `objective`, `command`, `builtin` and `file`. Paths are relative to the job file."""

    objective: UserFunction | None = None  # "model.py:loss", or "package.module:loss"
    builtin: Builtin | None = None
    command: Command | None = None  # its other keys stand beside it in the table
    batch: BatchMode = False
    depends: tuple[str, ...] = ()  # more files that a resume must find unchanged

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.objective, self.command, self.builtin, self.file)) != 1:
            raise SettingError("needs exactly one of objective, command, builtin and file")
        if self.args and not (self.objective or self.reader):
            raise SettingError('only an objective or a reader takes args; write a built-in as { kind = "trap", k = 5 }')
        return self

    @classmethod
    def of(cls, table: dict[str, Any]) -> Self:
        table, known = lower_keys(table), [*cls.model_fields, *Command.model_fields, "render"]
        if "render" in table:
            raise SettingError("a job with render needs a person, so it is only for `mpiga run`")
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
        for key, function in (("objective", self.objective), ("reader", self.reader)):
            if function:
                described[key] = f"{getattr(function.file, 'name', '')}:{function.name}"
        return described

    def load(self, folder: Path, instance: Any) -> Loaded:
        fingerprints = {name: path_fingerprint(folder / name) for name in self.depends}
        if (named := self.objective or self.reader) and named.file:
            fingerprints["the objective's file"] = path_fingerprint(named.file)
        if self.file:
            fingerprints["the instance's file"] = path_fingerprint(folder / str(self.file))
        function = self.objective.call if self.objective else self.command or self.builtin or instance
        if isinstance(function, Builtin):
            return Loaded(function, fingerprints, function.goal, function.space)
        space = instance.space.describe() if isinstance(getattr(instance, "space", None), Space) else {}
        return Loaded(function, fingerprints, getattr(instance, "goal", "minimize"), space)
