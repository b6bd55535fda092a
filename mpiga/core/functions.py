"""The user's functions, as given in Python or named in a job."""

import contextlib
import importlib
import inspect
import reprlib
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic_core import core_schema

from mpiga.core.errors import InputError, unknown
from mpiga.core.fingerprints import combined, fingerprints, path_fingerprint

files_run: dict[str, Path] = {}  # by the name of its module, each file that a job has named
_job: ContextVar[tuple[Path, dict[Path, Any]]] = ContextVar("job")


@contextlib.contextmanager
def relative_to(folder: Path) -> Iterator[None]:
    """Within this, files are looked for in `folder`, and each is run only once."""
    token = _job.set((folder, {}))
    try:
        yield
    finally:
        _job.reset(token)


def offer_methods(instance: object) -> None:
    """From now on the job can name them as "instance:name"."""
    folder, modules = _job.get()
    modules[folder / "instance"] = instance


def job_folder() -> Path:
    return _job.get((Path(), {}))[0]


class Function:
    """The type of a setting that holds a function, or its name as "file.py:name" or "package.module:name"."""

    def __init__(self, given: Any) -> None:
        function, file = _find(given) if isinstance(given, str) else (given, None)
        if not callable(function):
            raise InputError(f"should be a function (got {reprlib.repr(given)})")
        self.call: Callable[..., Any] = function
        self.file = file
        self.name: str = getattr(function, "__name__", type(function).__name__)
        digests = [*fingerprints("", function).values(), *([path_fingerprint(file)] if file else [])]
        self._digest = combined(*digests)[-16:]

    def must_take(self, usage: str) -> None:
        """`usage` is a call, such as "function(x, rng)"."""
        try:
            inspect.signature(self.call).bind(*usage.split(","))
        except TypeError:
            raise InputError(f"{self.name} is called as {usage}, but takes {inspect.signature(self.call)}") from None
        except ValueError:  # compiled, with no signature to read
            pass

    def describe(self) -> str:
        return f"{self.name} #{self._digest}"

    __repr__ = describe

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(lambda it: it if isinstance(it, cls) else cls(it))


def _find(reference: str) -> tuple[Callable[..., Any], Path | None]:
    """The function, and the file that it came from."""
    folder, modules = _job.get((Path(), {}))
    place, _, name = (part.strip() for part in reference.rpartition(":"))
    if not place or not name:
        raise InputError(f'name a function as "model.py:loss" or "package.module:loss" (got {reference!r})')
    if (module := modules.get(path := folder / place)) is None:
        try:
            module = modules[path] = run_file(path) if place.lower().endswith(".py") else _import(place, folder)
        except (ValueError, AssertionError) as error:  # validation would take these for a bad setting, and hide where
            if isinstance(error, InputError):
                raise
            raise ImportError(f"{place} failed as it was loaded") from error
    if not callable(function := getattr(module, name, None)):
        functions = (key for key in dir(module) if not key.startswith("_") and callable(getattr(module, key)))
        raise InputError(f"{place}: {unknown('function or class', name, functions)}")
    source = getattr(module, "__file__", None)
    return function, Path(source) if source else None


def run_file(path: Path, name: str | None = None) -> ModuleType:
    """From the source itself: cached bytecode can miss a quick edit, and the fingerprint would then lie."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    path = path.absolute()
    _look_in(path.parent)
    is_taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names
    module = ModuleType(name or (f"_job_{path.stem}" if is_taken else path.stem))
    files_run[module.__name__] = path
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module


def _import(name: str, folder: Path) -> ModuleType:
    _look_in(folder.absolute())
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"{name!r} is neither a .py file nor the name of a module")
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise InputError(f"there is no module {name!r}, installed or beside the job file") from None
        raise


def _look_in(folder: Path) -> None:
    """Last, so that a user's random.py or types.py cannot break the libraries."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
