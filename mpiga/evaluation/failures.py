"""Evaluations that give no value."""

import errno
import signal
import traceback
from typing import Any, Self

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
# Schedulers, people and the kernel's memory killer send these. A program's own faults raise others.
_KILLS = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
_SHELL_OFFSET = 128  # A shell adds this to the signal that has killed its child.


class Failure(Exception):
    """`cause` is one line. `details` is the traceback or the output, and `code` its process's exit code."""

    def __init__(
        self, cause: str, details: str = "", *, code: int = 0, is_exception: bool = False, is_disk_full: bool = False
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.details = details
        self.code = code
        self.is_exception = is_exception
        self.is_disk_full = is_disk_full

    @property
    def is_kill(self) -> bool:
        return -self.code in _KILLS or self.code - _SHELL_OFFSET in _KILLS

    @property
    def is_from_outside(self) -> bool:
        return self.is_kill or self.is_disk_full

    @classmethod
    def of(cls, error: BaseException) -> Self:
        if isinstance(error, cls):
            return error
        cause = traceback.format_exception_only(error)[0].strip().partition("\n")[0]
        details = "".join(traceback.format_exception(error))
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            return cls(cause, details, is_disk_full=True)
        failure = cls(cause, details, code=_exit_code(error))
        failure.is_exception = not failure.is_kill
        return failure


def _exit_code(error: Any) -> int:
    """A function that runs a simulator with `subprocess.run(..., check=True)` learns of a kill in this way."""
    code = getattr(error, "returncode", 0)
    return code if isinstance(code, int) else 0


def ending(code: int) -> str:
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-code, f'signal {-code}')}" if code < 0 else f"exited with status {code}"
