"""What SLURM's own commands say about this job and the cluster."""

import contextlib
import functools
import math
import os
import re
import subprocess
import time

from mpiga.core.errors import InputError, RunError, notices

DEADLINE = "MPIGA_DEADLINE"  # a Unix time, for other schedulers
_TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", re.ASCII)
_PAUSES = (0.2, 1, 3)  # seconds between attempts
_ASK_AGAIN_SECONDS = 600  # a script may make thousands of runs, and a limit may be raised


def parse_time(text: str) -> int | None:
    """The seconds in M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    if not (match := _TIME.fullmatch(text)):
        return None
    days, *parts = match.groups()
    units = (3600, 60, 1) if days or parts[2] else (60, 1, 0)
    return int(days or 0) * 86400 + sum(int(part or 0) * unit for part, unit in zip(parts, units, strict=True))


def job_id() -> str | None:
    """One task of an array has the array's own number, which would stand for all of them."""
    array, task = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    return f"{array}_{task}" if array and task else os.environ.get("SLURM_JOB_ID")


def seconds_left() -> float:
    """Until the scheduler ends this job."""
    if given := os.environ.get(DEADLINE):
        if not re.fullmatch(r"\d+(\.\d*)?", given):
            raise InputError(f"{DEADLINE} should be a Unix time, as `date +%s` prints (got {given!r})")
        return float(given) - time.time()
    job = job_id()
    return _end_time(job, time.time() // _ASK_AGAIN_SECONDS) - time.time() if job else math.inf


@functools.lru_cache(1)
def _end_time(job: str, period: float) -> float:
    try:
        answer = _ask("squeue", "--noheader", "--jobs", job, "--format=%L")
        if (left := parse_time(answer)) is None and answer != "UNLIMITED":
            raise RunError(f"squeue gives the time left as {answer!r}")
    except RunError as error:
        if (end := os.environ.get("SLURM_JOB_END_TIME", "")).isdecimal():  # from SLURM 23.02, as the job began
            return int(end)
        notices.warning("this job's time limit is unknown, so set %s: %s", DEADLINE, error)
        return math.inf
    return math.inf if left is None else time.time() + left


def is_cancelled(job: str) -> bool:
    """Whether SLURM is ending the job for another reason than its time limit."""
    state, _, reason = _insist("squeue", "--noheader", "--jobs", job, "--format=%T %r").partition(" ")
    return state != "RUNNING" and reason != "TimeLimit"


def requeue(job: str) -> None:
    _insist("scontrol", "requeue", job)


def cores_per_node(partition: str | None) -> int:
    """On the smallest node of a partition, or of the default one."""
    nodes = [line.split() for line in _ask("sinfo", "--noheader", "--exact", "--format=%P %c %Z").splitlines()]
    cores = [
        int(cpus) // int(threads)
        for name, cpus, threads in nodes
        if (name.rstrip("*") == partition if partition else name.endswith("*"))
    ]
    if not cores:
        names = ", ".join(sorted({node[0].rstrip("*") for node in nodes}))
        raise InputError(f"give --partition, as one of: {names}")
    return max(min(cores), 1)


def _insist(*command: str) -> str:
    """A busy controller times out now and then, and that must not end a chain of jobs."""
    for pause in _PAUSES:
        with contextlib.suppress(RunError):
            return _ask(*command)
        time.sleep(pause)
    return _ask(*command)


def _ask(*command: str) -> str:
    # These would hide this job from squeue, or a partition from sinfo.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SINFO_"))}
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, stdin=subprocess.DEVNULL, env=environment, timeout=60
        )
    except OSError as error:
        raise RunError(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise RunError(f"{command[0]} does not answer") from None
    if done.returncode:
        raise RunError(f"{command[0]} has failed: {' '.join(done.stderr.split()[-30:])}")
    return done.stdout.strip()
