"""The one loop of every run. Each rank that owns a part of the population runs it."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from mpiga.core.population import Batch
from mpiga.models import LocalPopulation
from mpiga.run.local_progress import LocalProgress


class Stopping(Protocol):
    def is_met(self) -> bool: ...


class Saving(Protocol):
    def save_if_due(self) -> None: ...


class Workers(Protocol):
    """Inside their `with` block, an interrupt may drop the step."""

    def submit(self, candidates: Iterator[Batch]) -> None:
        """They take candidates as they have room for them."""

    def collect(self) -> Iterable[Batch]:
        """A whole step if they are synchronous, and otherwise the next candidate to finish."""

    def __enter__(self) -> None: ...

    def __exit__(self, *details: Any) -> None: ...


def loop(
    search: LocalPopulation, workers: Workers, progress: LocalProgress, stop: Stopping, checkpoints: Saving
) -> Iterator[None]:
    """It pauses after each `submit`, which is when the user of an `Optimizer` evaluates."""
    while not stop.is_met():
        checkpoints.save_if_due()
        workers.submit(search.ask())
        yield
        with workers:
            for results in workers.collect():
                search.tell(results)
                progress.add(results)
        search.advance()
        progress.advance()
