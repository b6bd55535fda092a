"""Progress on standard error: a live bar on a terminal, and a line now and then in a log."""

import time
from typing import Any, Self

_REDRAW_SECONDS = 0.2
_LONGEST_SILENCE = 300  # seconds between lines; the pauses grow to this as the run ages


class Progress:
    """Draws only when told, so that no thread competes with the search."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._start = self._next_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar and self._bar.console.is_terminal:
            self._bar.stop()

    def update(self, generation: int, evaluations: int, best: float, share: float | None) -> None:
        now = time.monotonic()
        if now < self._next_at:
            return
        if self._bar is None:  # only rank 0 gets here
            self._bar, self._start = _new_bar(), now
        bar, text = self._bar, f"generation {generation:,}  evaluations {evaluations:,}  best {best:.8g}"
        if bar.console.is_terminal:
            bar.update(bar.task_ids[0], description=text, completed=share or 0, total=share and 1, refresh=True)
            self._next_at = now + _REDRAW_SECONDS
        else:
            bar.console.print(text if share is None else f"{share:4.0%}  {text}", soft_wrap=True)
            self._next_at = now + min(max(2, (now - self._start) / 4), _LONGEST_SILENCE)


def _new_bar() -> Any:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, highlight=False)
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
        bar.start()
        console.show_cursor()  # a rank that is killed could not bring it back
    return bar
