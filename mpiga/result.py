"""What a run returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mpiga.arrays import Array, Table

FACTS = ("nfev", "nit", "message", "seed", "failures", "violation", "seconds", "final_nfev")


@dataclass
class Result:
    """With several objectives, `x` and `fun` have a row for each point of the front."""

    x: Any  # the best point found; empty if no evaluation has succeeded
    fun: Any  # its value
    violation: float  # of the constraints: the sum of their positive values
    nfev: int  # evaluations
    nit: int  # completed generations after the first population
    message: str  # why the run ended; empty while it goes on
    seed: int
    failures: int  # evaluations that gave NaN or None
    seconds: float  # of search, over all resumes, without start-up
    # Columns: generation, evaluations, failures, best (so far), mean (of the population's finite values).
    history: Table = field(repr=False)
    improvements: Table = field(repr=False)  # number, evaluation, fun
    stderr: Any = None  # of a noisy run: the standard error of `fun`, which is then a mean of fresh evaluations
    final_nfev: int = 0  # those evaluations, which no budget counts
    output: Path | None = None  # the run folder
    is_root: bool = field(default=True, repr=False)
    _load: Callable[[], tuple[Any, Array]] | None = field(default=None, repr=False)

    @property
    def feasible(self) -> bool:
        return self.violation == 0

    @property
    def population(self) -> Any:
        """The last complete generation, a point in each row; None on ranks other than 0."""
        return self._population[0]

    @property
    def population_fun(self) -> Array | None:
        return self._population[1]

    @cached_property
    def _population(self) -> tuple[Any, Array] | tuple[None, None]:
        # Unpacked bits take eight times the memory, so they wait until someone asks.
        load, self._load = self._load, None
        return load() if load else (None, None)

    def summary(self) -> dict[str, Any]:
        """The single facts, in plain Python types."""
        return {name: _plain(getattr(self, name)) for name in ("x", "fun", "stderr", *FACTS)}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(column) for name, column in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value
