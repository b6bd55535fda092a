"""What makes a run the same run, so that a resume cannot mix two problems."""

import contextlib
import functools
import hashlib
import inspect
import numbers
import os
import reprlib
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from mpiga.errors import InputError
from mpiga.settings import Settings

_FREE = ("stop", "checkpoint", "problem")  # a problem counts by its fingerprints, not by where its files lie
# The stored population would mean nothing after a change to these.
_FIXED = ("space", "goal", "seed", "algorithm.kind", "algorithm.population", "model.kind", "model.count", "model.shape")


def fingerprint(thing: object) -> str:
    digest = hashlib.sha256()
    for part in _parts(thing, depth=20):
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


def _parts(thing: Any, depth: int) -> Iterator[Any]:
    """Code counts by its source and data by its contents. What else an object holds may well change as it runs."""
    if depth == 0:
        return
    if thing is None or isinstance(thing, str | bytes | numbers.Number | os.PathLike):
        yield f"{thing!s};"
    elif hasattr(type(thing), "__fingerprint__"):
        yield from _parts(thing.__fingerprint__(), depth - 1)
    elif isinstance(thing, Settings):
        yield from _parts(thing.describe(), depth - 1)
    elif isinstance(thing, functools.partial):
        yield from _parts((thing.func, thing.args, thing.keywords), depth - 1)
    elif isinstance(thing, Mapping):
        yield from _parts(sorted(thing.items(), key=lambda item: str(item[0])), depth - 1)
    elif isinstance(thing, set | frozenset):
        yield from sorted(map(fingerprint, thing))
    elif isinstance(thing, list | tuple):
        yield f"{len(thing)}:"
        for item in thing:
            yield from _parts(item, depth - 1)
    elif callable(thing):
        yield _source(thing)
    elif hasattr(thing, "__array__"):
        yield from _array_parts(thing, depth)
    elif hasattr(thing, "__dataclass_fields__"):
        yield from _parts([getattr(thing, name, None) for name in thing.__dataclass_fields__], depth - 1)
    else:
        yield type(thing).__qualname__


def _array_parts(thing: Any, depth: int) -> Iterator[Any]:
    try:
        array = np.asarray(thing, order="C")
    except (TypeError, ValueError, RuntimeError):  # on a GPU, say
        yield type(thing).__qualname__
        return
    yield f"{array.shape}{array.dtype}"
    yield from _parts(array.tolist(), depth - 1) if array.dtype.hasobject else [array.reshape(-1).view(np.uint8)]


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


def changes(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """In words, by dotted key, how two descriptions of a job differ in what they search."""
    found: dict[str, str] = {}
    for name in {**old, **new}:
        key, before, after = prefix + name, old.get(name), new.get(name)
        if key in _FREE or before == after:
            continue
        if isinstance(before, dict) and isinstance(after, dict):
            if before.get("kind") != after.get("kind"):
                before, after = {"kind": before.get("kind")}, {"kind": after.get("kind")}
            found |= changes(before, after, f"{key}.")
        elif prefix == "fingerprints.":
            found[key] = f"{name} has changed"
        else:
            found[key] = f"{key} was {reprlib.repr(before)} and is now {reprlib.repr(after)}"
    return found


def check_resume(old: Mapping[str, Any], new: Mapping[str, Any], folder: Path, accept: bool) -> list[str]:
    """The changes that the user has accepted. Any other is refused."""
    found = changes(old, new)
    if fixed := [text for key, text in found.items() if key.startswith(_FIXED)]:
        raise InputError(f"cannot resume {folder}: {'; '.join(fixed)}. Start the changed job in another folder")
    if found and not accept:
        raise InputError(
            f"cannot resume {folder}: {'; '.join(found.values())}. "
            "Undo that, or pass --accept-change (accept_change=True) to go on with the stored population"
        )
    return list(found.values())
