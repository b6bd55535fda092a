"""Progress on standard error: a live bar on a terminal, and a line now and then in a log."""

import contextlib
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from mpiga.run.stop_check import ProgressLine

TERMINAL = "MPIGA_TERMINAL"  # set by `mpiga run -n`, as launchers hold back output until a line ends
_REDRAW_SECONDS = 0.2
_LONGEST_SILENCE = 300  # seconds between lines; the pauses grow to this as the run ages


class Progress:
    """Draws only when told, so that no thread competes with the search."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._start = self._next_at = 0.0
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def update(self, now: ProgressLine) -> None:
        if time.monotonic() < self._next_at:
            return
        if self._bar is None:  # only rank 0 gets here
            self._bar, self._start = self._new_bar(), time.monotonic()
            self._bar.console.print(f"running in {now.output}", markup=False, soft_wrap=True)
        bar, text = self._bar, f"generation {now.generation:,}  evaluations {now.evaluations:,}  {now.best}"
        pause = min(max(2, (time.monotonic() - self._start) / 4), _LONGEST_SILENCE)
        if bar.console.is_terminal:
            text, total = text if now.generation >= 0 else "the first population", None if now.share is None else 1
            bar.update(bar.task_ids[0], description=text, completed=now.share or 0, total=total, refresh=True)
            pause = _REDRAW_SECONDS
        elif now.generation >= 0:
            bar.console.print(text if now.share is None else f"{now.share:4.0%}  {text}", soft_wrap=True)
        self._next_at = time.monotonic() + pause * (now.generation >= 0)

    def _new_bar(self) -> Any:
        from rich import progress
        from rich.console import Console

        terminal = None
        if path := os.environ.get(TERMINAL):
            with contextlib.suppress(OSError):  # rank 0 may be on another host
                terminal = self._cleanup.enter_context(Path(path).open("w"))  # noqa: SIM115
        console = Console(stderr=True, file=terminal, highlight=False)
        bar = progress.Progress(
            progress.BarColumn(bar_width=None),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(compact=True),
            progress.TextColumn("{task.description}"),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bar.add_task("", total=None)
        if console.is_terminal:
            self._cleanup.enter_context(bar)
            console.show_cursor()  # a rank that is killed could not bring it back
        return bar
