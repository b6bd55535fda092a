"""`mpiga run`"""

import contextlib
import dataclasses
import os
import shutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mpiga.cli.output import output_diverted
from mpiga.cli.progress import TERMINAL, Progress
from mpiga.cli.startup import loading_libraries
from mpiga.core.display import print_json, print_rows, result_rows
from mpiga.core.errors import InputError
from mpiga.parallel.launch import is_fault_tolerant, is_first_process, launched_ranks, launcher, under_launcher
from mpiga.parallel.supervisor import supervise

if TYPE_CHECKING:
    from mpiga.run.options import Options
    from mpiga.run.plan import Task
    from mpiga.run.result import Result

_FEW_RANKS = 4


def relaunch(ranks: int | None, *, fault_tolerant: bool) -> int | None:
    """Run this same command on several ranks, and return its status; unless the ranks are there already."""
    if fault_tolerant and not is_fault_tolerant() and (under_launcher() or not ranks):
        raise InputError("--fault-tolerant goes with -n; under a launcher of your own, give that `--with-ft ulfm`")
    if ranks and under_launcher():
        if launched_ranks() not in (1, ranks):
            raise InputError(f"leave out -n {ranks}: a launcher has already started {launched_ranks()} ranks")
        if launched_ranks() < ranks:  # not all launchers tell
            from mpiga.parallel.joining import whole_job

            if whole_job().size != ranks:
                raise InputError(
                    f"-n {ranks} cannot start ranks inside another launcher's task; give the count to that launcher"
                )
    elif ranks and ranks > 1:
        command = [*launcher(ranks, fault_tolerant=fault_tolerant), sys.executable, "-P", "-m", "mpiga", *sys.argv[1:]]
        terminal = {TERMINAL: os.ttyname(2), "COLUMNS": str(shutil.get_terminal_size().columns)} if os.isatty(2) else {}
        return supervise(command, terminal | os.environ)
    return None


def run_job(
    path: Path,
    overrides: list[str],
    output: Path | None,
    *,
    resume: bool,
    accept_change: bool,
    keep_values: bool,
    as_json: bool,
    port: int,
) -> None:
    with loading_libraries():
        from mpiga.api.status import with_hypervolume
        from mpiga.job import make_task, read_job
        from mpiga.run.options import Options

        load_solver()
    if _is_interactive(path, overrides):
        from mpiga.interactive.job import run_interactive

        if as_json:
            raise InputError("an interactive run has no result for --json; `mpiga export` writes its points")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        run_interactive(read_job(path, overrides), path, output=output, resume=resume, port=port)
        return
    options = Options(output or True, resume, accept_change, keep_values, wants_population=False)
    result = solve_with_progress(lambda: make_task(read_job(path, overrides), path), options, as_json=as_json)
    if result.is_root:
        summary = with_hypervolume(result.summary(), result.reference_point, result.settings)
        summary["output"] = str(result.output)
        if as_json:
            print_json(summary)
        else:
            print_rows(result_rows(summary))


def load_solver() -> None:
    """Call it while `loading_libraries`."""
    import mpiga.run.session  # noqa: F401
    from mpiga.core.jit import warm_up

    if launched_ranks() <= _FEW_RANKS or is_first_process():  # many are mostly workers, which may need no kernel
        warm_up()


def solve_with_progress(load: Callable[[], Task], options: Options, *, as_json: bool) -> Result:
    from mpiga.run.session import solve

    with Progress() as progress, output_diverted() if as_json else contextlib.nullcontext():
        return solve(load, dataclasses.replace(options, watcher=progress.update))


def _is_interactive(path: Path, overrides: list[str]) -> bool:
    from mpiga.job import read_job

    with contextlib.suppress(InputError):  # the ranks will agree on that
        problem = read_job(path, overrides).get("problem") if path.is_file() else None
        return isinstance(problem, dict) and "render" in map(str.lower, problem)
    return False
