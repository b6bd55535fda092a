"""Whose failure it is: the point's or the machine's.

A costly failure is held back from the search until its rank succeeds at something. Where doubt remains, the rank runs a
control, which is a point that is known to succeed. If that fails too, the held failures are void and the rank rests.
"""

import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mpiga.core.errors import Halted, MachineFault, NoOutcome, local_notices
from mpiga.evaluation.chunk import NO_ORDERS, Call, Chunk, Orders
from mpiga.evaluation.noting import RETURNED_NAN
from mpiga.storage.recorder import Recorder
from mpiga.storage.rows import Key, Origin, Purpose

MOST_FIRST_FAILURES = 20  # A run stops after so many if nothing has succeeded.
LONGEST_OUTAGE = 600.0  # seconds
_SEVERAL = 3  # failures in a row
_CONTROL_TRIES = 3
_OUTSIDE_ENDS = 3  # The last of these is the point's failure.
_FIRST_REST = 1.0  # seconds
_LONGEST_REST = 60.0


class Evidence(NamedTuple):
    """What the owners of a run tell each other until something has succeeded."""

    controls: tuple[Key, ...] = ()
    is_costly: bool | None = None
    failures: int = 0
    first_cause: str = ""

    def joined(self, other: Evidence) -> Evidence:
        source = self if self.controls else other
        failures = self.failures + other.failures
        return Evidence(source.controls, source.is_costly, failures, self.first_cause or other.first_cause)


@dataclass(slots=True)
class _Doubt:
    """What speaks against a rank. A success there clears it."""

    held: list[Chunk] = field(default_factory=list)
    streak: int = 0  # of failures, including those that the search has used
    failed_controls: int = 0
    resting_since: float | None = None
    rest_seconds: float = 0.0
    rests_until: float = 0.0


class FailurePolicy:
    """Takes each chunk that a rank has worked on, and puts it into `ready` or `again`."""

    def __init__(self, ranks: Sequence[int], hosts: Sequence[int], recorder: Recorder, *, is_patient: bool) -> None:
        """With `is_patient`, no number of failures stops the run."""
        self.ready: deque[Chunk] = deque()
        self.again: deque[Chunk] = deque()
        self.doubts: dict[int, _Doubt] = {}
        self.controls: deque[Key] = deque(maxlen=_CONTROL_TRIES)  # Each try takes another, if there is one.
        self.is_watching = True  # A cheap objective needs no controls, so its calls are not even listed.
        self.first_cause = ""
        self.why_fruitless = ""
        self.confer: Callable[[], Evidence] | None = None  # It asks the other owners, if they are listening.
        self._ranks = set(ranks)
        self._hosts = hosts
        self._recorder = recorder
        self.is_patient = is_patient
        self._is_costly: bool | None = None
        self._is_wary = False
        self._patience = 1  # It doubles with each control that succeeds.
        self._first_failures = 0
        self._untried: set[int] = set()  # These ranks are at their first chunk, which may bring the first success.
        self._unused = set(ranks)
        self.assigned: dict[int, Chunk] = {}  # Each of these is for one rank alone.
        self._reported: set[int] = set()
        self._origin = Origin(0)  # of the latest chunk, which tells the record when a control was made

    @property
    def is_costly(self) -> bool:
        return bool(self._is_costly)

    @property
    def evidence(self) -> Evidence:
        return Evidence(tuple(self.controls), self._is_costly, self._first_failures, self.first_cause)

    def learn(self, evidence: Evidence) -> None:
        """Takes the controls of other owners, or of the record."""
        if evidence.controls and not self.controls:
            self.controls.extend(evidence.controls)
            self.note_cost(evidence.is_costly)

    def note_cost(self, is_costly: bool | None) -> None:
        self._is_costly = is_costly
        self.is_watching = self._is_wary or is_costly is not False
        if not self.is_watching:
            for rank in list(self.doubts):
                self._clear(rank)

    def grow_wary(self) -> None:
        """The machine has shown a fault, so from now on even cheap failures are in doubt."""
        self._is_wary = True
        self.is_watching = True

    def orders_for(self, chunk: Chunk) -> Orders:
        if not (self.is_watching or chunk.known or chunk.probe):
            return NO_ORDERS
        ends = chunk.outside_ends or Counter()
        last_tries = frozenset(key for key, count in ends.items() if count + 1 >= _OUTSIDE_ENDS)
        return Orders(self.is_watching or bool(chunk.probe), chunk.known, last_tries, chunk.probe)

    def is_resting(self, rank: int) -> bool:
        return rank in self.doubts and self.doubts[rank].resting_since is not None

    def remove(self, rank: int) -> None:
        """The rank has died. No control can settle its failures any more, so they stand."""
        self._ranks.discard(rank)
        self._untried.discard(rank)
        self._unused.discard(rank)
        self._clear(rank)

    def next_for(self, rank: int, supply: Callable[[], Chunk | None]) -> Chunk | None:
        """For an idle rank: a control, a chunk that has to run again, or a new one."""
        if rank in self.assigned:
            return self.assigned.pop(rank)
        doubt = self.doubts.get(rank)
        if doubt and time.monotonic() < doubt.rests_until:
            return None
        if doubt and self.controls:
            is_on_trial = doubt.failed_controls or doubt.resting_since is not None
            if is_on_trial or doubt.streak >= _SEVERAL * self._patience:
                return self._control(doubt)
        if not self.controls and self._must_wait(doubt):
            return None
        if chunk := (self.again and self._retry_for(rank)) or supply():
            if not (self.controls or doubt):
                self._untried.add(rank)
            return chunk
        if doubt and doubt.held and self.controls:  # The search cannot go on without these failures.
            if doubt.streak >= self._patience:
                return self._control(doubt)
            self._release(doubt)
        return None

    def take(self, rank: int, chunk: Chunk) -> None:
        report = chunk.report
        self._untried.discard(rank)
        self._unused.discard(rank)
        if not (report.calls or report.error):  # This is the usual case for a cheap objective.
            if report.is_costly:
                self.note_cost(True)
            self.ready.append(chunk)
            return
        self._origin = chunk.origin
        if not self.controls and chunk.origin.purpose == Purpose.SEARCH:
            self._count_first_failures(report.calls)
        if success := report.last_success:
            self._after_success(rank, chunk, success)
        if chunk.origin.purpose == Purpose.CONTROL:
            if not success:
                self._after_failed_control(rank, chunk)
        elif report.error:
            self._after_error(rank, chunk, report.error)
        elif (failures := report.last_failures) and self.is_watching:
            doubt = self.doubts.setdefault(rank, _Doubt())
            doubt.held.append(chunk)
            doubt.streak += len(failures)
            if doubt.resting_since is not None and self.controls:  # The chunk was waiting there already.
                self._void(doubt)
        else:
            self.ready.append(chunk)

    def settle_without_control(self) -> bool:
        """For when no rank can go on. Returns whether that was for want of a control, and has now changed."""
        holding = [doubt for doubt in self.doubts.values() if doubt.held]
        if self.controls or not (holding or self._is_giving_up):
            return False
        if holding and self._unused:
            self._ask_unused_ranks(holding[0].held[0])
            return True
        evidence = self.confer() if self.confer else self.evidence
        self.learn(evidence)
        if self.controls:
            return True
        if evidence.failures >= MOST_FIRST_FAILURES and not self.is_patient:
            self.why_fruitless = (
                f"the first {evidence.failures} evaluations have all failed. The first: {evidence.first_cause}. If "
                'most points fail, on_failure = "rank_last" lets the run go on'
            )
            raise Halted
        for doubt in holding:
            self._release(doubt)
        return True

    def explain_only_failures(self, count: int, has_constraints: bool) -> str:
        if self.first_cause not in ("", RETURNED_NAN):
            return f"the objective failed for all {count} points that it was given. The first: {self.first_cause}"
        source = "the objective or a constraint" if has_constraints else "the objective"
        return f"{source} returned NaN or None for all {count} points that it was given"

    @property
    def _is_giving_up(self) -> bool:
        return self._first_failures >= MOST_FIRST_FAILURES and not self.is_patient

    def _must_wait(self, doubt: _Doubt | None) -> bool:
        """Until there is a control, a rank that fails quickly must not use up the work of the sound ones."""
        return self._is_giving_up or bool(doubt and doubt.streak >= _SEVERAL and self._untried)

    def _ask_unused_ranks(self, failed: Chunk) -> None:
        """All points so far may have gone to bad ranks, so one is tried once on each host that has an unused rank."""
        key = failed.report.calls[-1].key
        for rank in {self._hosts[rank]: rank for rank in self._unused}.values():
            self.assigned[rank] = Chunk.probing(failed.origin, Purpose.CONTROL, key)
        self._unused.clear()

    def _count_first_failures(self, calls: list[Call]) -> None:
        causes = [call.cause for call in calls if call.cause]
        self._first_failures += len(causes)
        self.first_cause = self.first_cause or next(iter(causes), "")

    def _retry_for(self, rank: int) -> Chunk | None:
        for chunk in self.again:
            if self._may_retry(rank, chunk):
                self.again.remove(chunk)
                return chunk
        return None

    def _may_retry(self, rank: int, chunk: Chunk) -> bool:
        others = (other for other in self._ranks if other != rank and not self.is_resting(other))
        if chunk.deaths and rank == min(self._ranks):  # The point may be the killer, and the master must live.
            return not any(True for _ in others)
        if chunk.host_to_avoid != self._hosts[rank]:
            return True
        return all(self._hosts[other] == chunk.host_to_avoid for other in others)

    def _control(self, doubt: _Doubt) -> Chunk:
        key = self.controls[-1 - doubt.failed_controls % len(self.controls)]
        return Chunk.probing(self._origin, Purpose.CONTROL, key)

    def _after_success(self, rank: int, chunk: Chunk, success: Call) -> None:
        if chunk.origin.purpose != Purpose.CONTROL or not self.controls:
            self.controls.append(success.key)
        elif rank in self.doubts and not self.is_resting(rank):
            # Many ranks may run a control at once, and together they double the patience only once.
            self._patience = max(self._patience, 2 * min(self.doubts[rank].streak, self._patience))
        self._clear(rank)
        self.note_cost(chunk.report.is_costly)

    def _after_failed_control(self, rank: int, chunk: Chunk) -> None:
        report = chunk.report
        if isinstance(report.error, Halted) or rank not in self.doubts:
            return
        doubt = self.doubts[rank]
        doubt.failed_controls += 1
        if doubt.failed_controls < _CONTROL_TRIES and doubt.resting_since is None:
            return
        cause = str(report.error.args[0]) if report.error else report.calls[-1].cause or "it returns NaN or None"
        self._rest(rank, f"a point that is known to succeed fails there: {cause}")
        starts = [self.doubts[other].resting_since or 0.0 for other in self._ranks if self.is_resting(other)]
        if len(starts) == len(self._ranks) and time.monotonic() - max(starts) >= LONGEST_OUTAGE:
            minutes = LONGEST_OUTAGE / 60
            raise MachineFault(f"for {minutes:g} minutes, even points that are known to succeed have failed: {cause}")

    def _after_error(self, rank: int, chunk: Chunk, error: BaseException) -> None:
        if isinstance(error, Halted):  # The record has what was done of it.
            return
        self.grow_wary()
        self._run_again(chunk, chunk.report.calls)
        chunk.host_to_avoid = self._hosts[rank]
        if isinstance(error, NoOutcome):
            _, key, ends = error.args
            chunk.outside_ends = (chunk.outside_ends or Counter()) + Counter({key: ends})
            return
        self._rest(rank, str(error).partition("\n")[0])
        if all(map(self.is_resting, self._ranks)):  # The cause is known, so waiting would tell nothing more.
            raise error

    def _rest(self, rank: int, cause: str) -> None:
        doubt = self.doubts.setdefault(rank, _Doubt())
        self._void(doubt)
        now = time.monotonic()
        doubt.resting_since = doubt.resting_since or now
        doubt.rest_seconds = min(max(2 * doubt.rest_seconds, _FIRST_REST), _LONGEST_REST)
        doubt.rests_until = now + doubt.rest_seconds
        if rank not in self._reported:
            self._reported.add(rank)
            local_notices.warning("rank %d rests, and will try again: %s", rank, cause)

    def _void(self, doubt: _Doubt) -> None:
        for chunk in doubt.held:
            report = chunk.report
            failures = report.last_failures
            for call in failures:
                self._recorder.retract(chunk.origin._replace(step=call.key.step), call.key, report.rank)
            self._run_again(chunk, report.calls[: -len(failures)])
        doubt.held = []

    def _run_again(self, chunk: Chunk, standing: list[Call]) -> None:
        if not chunk.probe:
            chunk.known = chunk.known | {call.key: call.results for call in standing}
        self.again.append(chunk)

    def _release(self, doubt: _Doubt) -> None:
        self.ready += doubt.held
        doubt.held = []

    def _clear(self, rank: int) -> None:
        if doubt := self.doubts.pop(rank, None):
            self._release(doubt)
