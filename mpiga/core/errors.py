"""The errors that mpiga raises, and how one is put to the user when it ends a process."""

import contextlib
import difflib
import logging
import sys
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

# What the user should know though the run goes on. Python prints warnings even with no logging set up.
notices = logging.getLogger("mpiga")
local_notices = notices.getChild("rank")  # what only this rank knows, so it speaks even if it is not rank 0


class InputError(ValueError):
    """The user's settings or files cannot be used."""


class RunError(RuntimeError):
    """The run cannot go on, for a reason that the message gives in full."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class MachineFault(RunError):
    """An evaluation could not be made here, whatever its point. It must never be scored."""

    def __init__(self, message: str, status: int = 75) -> None:
        super().__init__(message)
        self.status = status


class RecordError(MachineFault):
    """Rank 0 cannot write the record, so any further evaluation could be lost."""


class NoOutcome(Exception):
    """Something other than its point has ended an evaluation, such as a kill or a full disk. It is to run again.

    The arguments are the cause, the key of the call, and how often it has just been ended so.
    """


class RankDied(RunError):
    def __init__(self, ranks: Iterable[int]) -> None:
        who = next((f"rank {rank}" for rank in ranks), "a rank")
        super().__init__(f"{who} has died, and the run cannot go on without it; it is ready to resume")


class RemoteError(Exception):
    """An error on a worker, as that has put it."""

    def __init__(self, explanation: str, status: int = 1) -> None:
        super().__init__(explanation)
        self.status = status


class Halted(KeyboardInterrupt):
    """An evaluation was not made, as the run is stopping. Unlike Ctrl-C, it leaves no message or call under way."""


class Stopped(KeyboardInterrupt):
    """The run was interrupted before its stop rule was met. `result` holds what it had found."""

    def __init__(self, result: Any) -> None:
        saved = f"; resume it from {result.output}" if result.output and result.nfev else ""
        super().__init__(f"stopped after {result.nfev} evaluations ({result.message}){saved}")
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.result,)


def exit_status(error: BaseException) -> int:
    if isinstance(error, MachineFault | RemoteError):
        return error.status
    if isinstance(error, KeyboardInterrupt | RankDied):
        return 75  # EX_TEMPFAIL: try again
    return 2 if isinstance(error, InputError) else 1


def explain(error: BaseException) -> str:
    """Only a fault in code gets a traceback."""
    if isinstance(error, RemoteError):
        return str(error)
    if isinstance(error, InputError | RunError | KeyboardInterrupt):
        notes = "".join(f" ({note})" for note in getattr(error, "__notes__", ()))
        return f"mpiga: {str(error) or 'stopped early'}{notes}\n"
    details = traceback.TracebackException.from_exception(error)
    package = Path(__file__).parents[1]
    ours = [i for i, frame in enumerate(details.stack) if Path(frame.filename).is_relative_to(package)]
    called = details.stack[ours[-1] + 1 :] if ours else []
    if called and not Path(called[0].filename).is_relative_to(sys.prefix):
        details.stack[:] = called  # the fault is in the user's code, and the way there tells them nothing
    elif isinstance(error, MemoryError) and not hasattr(error, "__notes__"):
        return f"mpiga: out of memory: {str(error) or 'the system has refused more'}\n"
    return "".join(details.format())


@contextlib.contextmanager
def needing_extra(name: str) -> Iterator[None]:
    """For the imports that an optional part needs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'this needs {error.name}; in the folder of mpiga\'s source, run: pip install ".[{name}]"'
        ) from None


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that is not among the known ones."""
    names = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    cure = f"did you mean {names[nearest[0]]!r}?" if nearest else f"choose from: {', '.join(names.values()) or 'none'}"
    return f"unknown {what} {name!r}; {cure}"
