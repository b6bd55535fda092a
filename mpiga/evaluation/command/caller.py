"""Running a command for one point."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Container, Sequence
from numbers import Real
from pathlib import Path, PurePath
from typing import Any

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError, MachineFault
from mpiga.evaluation.callers import Caller, Context
from mpiga.evaluation.command.results import STDERR, STDOUT, tail
from mpiga.evaluation.command.settings import Command
from mpiga.evaluation.command.templates import SEED, extremes_of, values_of
from mpiga.evaluation.failures import DISK_FULL, Failure, ending
from mpiga.evaluation.handling import Handling
from mpiga.evaluation.processes import ChildProcesses, Timeout, without_launcher
from mpiga.evaluation.returns import Returns
from mpiga.evaluation.scenarios import Case, Scenario
from mpiga.spaces import Parameters, Space

_LARGEST_SEED = 2**31 - 1  # fits any program's integer
_FULL = tuple(os.strerror(code) for code in DISK_FULL)
_PROBE_BYTES, _SHOWN_BYTES = 2**16, 2000


def _placeholders_of(scenarios: Sequence[Scenario], taken: Container[str]) -> dict[str, Sequence[Any]]:
    """The values of each in all scenarios."""
    tables = [scenario.placeholders for scenario in scenarios]
    names = dict.fromkeys(name for table in tables for name in table)
    for name in names:
        if name in taken:
            raise InputError(f"scenarios: {name!r} is the name of another placeholder")
        for scenario, table in zip(scenarios, tables, strict=True):
            if not isinstance(table.get(name), str | Real | os.PathLike):
                raise InputError(f"scenarios: {scenario.name} needs a number or text as its {name!r}")
    return {name: [table[name] for table in tables] for name in names}


class CommandCaller(Caller):
    def __init__(self, command: Command, space: Space, returns: Returns, handling: Handling, context: Context) -> None:
        super().__init__(print, (), handling.setup and handling.setup.call, context, is_noisy=handling.noisy)
        self._timeout_seconds = handling.timeout
        self._command, self._names, self._count = command, returns.names, returns.width
        self._outputs = len(returns.ranking.outputs)
        extremes = ({SEED: (1, _LARGEST_SEED)} if handling.noisy else {}) | extremes_of(space)
        of_scenarios = _placeholders_of(handling.scenarios or (), extremes)
        templates = [*command.filled.values(), *(argument for arguments in command.arguments for argument in arguments)]
        for template in templates:
            template.check(extremes | of_scenarios)
        used = {name for template in templates for name in template.names} - {SEED}
        if of_scenarios and not used & of_scenarios.keys():
            placeholder = "{{" + list(of_scenarios)[-1] + "}}"
            raise InputError(f"the command never gets the scenario: put {placeholder} in an argument or a template")
        if not used - of_scenarios.keys():
            raise InputError(
                f"the command never gets the point: put {{{{{list(extremes)[-1]}}}}} in an argument or a template"
            )
        # A function of the user's may be what reads the others.
        if isinstance(space, Parameters) and not (
            getattr(handling, "constraint_functions", 0) or getattr(handling, "repair", 0)
        ):
            for name in (name for j, name in enumerate(space.parameters) if j in space.free and name not in used):
                raise InputError(
                    f"the command never gets {name}, so its best value would mean nothing: put {{{{{name}}}}} in an "
                    "argument or a template, or take it out of the space"
                )
        command.results.check(returns.names, returns.width)
        self._children: ChildProcesses | None = None
        self._calls = 0
        self.ran: list[list[str]] = []  # the arguments of the last call

    def prepare(self) -> None:
        if self._children is None:
            super().prepare()  # its `setup` may set variables for the programs
            parent = self._command.scratch and Path(os.path.expandvars(self._command.scratch)).expanduser()
            try:
                self._scratch = Path(tempfile.mkdtemp(prefix="mpiga-", dir=parent or None)).absolute()
            except OSError as error:
                raise MachineFault(
                    f"cannot make a private folder in {parent or 'the temporary folder'}: {error.strerror}", status=1
                ) from None
            self._children = ChildProcesses(str(self._scratch))
            uses_srun = any("srun" in argument for arguments in self._command.command for argument in arguments)
            self._environment = without_launcher(keep_slurm=uses_srun) | self._children.mark

    def call(self, x: Any, keys: Array, *, is_batch: bool = False) -> Any:
        self.prepare()
        values = {SEED: 1 + int(keys[0]) % _LARGEST_SEED}
        values |= values_of(x.x) | x.scenario.placeholders if type(x) is Case else values_of(x)
        self.ran = [[argument.fill(values) for argument in arguments] for arguments in self._command.arguments]
        try:
            folder = self._furnish(values)
            timeout = Timeout(self._timeout_seconds) if self._timeout_seconds else None
            try:
                for arguments in self.ran:
                    self._run(arguments, folder, timeout)
                return self._command.results.read(folder, self._names, self._count, self._outputs)
            except Failure as failure:
                raise self._explained(failure, folder) from None
        except OSError as error:
            cause = f"cannot use the private folder {self.files}: {error.strerror or error}"
            raise Failure(cause, is_disk_full=True) if error.errno in DISK_FULL else MachineFault(cause) from None

    def close(self) -> None:
        if self._children:
            self._children.close()  # the cleaner removes the private folders

    def _furnish(self, values: dict[str, Any]) -> Path:
        if self.files:
            shutil.rmtree(self.files, ignore_errors=True)
        self._calls += 1
        folder = self.files = self._scratch / str(self._calls)
        folder.mkdir()
        command = self._command
        for place in (*command.copied, *command.linked, *map(PurePath, command.filled)):
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
        for place, source in command.copied.items():
            shutil.copytree(source, folder / place, dirs_exist_ok=True) if source.is_dir() else shutil.copy2(
                source, folder / place
            )
        for place, source in command.linked.items():
            (folder / place).symlink_to(source)
        for name, template in command.filled.items():
            (folder / name).write_bytes(template.fill(values).encode(errors="surrogateescape"))
        return folder

    def _run(self, arguments: list[str], folder: Path, timeout: Timeout | None) -> None:
        family = self._children
        name = Path(arguments[0]).name
        has_ended = threading.Event()
        timed_out = threading.Event()
        assert family
        if (folder / STDOUT).exists():  # the result must be the last program's
            (folder / STDOUT).rename(folder / f"stdout-{self.ran.index(arguments)}.txt")
        with (folder / STDOUT).open("wb") as out, (folder / STDERR).open("ab") as errors:
            try:
                process = subprocess.Popen(
                    arguments,
                    cwd=folder,
                    env=self._environment | {"PWD": str(folder)},
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=errors,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                hint = " (is its #! line right, and without a carriage return?)" if Path(arguments[0]).is_file() else ""
                raise MachineFault(
                    f"cannot start {arguments[0]}: {getattr(error, 'strerror', error)}{hint}", status=1
                ) from None

        def end_at(timeout: Timeout) -> None:
            if not timeout.wait(has_ended.wait):
                timed_out.set()
                family.end(process.pid)

        timer = threading.Thread(target=end_at, args=[timeout]) if timeout else None
        try:
            family.watch(process.pid)
            if timer:
                timer.start()
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # unreaped, its number stays ours
        except BaseException:
            family.end(process.pid)
            raise
        finally:
            has_ended.set()
            if timer and timer.is_alive():
                timer.join()
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)  # what it has left running
            family.watch(0)
            process.wait()
        if timed_out.is_set():
            raise Failure(f"{name} timed out after {self._timeout_seconds:g} s")
        if process.returncode:
            raise Failure(f"{name} {ending(process.returncode)}", code=process.returncode)

    def _explained(self, failure: Failure, folder: Path) -> Failure:
        """Raises OSError if the disk is too full for a small file."""
        output, errors = (
            tail(folder / name, _SHOWN_BYTES).strip() if (folder / name).exists() else "" for name in (STDOUT, STDERR)
        )
        if sign := next((sign for sign in _FULL if sign in errors or sign in output), None):
            return Failure(f"{failure.cause}: {sign}", is_disk_full=True)
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_PROBE_BYTES))
            probe.flush()
            os.fsync(probe.fileno())
        last_words = (
            f": {errors.splitlines()[-1][:200]}" if errors and not failure.cause.startswith("cannot read") else ""
        )
        details = f"{self.ran}\n\nstandard output:\n{output}\n\nstandard error:\n{errors}\n"
        return Failure(failure.cause + last_words, details, code=failure.code)
