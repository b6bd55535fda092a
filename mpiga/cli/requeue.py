"""`mpiga requeue`"""

import contextlib
import os
from pathlib import Path

from mpiga.core.errors import InputError, RunError, notices
from mpiga.parallel import slurm
from mpiga.parallel.supervisor import supervise
from mpiga.run.milestone import Milestone

_REQUEUE_SECONDS = 2  # kept back from the time limit


def run_and_requeue(folder: Path, command: list[str]) -> int:
    """Returns the exit status. It goes by the folder, as launchers do not all pass the ranks' status on."""
    if not (job := slurm.job_id()):
        raise InputError("this is for a batch script, so submit that with sbatch")
    before = Milestone.of(folder)
    status = supervise(command, os.environ, max(slurm.seconds_left() - _REQUEUE_SECONDS, 0))
    after = Milestone.of(folder)
    if (outcome := after.since(before)) == "finished":
        return status
    if outcome == "failed" or status == 2:
        notices.warning("not requeued, as the run has failed")
        return 2 if status == 2 else 1
    if after.requests - before.requests:
        notices.warning("not requeued, as `mpiga stop` has stopped the run")
        return 75
    with contextlib.suppress(RunError):  # with no answer, a job too many is better than a search cut short
        if slurm.is_cancelled(job):
            return 75
    if after.work <= before.work:
        raise RunError(
            f"not requeued, as no evaluation has been added to {folder}. If one takes about as long as the time "
            "limit, raise that; otherwise the cause is above"
        )
    notices.warning("requeueing job %s, to go on with %s", job, folder)
    slurm.requeue(job)
    return 75
