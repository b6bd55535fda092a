"""The checks of a user's own strategy. What a checkpoint could not bring back is refused at once, not at a resume."""

import inspect
import reprlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PydanticUserError

from mpiga.core.errors import InputError
from mpiga.core.fingerprints import combined, fingerprint, path_fingerprint
from mpiga.core.functions import Function
from mpiga.core.settings import several
from mpiga.spaces import Space

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)

_METHODS = {"start": "start(self)", "ask": "ask(self, count)", "tell": "tell(self, results)"}
_MAY_DEFINE = {
    *_METHODS,
    "kind",
    "spaces",
    "takes_several_objectives",
    "population",
    "local_search",
}


def is_ours(strategy: type) -> bool:
    return strategy.__module__.startswith("mpiga.")


class StrategyType(ModelMetaclass):
    """It checks a user's class as that is defined."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **options: Any) -> Any:
        if namespace.get("__module__", "").startswith("mpiga."):
            return super().__new__(cls, name, bases, namespace, **options)
        defined = set(namespace)
        config = ConfigDict(arbitrary_types_allowed=True, validate_default=True) | namespace.get("model_config", {})
        try:
            made: Any = super().__new__(cls, name, bases, namespace | {"model_config": config}, **options)
        except PydanticUserError as error:
            problem = error.message.partition(". ")[0]
            raise InputError(f"each setting of {name} needs a type, as in `step: float = 1.0`. {problem}") from None
        library = next(base for base in made.__mro__ if is_ours(base))
        if library.__name__ == "Strategy":
            _check_definitions(made, library, defined | made.model_fields.keys())
            made.kind = namespace.get("kind", name)
        return made

    def __call__(cls, *values: Any, **named: Any) -> Any:
        if cls.__abstractmethods__:
            raise InputError(f"{cls.__name__} should define {' and '.join(sorted(cls.__abstractmethods__))}")
        return super().__call__(*values, **named)


def _check_definitions(made: Any, library: type, names: set[str]) -> None:
    if "__init__" in names:
        raise InputError(f"{made.__name__} cannot have __init__; declare settings as fields, and the state in `start`")
    for name in sorted(names & {"state", *dir(library)} - _MAY_DEFINE):
        if not name.startswith(("__", "model_")):
            raise InputError(f"{made.__name__} cannot define {name!r}, as every strategy has that; choose another name")
    for name, usage in _METHODS.items():
        Function(getattr(made, name)).must_take(usage)
    made.spaces = several(made.spaces)
    if not all(isinstance(space, type) and issubclass(space, Space) for space in made.spaces):
        raise InputError(f"{made.__name__}.spaces should hold classes, as in (mpiga.Reals,) (got {made.spaces!r})")


def code_digest(strategy: type) -> str:
    """A class counts by its whole file, unless that is the script, which also holds the stop rule."""
    digests = []
    for owner in strategy.__mro__[: next(place for place, base in enumerate(strategy.__mro__) if is_ours(base))]:
        file = getattr(sys.modules.get(owner.__module__), "__file__", None)
        if file and owner.__module__ != "__main__":
            digests.append(path_fingerprint(Path(file)))
        else:
            members = (getattr(member, "fget", member) for member in vars(owner).values())
            functions = filter(inspect.isroutine, members)
            digests += [fingerprint(function) for function in functions if function.__module__ == owner.__module__]
    return f"{strategy.__name__} #{combined(*digests)[-16:]}"


def described(setting: Any) -> Any:
    """A setting that a job file could not hold counts by its contents."""
    if isinstance(setting, list):
        return list(map(described, setting))
    if isinstance(setting, dict):
        return {str(key): described(item) for key, item in setting.items()}
    if setting is None or isinstance(setting, str | int | float):
        return setting
    return f"{type(setting).__name__} #{combined(fingerprint(setting))[-16:]}"


def normalize_state(kind: str, state: dict[str, Any], declared: set[str]) -> None:
    """Makes the state what it would be after a resume: NumPy numbers, and arrays that share no memory."""
    for name in sorted(state.keys() ^ declared, key=str):
        problem = "is not among those that `start` declares" if name in state else "has been removed"
        raise InputError(f"in the state of {kind}, the name {name!r} {problem}")
    arrays: list[Any] = []
    for name, value in state.items():
        if not (isinstance(name, str) and name.isidentifier()):
            raise InputError(f"the state of {kind} cannot have the name {name!r}; use letters, digits and _")
        if not (isinstance(value, np.ndarray | np.generic | int | float) and np.asarray(value).dtype.kind in "biuf"):
            raise InputError(
                f"the state of {kind} should hold numbers and NumPy arrays of numbers, "
                f"but {name!r} is {reprlib.repr(value)}"
            )
        array = np.asarray(value, order="C")
        is_shared = any(np.may_share_memory(array, other) for other in arrays)
        state[name] = array[()] if not array.ndim else array.copy() if is_shared else array
        arrays.append(state[name])
