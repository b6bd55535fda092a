"""Candidates that go to one rank together, and what the rank is told and tells about them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from mpiga.core.arrays import Array
from mpiga.core.population import Population
from mpiga.parallel.comm import Transfer
from mpiga.storage.recorder import Blocks
from mpiga.storage.rows import Key, Origin, Purpose


class Orders(NamedTuple):
    """What a rank is told besides the candidates. A cheap objective needs none of it."""

    is_watched: bool = False  # The report is to list the calls.
    known: Mapping[Key, Array] = {}  # These calls have results already.
    last_tries: frozenset[Key] = frozenset()  # If one of these is ended from outside, that is its failure.
    probe: Key | None = None  # A control or a check is this one call, with no candidates.


NO_ORDERS = Orders()


class Call(NamedTuple):
    key: Key
    results: Array
    is_failure: bool
    cause: str  # It is empty for a success, and for a cheap call that has returned NaN.
    numbers: dict[str | int, float]  # Only a probe has them: all of its values and constraints.


@dataclass(slots=True)
class Report:
    rank: int = 0  # in the whole job
    seconds: float = 0.0
    evaluated: int = 0  # Candidates count here if the objective was really called for them, and has not raised.
    is_costly: bool = False
    calls: list[Call] = field(default_factory=list)
    error: BaseException | None = None  # It has ended the chunk early.
    unwritten: Blocks = field(default_factory=list)

    @property
    def last_failures(self) -> list[Call]:
        """Those that no success has followed."""
        successes = (place for place in reversed(range(len(self.calls))) if not self.calls[place].is_failure)
        return self.calls[next(successes, -1) + 1 :]

    @property
    def last_success(self) -> Call | None:
        return next((call for call in reversed(self.calls) if not call.is_failure), None)


@dataclass(slots=True, eq=False)
class Chunk:
    origin: Origin
    inputs: Population | None  # A probe has none.
    label: Any = None  # for whoever supplied it
    known: dict[Key, Array] = field(default_factory=dict)
    probe: Key | None = None
    outputs: Population | None = None
    report: Report = field(default_factory=Report)
    outside_ends: Counter[Key] | None = None
    host_to_avoid: int | None = None
    deaths: int = 0  # of ranks that were evaluating it
    transfer: Transfer | None = field(default=None, repr=False)

    @classmethod
    def probing(cls, origin: Origin, purpose: Purpose, key: Key, label: Any = None) -> Self:
        return cls(origin._replace(purpose=purpose, is_numbered=False), None, label, probe=key)
