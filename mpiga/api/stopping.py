"""Stopping a live run from another process, through its folder."""

import os
import reprlib
import time
from pathlib import Path

from mpiga.api.keywords import check_flag
from mpiga.api.watching import is_interactive
from mpiga.core.errors import InputError
from mpiga.core.files import writing_to
from mpiga.run.milestone import Milestone
from mpiga.run.stored_run import stored_job
from mpiga.storage import folder, stop_request
from mpiga.storage.lock import SILENCE_SECONDS, holder_of

_LOOK_SECONDS = 0.2


def stop(path: str | os.PathLike[str], *, wait: bool = True) -> str:
    """Have the live run or sweep in a folder save and stop. It works from any host that shares the folder.

    Returns:
        "stopped" once it has saved, or "killed" if it has ended without saving, or "finished" or "failed" if that came
        first. With `wait=False` it returns "running" at once.

    Raises:
        InputError: If no run is live there.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"stop needs the path of a run folder (got {reprlib.repr(path)})")
    check_flag("wait", wait)
    home = folder.home_of(Path(path).expanduser())
    if not folder.is_live(home):
        raise InputError(f"no run is live in {home}" + ", which is not a folder" * (not home.is_dir()))
    if (job := stored_job(home)) and is_interactive({"job": job}):
        raise InputError(f"the run in {home} is interactive, and saves each round; end it with Ctrl-C")
    before = Milestone.of(home)
    with writing_to(home):
        stop_request.write(home)
    if not wait:
        return "running"
    _wait_for_end(home, before)
    return _ending(home, before)


def _wait_for_end(home: Path, before: Milestone) -> None:
    """A job that is ended after its save leaves the lock as it is, and on another host only its silence tells."""
    last_beat: list[str] = []
    heard = time.monotonic()
    while folder.is_live(home) and stop_request.is_pending(home):
        beat = holder_of(home / folder.LOCK)
        if beat != last_beat:
            last_beat = beat
            heard = time.monotonic()
        elif time.monotonic() - heard > SILENCE_SECONDS:
            if _ending(home, before) != "killed":
                return
            heard = time.monotonic()
        time.sleep(_LOOK_SECONDS)


def _ending(home: Path, before: Milestone) -> str:
    after = Milestone.of(home)
    if after.since(before) == "failed":
        return "failed"
    # A run that has released its lock may have made its last save just before the request.
    is_current = after.saved != before.saved or not holder_of(home / folder.LOCK)
    return after.status if is_current and after.status != "running" else "killed"
