"""Child processes that never outlive their rank.

Run as a script, this file is the cleaner that cleans up after a rank that was killed. So it imports nothing of ours.
"""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable

import psutil

_MARK = "MPIGA_PARENT"
_TICK_SECONDS = 0.1
# An MPI program that inherits these takes itself for a rank of our job.
_LAUNCHER = (
    "PMI_",
    "PMIX_",
    "OMPI_",
    "OPAL_",
    "PRTE_",
    "ORTE_",
    "HYDRA_",
    "HYDI_",
    "MPI_LOCAL",
    "MPIR_CVAR_CH3_INTERFACE",
)
_USERS_OWN = ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_MCA_btl", "OMPI_MCA_pml", "OMPI_MCA_mtl", "OMPI_MCA_osc", "OMPI_MCA_coll")


def without_launcher(*, keep_slurm: bool = False) -> dict[str, str]:
    """This process's environment, as a program that starts an MPI job of its own needs it."""
    dropped = _LAUNCHER if keep_slurm else (*_LAUNCHER, "SLURM_")
    return {k: v for k, v in os.environ.items() if not k.startswith(dropped) or k.startswith(_USERS_OWN)}


class Timeout:
    """Counts only the time for which this process runs, so that suspending a job ends no evaluation."""

    def __init__(self, seconds: float) -> None:
        self._seconds_left = seconds

    def wait(self, wait_up_to: Callable[[float], bool]) -> bool:
        """Returns whether `wait_up_to(seconds)` has returned True in time."""
        while self._seconds_left > 0:
            start = time.monotonic()
            is_done = wait_up_to(min(self._seconds_left, _TICK_SECONDS))
            self._seconds_left -= min(time.monotonic() - start, 2 * _TICK_SECONDS)
            if is_done:
                return True
        return False


class ChildProcesses:
    """The processes that a rank starts, one at a time. Each must lead a session, with `mark` in its environment."""

    def __init__(self, scratch: str = "") -> None:
        self._token = secrets.token_hex(8)
        self.mark = {_MARK: self._token}
        self._cleaner = subprocess.Popen(
            [sys.executable, "-P", __file__, self._token, scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            bufsize=0,
        )
        assert self._cleaner.stdin
        self.pipe = self._cleaner.stdin  # the cleaner acts when it closes

    def watch(self, leader: int) -> None:
        """0 for none."""
        with contextlib.suppress(BrokenPipeError):
            self.pipe.write(b"%d\n" % leader)

    def end(self, leader: int) -> None:
        _end_tree(leader, self._token)

    def close(self) -> None:
        self.pipe.close()
        self._cleaner.wait()


def _end_tree(leader: int, token: str) -> None:
    """A descendant may have left the session, lost its parent or changed its environment, but hardly all three."""
    for _ in range(5):  # they may be starting others
        found = set()
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                is_ours = (leader and os.getsid(process.pid) == leader) or process.environ().get(_MARK) == token
                if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                    found |= {process, *process.children(recursive=True)}
        if not found:
            return
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.send_signal(signal.SIGKILL)


if __name__ == "__main__":
    latest = 0
    for line in sys.stdin:
        latest = int(line)
    _end_tree(latest, sys.argv[1])
    if sys.argv[2]:
        shutil.rmtree(sys.argv[2], ignore_errors=True)
