"""Starting a parallel run from a notebook."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mpiga.api import watching
from mpiga.api.keywords import check_flag
from mpiga.api.status import status_of
from mpiga.core.errors import InputError, RunError, Stopped
from mpiga.core.scalars import native
from mpiga.evaluation.processes import without_launcher
from mpiga.run.loading import load
from mpiga.run.result import Result
from mpiga.storage import folder


def launch(
    job: str | os.PathLike[str],
    ranks: int = 1,
    *,
    output: str | os.PathLike[str] | None = None,
    resume: bool = False,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Launch:
    """Start `mpiga run` on a job file, and return at once. `settings` are as for `--set`: {"stop.generations": 200}."""
    if not isinstance(job, str | os.PathLike):
        raise InputError("launch needs the path of a job file, since each rank must load the objective for itself")
    if not isinstance(ranks := native(ranks), int) or ranks < 1:
        raise InputError(f"ranks should be a whole number from 1 (got {ranks!r})")
    check_flag("resume", resume)
    if resume and output is None:
        raise InputError("to resume, name the run folder (output=)")
    changes = {**(settings or {}), **({} if seed is None else {"seed": seed})}
    options = [f"--set={key}={_as_toml(value)}" for key, value in changes.items()] + ["--resume"] * resume
    path = Path(output).expanduser() if output else folder.new_numbered()
    return Launch(path.absolute(), ["-n", str(ranks), *options, "--", str(Path(job).expanduser())])


def _as_toml(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_as_toml(key)} = {_as_toml(item)}' for key, item in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=str)


class Launch:
    """A run in other processes. It outlives this one, and interrupting `wait` or `follow` leaves it running."""

    def __init__(self, path: Path, arguments: list[str]) -> None:
        self.folder = path
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._log.close)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "mpiga", "run", "-o", str(path), *arguments],
            env=without_launcher(keep_slurm=True),
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def __repr__(self) -> str:
        return f"<mpiga run in {self.folder}: {'running' if self.is_running else 'ended'}>"

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @property
    def log(self) -> str:
        """All that it has printed."""
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), size, 0).decode(errors="replace")

    def status(self) -> dict[str, Any]:
        """What `mpiga show --json` prints."""
        self._check()
        return status_of(self.folder)

    def load(self) -> Result:
        """The result so far."""
        self._check()
        return load(self.folder)

    def wait(self, timeout: float | None = None) -> Result:
        """The result at the end. Raises as `minimize` does, or `subprocess.TimeoutExpired`."""
        if self._process.wait(timeout) == 75 and folder.holds_run(self.folder):
            raise Stopped(self.load())
        return self.load()

    def follow(self) -> Result:
        """Like `wait`, and shows the status meanwhile."""
        watching.follow(self.folder, lambda: self.is_running)
        return self.wait()

    def stop(self) -> Result | None:
        """Has it save and end. Returns the result so far, if it has one."""
        self._process.send_signal(signal.SIGUSR1)
        self._process.wait()
        return load(self.folder) if folder.holds_run(self.folder) else None

    def _check(self) -> None:
        if (status := self._process.poll()) not in (None, 0, 75):
            raise (InputError if status == 2 else RunError)(self.log[-4000:].strip().removeprefix("mpiga: "))
