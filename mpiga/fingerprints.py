"""Short digests of code, data and files, by which a resume notices a change."""

import contextlib
import functools
import hashlib
import inspect
import itertools
import math
import numbers
import os
import sys
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from mpiga.errors import InputError

VOLATILE = "changes as it runs"
_GLANCED = 10_000  # items


def fingerprints(name: str, thing: object) -> dict[str, str]:
    """One for the thing itself and one for each of its public attributes, which may be a counter or a cache."""
    owner = thing.__self__ if inspect.ismethod(thing) else thing
    attributes = {f"{key} of {name}": fingerprint(value) for key, value in _attributes(owner).items()}
    return {
        name: fingerprint(_source(thing) if callable(thing) else type(thing).__name__)
        if attributes
        else fingerprint(thing),
        **attributes,
    }


def _attributes(thing: Any) -> dict[str, Any]:
    """Of an object that holds the user's data. A logger, a lock or a file holds none."""
    kind = type(thing)
    is_library = kind.__module__.partition(".")[0] in sys.stdlib_module_names - {"__main__", "types", "argparse"}
    if is_library or inspect.isroutine(thing) or hasattr(kind, "__fingerprint__") or hasattr(kind, "__array__"):
        return {}
    if hasattr(thing, "__wrapped__") or isinstance(thing, Mapping | list | tuple | set | type):
        return {}
    names = [*getattr(thing, "__dict__", ()), *getattr(thing, "__dataclass_fields__", ())]
    return {name: getattr(thing, name, None) for name in names if not name.startswith("_")}


def fingerprint(thing: object) -> str:
    return _digest(_parts(thing, 20, math.inf))


def glance(thing: object) -> str:
    """A fingerprint of bounded cost: of the first items of lists and dicts, and some rows of large arrays."""
    return _digest(itertools.islice(_parts(thing, 14, 2**20), _GLANCED))


def _digest(parts: Iterator[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode(errors="replace") if isinstance(part, str) else part)
    return digest.hexdigest()[:16]


def file_fingerprint(path: Path) -> str:
    """Blind to the kind of line end and to a byte-order mark, which editors change unasked."""
    digest = hashlib.sha256()
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            while text := file.read(2**20):
                digest.update(text.encode(errors="surrogateescape"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return digest.hexdigest()[:16]


def _parts(thing: Any, depth: int, most: float) -> Iterator[Any]:
    """Code counts by its source, and data by its contents."""
    if depth <= 0:
        return
    if thing is None or isinstance(thing, str | bytes | numbers.Number | os.PathLike):
        yield f"{thing!s};"
    elif hasattr(type(thing), "__fingerprint__"):
        yield from _parts(thing.__fingerprint__(), depth - 1, most)
    elif isinstance(thing, functools.partial):
        yield from _parts((thing.func, thing.args, thing.keywords), depth - 1, most)
    elif isinstance(thing, Mapping | set | frozenset) and most < math.inf and len(thing) > _GLANCED:
        yield f"{len(thing)}:"  # too many to sort, and a set's own order differs between processes
        for item in thing.items() if isinstance(thing, Mapping) else ():
            yield from _parts(item, depth - 1, most)
    elif isinstance(thing, Mapping):
        yield from _parts(sorted(thing.items(), key=lambda item: str(item[0])), depth - 1, most)
    elif isinstance(thing, set | frozenset):
        yield from sorted(map(fingerprint, thing))
    elif isinstance(thing, list | tuple):
        yield f"{len(thing)}:"
        for item in thing:
            yield from _parts(item, depth - 1, most)
    elif hasattr(thing, "__array__"):
        yield from _array_parts(thing, depth, most)
    else:
        yield _source(thing) if callable(thing) else type(thing).__qualname__
        yield from _parts(_attributes(thing), depth - 6, most)  # objects may refer to each other without end


def _array_parts(thing: Any, depth: int, most: float) -> Iterator[Any]:
    try:
        size = math.prod(getattr(thing, "shape", ()))
        array = np.asarray(thing[:: int(size // most) + 1] if size > most else thing, order="C")
    except TypeError, ValueError, LookupError, RuntimeError:  # on a GPU, say
        yield type(thing).__qualname__
        return
    yield f"{array.shape}{array.dtype}"
    yield from _parts(array.tolist(), depth - 1, most) if array.dtype.hasobject else [array.reshape(-1).view(np.uint8)]


def _source(function: Any) -> str:
    function = inspect.unwrap(function)
    name = getattr(function, "__name__", type(function).__name__)
    if name != "<lambda>":  # a lambda's source is its whole line, perhaps with the stop rule in it
        with contextlib.suppress(OSError, TypeError):  # compiled, or typed at a prompt
            return textwrap.dedent(inspect.getsource(function if inspect.isroutine(function) else type(function)))
    return _instructions(function.__code__) if inspect.isfunction(function) else name


def _instructions(code: CodeType) -> str:
    constants = [_instructions(value) if inspect.iscode(value) else fingerprint(value) for value in code.co_consts]
    return repr((code.co_code, code.co_names, constants))
