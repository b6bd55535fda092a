"""What the subcommands have in common. It imports little, so that help is quick."""

import contextlib
import io
import logging
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from mpiga.cli.output import is_write_failure
from mpiga.core.errors import exit_status, explain, notices
from mpiga.parallel.launch import has_joined_job, is_first_process

Job = Annotated[
    Path, typer.Argument(help="A job file (TOML), a TSPLIB instance, or a CSV file of cities.", readable=False)
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting: stop.generations=200.")
]
FaultTolerant = Annotated[
    bool, typer.Option("--fault-tolerant", help="Go on when workers die. Needs Open MPI 5, and -n for `run`.")
]
Folder = Annotated[Path, typer.Argument(help="The folder of a run or of a study.")]
Ranks = Annotated[int | None, typer.Option("--ranks", "-n", min=1, help="Start this many MPI ranks.")]
KeepValues = Annotated[
    bool, typer.Option("--keep-values", help="Keep the stored values after a harmless edit. Some are checked.")
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="The run folder; by default a new one under runs/.")
]
Resume = Annotated[bool, typer.Option("--resume", help="Go on from the run in the folder, if there is one.")]
AcceptChange = Annotated[
    bool, typer.Option("--accept-change", help="Resume after a change. If it is to the objective, old values go.")
]
Seed = Annotated[int | None, typer.Option(help="Use this seed instead of the job's.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def with_seed(overrides: list[str] | None, seed: int | None) -> list[str]:
    return [*(overrides or ()), *([] if seed is None else [f"seed={seed}"])]


def home_of(path: Path) -> Path:
    from mpiga.storage import folder

    return folder.home_of(path)


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    """Errors that get this far are known to all ranks, and one of them speaks."""
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("mpiga: %(message)s"))
    notices.addHandler(handler)
    notices.propagate = False
    try:
        yield
    except BaseException as error:  # an objective that calls exit() has failed, too
        if is_write_failure(error):
            raise  # `checked_output` tells of it, also for help.
        if is_first_process():
            print(explain(error), end="", file=sys.stderr, flush=True)
        raise typer.Exit(exit_status(error)) from None


@contextlib.contextmanager
def keeping_silent() -> Iterator[None]:
    """For all processes but the first, so that help and refusals appear once, and not less."""
    sys.stdout = sys.stderr = io.StringIO()
    start = time.monotonic()
    try:
        yield
    except SystemExit as leaving:
        # A launcher may kill the first process as soon as one fails. The slower they start, the further it may lag.
        if leaving.code and not has_joined_job():
            time.sleep(min(1 + 2 * (time.monotonic() - start), 15))
        raise
