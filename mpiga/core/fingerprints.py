"""Short digests of the code, data and files that the user has named, by which a resume notices a change."""

import argparse
import contextlib
import functools
import hashlib
import inspect
import os
import re
import sys
import textwrap
from enum import Enum
from pathlib import Path
from types import CodeType, NoneType, SimpleNamespace
from typing import Any

from mpiga.core.errors import InputError

VOLATILE = "changes as it runs"
LARGEST_HASHED = 2**30  # A larger file is known by its size, its time and a sample.
_DIGITS = 16
_BLOCK_BYTES = 2**20
_SAMPLED_BLOCKS = 16
_NOT_TEXT = "~"


def is_of_text(digest: str) -> bool:
    return not digest.startswith(_NOT_TEXT)


def without_digests(text: str) -> str:
    """A function is described by its name and its digest."""
    return re.sub(rf" #[0-9a-f]{{{_DIGITS}}}\b", "", text)


def fingerprints(name: str, thing: Any) -> dict[str, str]:
    """One for the thing itself, and one for each public attribute of an object of the user's own class.

    An attribute may be a counter or a cache, and the others must still count then.
    """
    owner = thing.__self__ if inspect.ismethod(thing) else thing
    is_own = is_users_own(type(owner).__module__) or isinstance(owner, SimpleNamespace | argparse.Namespace)
    if not (is_own and hasattr(owner, "__dict__")) or isinstance(owner, type | dict | list | tuple | set | Enum):
        return {name: fingerprint(thing)}
    public = {key: value for key, value in vars(owner).items() if not key.startswith("_")}
    found = {f"{key} of {name}": fingerprint(value) for key, value in public.items()}
    return {name: fingerprint(thing if callable(thing) else type(thing).__name__), **found}


def fingerprint(thing: Any) -> str:
    """Code counts by its source, and data by its contents."""
    if hasattr(type(thing), "__fingerprint__"):
        return combined(fingerprint(thing.__fingerprint__()))
    if isinstance(thing, functools.partial):
        return combined(*map(fingerprint, (thing.func, *thing.args, *thing.keywords, *thing.keywords.values())))
    if callable(thing) and (source := _source(thing)):
        return combined(source)
    if inspect.isfunction(thing):
        return combined(_instructions(thing.__code__))
    if isinstance(thing, str):
        return combined(thing)
    if isinstance(thing, bytes):
        return combined(_digest(thing))
    if type(thing) in (int, float, bool, NoneType):
        return combined(type(thing).__name__, repr(thing))
    return combined(_hash(thing))


def combined(*texts: str) -> str:
    return _NOT_TEXT + _digest("\0".join(texts).encode(errors="replace"))


def path_fingerprint(path: Path) -> str:
    try:
        if not path.is_dir():
            return _of_file(path)
        return combined(*(f"{file.relative_to(path)} {_of_file(file)}" for file in files_in(path)))
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None


def files_in(folder: Path) -> list[Path]:
    """Python writes its bytecode beside any module that is imported, so that does not count."""
    found = folder.rglob("*", recurse_symlinks=True)
    return sorted(path for path in found if path.suffix != ".pyc" and path.is_file())


def is_users_own(module_name: str) -> bool:
    """Whether a module is neither Python's, nor mpiga's, nor an installed library's."""
    package = module_name.partition(".")[0]
    if package == "__main__":
        return True
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return file.endswith(".py") and not is_installed and package not in {*sys.stdlib_module_names, "mpiga"}


def _hash(thing: Any) -> str:
    from joblib.hashing import NumpyHasher  # It is slow to import, and most runs have no data to hash.

    hasher = NumpyHasher()
    # A frozen set's own order differs between processes, and joblib sorts only plain sets.
    hasher.dispatch = hasher.dispatch | {frozenset: hasher.dispatch[set]}
    try:
        return str(hasher.hash(thing))
    except Exception:  # A lock or an open file has no contents. The checks of a resume stand in for it.
        return type(thing).__name__


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGITS]


def _of_file(path: Path) -> str:
    """Text counts without its kind of line end and its byte-order mark, which editors change unasked."""
    status = path.stat()
    with path.open("rb") as file:
        if status.st_size > LARGEST_HASHED:
            offsets = range(0, status.st_size, status.st_size // _SAMPLED_BLOCKS)
            sample = b"".join(os.pread(file.fileno(), _BLOCK_BYTES, offset) for offset in offsets)
            return combined(f"{status.st_size} {status.st_mtime_ns} {_digest(sample)}")
        with contextlib.suppress(UnicodeError):
            digest = hashlib.sha256()
            with path.open(encoding="utf-8-sig") as text:
                while block := text.read(_BLOCK_BYTES):
                    digest.update(block.encode())
                    if "\0" in block:
                        raise UnicodeError
            return digest.hexdigest()[:_DIGITS]
        return combined(hashlib.file_digest(file, "sha256").hexdigest())


def _source(function: Any) -> str | None:
    """None for a library's callable object, whose contents matter; and for code that was typed at a prompt."""
    function = inspect.unwrap(function)
    if not (inspect.isroutine(function) or is_users_own(type(function).__module__)):
        return None
    if getattr(function, "__name__", "") == "<lambda>":  # Its source is its whole line, perhaps with the stop rule.
        return None
    with contextlib.suppress(OSError, TypeError):
        return textwrap.dedent(inspect.getsource(function if inspect.isroutine(function) else type(function)))
    return None if inspect.isfunction(function) else str(getattr(function, "__name__", type(function).__name__))


def _instructions(code: CodeType) -> str:
    constants = [_instructions(value) if inspect.iscode(value) else _constant(value) for value in code.co_consts]
    return repr((code.co_code, code.co_names, constants))


def _constant(value: Any) -> str:
    """A set's own order differs between processes."""
    return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)
