"""Running a launcher so that Ctrl-C can save. Open MPI's would kill the ranks within a second."""

import ctypes
import math
import signal
import subprocess
import sys
from collections.abc import Mapping

from mpiga.core.errors import InputError, notices

_SET_PARENT_DEATH_SIGNAL = 1  # an option of Linux's prctl


class _EarlyRequest:
    """A handler that keeps a signal for a run that is still starting, or for the next one."""

    has_come = False

    def __call__(self, *_: object) -> None:
        self.has_come = True


early_request = _EarlyRequest()


def supervise(command: list[str], environment: Mapping[str, str], seconds: float = math.inf) -> int:
    """Returns the exit status. A signal asks the ranks to save and stop; a second Ctrl-C ends them, as do `seconds`."""
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: 0
    try:
        launcher = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            process_group=0,  # out of the terminal's reach
            preexec_fn=lambda: prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL),
        )
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        if number == signal.SIGINT and not received:
            notices.warning("saving and stopping; a second Ctrl-C ends at once")
        is_urgent = number == signal.SIGINT and received
        launcher.send_signal(signal.SIGKILL if is_urgent else signal.SIGUSR1)  # the one that every launcher forwards
        received.append(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, handle)
    if early_request.has_come:
        handle(signal.SIGUSR1, None)
    try:
        status = launcher.wait(seconds if seconds < math.inf else None)
    except subprocess.TimeoutExpired:
        launcher.kill()
        status = launcher.wait()
    if received and status not in (0, 1, 2):  # as when the signal has killed ranks that were still starting
        return 75
    return status if status >= 0 else 128 - status
