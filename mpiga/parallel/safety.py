"""Between runs: keeping a script's ranks from waiting for one that has failed or left."""

import signal
import sys
from types import TracebackType

from mpiga.core.errors import InputError, exit_status, explain
from mpiga.parallel.launch import launched_ranks, start_mpi

_GRACE_SECONDS = 10


def guard_script() -> None:
    """Until the first run. MPICH's launcher does not notice a rank that fails before it has started MPI."""
    if launched_ranks() > 1 and sys.excepthook is sys.__excepthook__:
        sys.excepthook = _end_job


def _end_job(_: object, error: BaseException, __: TracebackType | None) -> None:
    # Starting MPI waits for all ranks. If some never come, the alarm kills this one, which a launcher does notice.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_GRACE_SECONDS)
    if isinstance(error, InputError):  # then the others most likely have it too, and one message is enough
        from mpiga.parallel.joining import whole_job

        whole_job().abort(error)
    print(explain(error), end="", file=sys.stderr, flush=True)
    start_mpi().COMM_WORLD.Abort(exit_status(error))
