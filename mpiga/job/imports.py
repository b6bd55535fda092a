"""Finding the Python function that a job names."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from mpiga.errors import InputError, unknown


def import_function(reference: str, folder: Path) -> tuple[Callable[..., Any], Path | None]:
    """The function in "file.py:name" or "package.module:name", and the file that it came from."""
    place, _, name = (part.strip() for part in reference.rpartition(":"))
    if not place or not name:
        raise InputError(f'name a function as "model.py:loss" or "package.module:loss" (got {reference!r})')
    module = _run_file(folder / place) if place.lower().endswith(".py") else _import(place, folder)
    if not callable(function := getattr(module, name, None)):
        functions = (key for key, value in vars(module).items() if callable(value) and not key.startswith("_"))
        raise InputError(f"{place}: {unknown('function', name, functions)}")
    source = getattr(module, "__file__", None)
    return function, Path(source) if source else None


def _run_file(path: Path) -> ModuleType:
    """From the source itself: cached bytecode can miss a quick edit, and the fingerprint would then lie."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    path = path.absolute()
    _look_in(path.parent)
    is_taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names
    module = ModuleType(f"_job_{path.stem}" if is_taken else path.stem)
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
