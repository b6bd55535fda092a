"""Evaluations that give no value, and the signs that the cause is not the point."""

import errno
import signal
import traceback
from collections import deque

from mpiga.errors import MachineFault, RunError

_WINDOW, _MOST_IN_WINDOW, _MOST_AT_START = 100, 90, 20
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_ENDINGS = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGUSR1)


def check_disk(error: BaseException) -> None:
    """A full disk is the machine's fault, and not the point's."""
    if isinstance(error, OSError) and error.errno in _DISK_FULL:
        raise MachineFault(f"the objective ran out of disk space: {error}") from error


class Failure(Exception):
    """`cause` is one line. `details` is the traceback or the output, and `code` its process's exit code."""

    def __init__(self, cause: str, details: str = "", *, is_exception: bool = False, code: int = 0) -> None:
        super().__init__(cause, details)
        self.cause, self.details, self.is_exception, self.code = cause, details, is_exception, code

    @property
    def is_from_outside(self) -> bool:
        """Whether its process was ended in the way that a scheduler ends all of a job's."""
        return -self.code in _ENDINGS or self.code - 128 in _ENDINGS

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        check_disk(error)
        cause = traceback.format_exception_only(error)[0].strip().partition("\n")[0]
        return cls(cause, "".join(traceback.format_exception(error)), is_exception=True)


class FailureWatch:
    """Sees outcomes in the candidates' order. In order of arrival, quick failures would all come first."""

    def __init__(self) -> None:
        self._recent: deque[bool] = deque(maxlen=_WINDOW)
        self._first_cause, self._streak = "", 0

    def see(self, cause: str | None) -> None:
        self._recent.append(cause is not None)
        self._streak = 0 if cause is None else self._streak + 1
        if cause is None:
            return
        self._first_cause, failed = self._first_cause or cause, sum(self._recent)
        if failed >= _MOST_IN_WINDOW or failed == len(self._recent) == _MOST_AT_START:
            raise RunError(
                f"{failed} of the last {len(self._recent)} evaluations failed. The first: {self._first_cause}"
            )

    @property
    def first_cause(self) -> str:
        return self._first_cause

    @property
    def has_seen_success(self) -> bool:
        return not all(self._recent)

    @property
    def is_in_doubt(self) -> bool:
        """Whether the latest failures may yet prove to be the machine's. They must not get into a checkpoint."""
        return self._streak >= 10 or 0 < self._streak == len(self._recent)
