"""Running a launcher so that Ctrl-C can save. Open MPI's would kill the ranks within a second."""

import ctypes
import signal
import subprocess
import sys
from collections.abc import Mapping

from mpiga.errors import notices

_SET_PARENT_DEATH_SIGNAL = 1  # an option of Linux's prctl


def supervise(command: list[str], environment: Mapping[str, str]) -> int:
    """Returns the exit status. The first SIGINT or SIGTERM asks the ranks to save and stop; a second ends them."""
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: 0
    launcher = subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        process_group=0,  # out of the terminal's reach
        preexec_fn=lambda: prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL),
    )
    requests = 0

    def handle(number: int, _: object) -> None:
        nonlocal requests
        requests += number != signal.SIGUSR1
        if requests == 1:
            notices.warning("saving and stopping; a second Ctrl-C ends at once")
        launcher.send_signal(signal.SIGKILL if requests > 1 else signal.SIGUSR1)  # the one that every launcher forwards

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, handle)
    status = launcher.wait()
    return status if status >= 0 else 128 - status
