"""Reading the user's text files, and writing ours whole or not at all."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from mpiga.core.errors import InputError


def read_text(path: Path, limit: int, errors: str = "strict") -> str:
    """UTF-8 with any line ends, of at most `limit` bytes."""
    try:
        with path.open(encoding="utf-8-sig", errors=errors) as file:
            # In pieces, as one read would reserve the whole limit.
            pieces = itertools.islice(iter(lambda: file.read(2**20), ""), limit // 2**20 + 1)
            text = "" if path.stat().st_size > limit else "".join(pieces)
        if max(path.stat().st_size, len(text)) > limit:
            raise InputError(f"{path} is larger than the limit of {limit // 2**20} MiB")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8")
    return text


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yields the path to write to. The file gets its own name only once it is whole, and is removed otherwise."""
    draft = path.with_name(f"{path.name}.draft")
    try:
        yield draft
        sync(draft)
        draft.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise


@contextlib.contextmanager
def writing_to(place: Path) -> Iterator[None]:
    """For a file or folder that the user has asked for. Any failure to write there is told in one line."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {place}: {error.strerror or error}") from None


def replace_text(path: Path, text: str) -> None:
    with drafting(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
