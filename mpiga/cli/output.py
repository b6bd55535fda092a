"""Standard output: keeping the user's own prints out of it, and telling when it cannot be written."""

import contextlib
import ctypes
import errno
import os
import sys
from collections.abc import Iterator

from mpiga.core.errors import InputError, exit_status, explain

_UNWRITABLE = (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_write_failure(error: BaseException) -> bool:
    """An error of the objective has a note, and keeps its traceback."""
    return isinstance(error, OSError) and error.errno in _UNWRITABLE and not hasattr(error, "__notes__")


@contextlib.contextmanager
def checked_output() -> Iterator[None]:
    """A full disk ends the command with one line. A closed pipe, as under `| head`, ends it with none."""
    try:
        try:
            yield
        finally:
            print(end="", flush=True)
    except OSError as error:
        if not is_write_failure(error):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python would try what is left again as it exits.
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        refusal = InputError(f"cannot write {error.filename or 'the output'}: {error.strerror}")
        print(explain(refusal), end="", file=sys.stderr)
        sys.exit(exit_status(refusal))


@contextlib.contextmanager
def output_diverted() -> Iterator[None]:
    """What the user's code prints, from any language, goes to standard error and not into a table or a script."""
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)  # Compiled code has buffers of its own.
        os.dup2(original, 1)
        os.close(original)
