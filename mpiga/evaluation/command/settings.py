"""What a command is: programs, the files that they need, and where their results are."""

import os
import shutil
import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path, PurePath
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from mpiga.core.errors import InputError
from mpiga.core.functions import job_folder
from mpiga.core.scalars import native
from mpiga.core.settings import SettingError, Settings, several
from mpiga.evaluation.command.results import STDERR, STDOUT, Results
from mpiga.evaluation.command.templates import Template

_SCRIPTS = (".py", ".sh", ".r", ".jl", ".pl", ".m", ".jar", ".js", ".rb", ".lua")
_LARGEST_TEMPLATE = 2**28
Arguments = Annotated[tuple[str, ...], Field(min_length=1)]


warnings.filterwarnings("ignore", 'Field name "copy" in "Command"')  # it hides only a deprecated method of pydantic's


class Command(Settings):
    """An objective that runs programs in a private folder, never through a shell.

    `command` is a list of arguments, or several lists that run in turn. Paths are relative to the job file, or in
    Python to the working directory.
    """

    command: Annotated[tuple[Arguments, ...], Field(min_length=1)]
    templates: dict[str, str] = {}  # noqa: RUF012  # the file to write, and the template that it is filled from
    copy: tuple[str, ...] = ()  # type: ignore[assignment]
    link: tuple[str, ...] = ()
    results: Results = Results()
    scratch: str | None = None  # where the private folders are made; by default the host's own temporary folder

    @field_validator("command", mode="before")
    @classmethod
    def _lists_of_text(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple):
            raise SettingError('should be a list of arguments, such as ["./solver", "--alpha", "{{alpha}}"]')
        lists = given if given and all(isinstance(item, list | tuple) for item in given) else [given]
        return [[_as_text(native(argument)) for argument in arguments] for arguments in lists]

    @field_validator("copy", "link", mode="before")
    @classmethod
    def _paths(cls, given: Any) -> Any:
        return [str(path) if isinstance(path, os.PathLike) else path for path in several(given)]

    @field_validator("results", mode="before")
    @classmethod
    def _patterns_by_name(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return {"file": given} if isinstance(given, str) else given
        own = {key: value for key, value in given.items() if key.lower() in Results.model_fields}
        return own if len(own) == len(given) else {"patterns": {k: v for k, v in given.items() if k not in own}} | own

    @model_validator(mode="after")
    def _settle(self) -> Self:
        vars(self)["home"] = job_folder().absolute()
        places = [*map(PurePath, self.templates), *self.copied, *self.linked]
        for place in (*map(PurePath, self.templates), PurePath(self.results.file or STDOUT)):
            if place.is_absolute() or ".." in place.parts or not place.name:
                raise SettingError(f"{place} should lie inside the evaluation's private folder")
            if any(place.is_relative_to(linked) for linked in self.linked):
                raise SettingError(f"{place} lies in a link, which all evaluations share; copy that instead")
        for place in map(PurePath, (self.results.file or STDOUT, STDOUT, STDERR)):
            if place in places or any(
                place.is_relative_to(to) and (source / place.relative_to(to)).exists()
                for to, source in self.copied.items()
            ):
                raise SettingError(f"{place} is given as an input, so old output could be read as new")
        for source in (*self.copied.values(), *self.linked.values()):
            if not source.exists():
                raise SettingError(f"{source} does not exist")
        _ = self.filled, self.programs
        return self

    @property
    def _home(self) -> Path:
        home: Path = vars(self)["home"]
        return home

    def _by_place(self, paths: tuple[str, ...]) -> dict[PurePath, Path]:
        """A path below the job's folder keeps its place; any other goes by its last name."""
        places = {
            PurePath(p.name if p.is_absolute() or ".." in p.parts else p): self._home / p
            for p in (Path(path).expanduser() for path in paths)
        }
        if any(not place.name or place.name == ".." for place in places):
            raise SettingError("name the files and folders to copy or link, not the whole job's folder")
        return places

    @cached_property
    def copied(self) -> dict[PurePath, Path]:
        return self._by_place(self.copy)

    @cached_property
    def linked(self) -> dict[PurePath, Path]:
        return self._by_place(self.link)

    @cached_property
    def filled(self) -> dict[str, Template]:
        """Bytes and line ends stay as they are in the template."""
        templates = {}
        for name, source in self.templates.items():
            try:
                with (self._home / source).open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
                    text = file.read(_LARGEST_TEMPLATE + 1)
            except OSError as error:
                raise InputError(f"cannot read the template {source}: {error.strerror}") from None
            if len(text) > _LARGEST_TEMPLATE or "\0" in text:
                raise InputError(f"the template {source} should be text (not UTF-16) of up to 256 MiB")
            templates[name] = Template(text, source, is_file=True)
        return templates

    @cached_property
    def programs(self) -> dict[str, Path]:
        """The arguments that name a program or a script beside the job, which the private folder does not have."""
        given, found = [*map(PurePath, self.templates), *self.copied, *self.linked], {}
        for arguments in self.command:
            for place, argument in enumerate(arguments):
                if "\0" in argument:
                    raise InputError("an argument holds a NUL character")
                if "{{" in argument or any(PurePath(argument).is_relative_to(path) for path in given):
                    continue
                path, is_bare = self._home / argument, "/" not in argument
                is_file = os.path.isfile(path)  # noqa: PTH113  # an argument may be too long for a name
                if place == 0 and is_bare and shutil.which(argument):
                    continue
                if place == 0 and not (is_file and os.access(path, os.X_OK)):
                    problem = (
                        "is not executable (chmod +x)"
                        if is_file
                        else "is not on the PATH"
                        if is_bare
                        else f"does not exist as {path}"
                    )
                    cure = "; give each argument as an item of its own" if " " in argument else ""
                    raise InputError(f"the program {argument} {problem}{cure}")
                is_program = is_file and (path.suffix.lower() in _SCRIPTS or _is_runnable(path))
                if place == 0 or is_program:
                    found[argument] = path
        return found

    @cached_property
    def arguments(self) -> list[list[Template]]:
        return [
            [Template(str(self.programs.get(a, a)), f"the argument {a!r}") for a in arguments]
            for arguments in self.command
        ]

    def __fingerprint__(self) -> object:
        return repr(self.describe() | {"scratch": None})

    @property
    def inputs(self) -> dict[str, Path]:
        """The programs, the templates, and the files and folders that are copied or linked."""
        on_path = {name: Path(found) for name, *_ in self.command if "/" not in name and (found := shutil.which(name))}
        given = {str(place): source for place, source in (self.copied | self.linked).items()}
        return on_path | given | self.programs | {source: self._home / source for source in self.templates.values()}

    @property
    def absolute_paths(self) -> list[str]:
        """Those in the arguments, also after an equals sign. Any other path would lead into the private folder."""
        words = (word for arguments in self.command for argument in arguments[1:] for word in argument.split("=", 1))
        return [word for word in words if word.startswith("/")]


def _as_text(argument: Any) -> Any:
    return str(argument) if isinstance(argument, int | float | os.PathLike) else argument


def _is_runnable(path: Path) -> bool:
    """On some file systems every file is marked executable."""
    if not os.access(path, os.X_OK | os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(4).startswith((b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe"))
