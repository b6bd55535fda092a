"""The one loop, which every owner of a tile runs: take steps, meet, save, and end."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mpiga.errors import InputError, RunError, explain
from mpiga.evaluation import Dispatcher, Journal
from mpiga.evaluation.journal import recall
from mpiga.jit import clock
from mpiga.parallel.comm import Comm
from mpiga.population import Batch, Population
from mpiga.result import Result
from mpiga.run import memory, report, stripes
from mpiga.run.checkpoints import Checkpoints, Status
from mpiga.run.evolution import Evolution
from mpiga.run.interrupts import Interrupts
from mpiga.run.plan import Plan
from mpiga.run.record import News, Record
from mpiga.run.referee import Referee
from mpiga.storage.folder import keep_error

Callback = Callable[[Result], Any]
Watcher = Callable[[int, int, float, float | None], None]  # generation, evaluations, best, share done

BY_CALLBACK = "stopped by the callback"


class Verdict(NamedTuple):
    """What rank 0 tells the other owners at a meeting."""

    status: Status = "running"
    message: str = ""
    save: bool = False
    until: int = 0  # while running: the generation after which to meet again
    allowance: int = 0  # at the end: the slots of the next step that the budget still pays for


@dataclasses.dataclass
class Driver:
    plan: Plan
    owners: Comm
    evolution: Evolution
    dispatcher: Dispatcher
    checkpoints: Checkpoints  # this, the record and the referee count on rank 0 only
    interrupts: Interrupts
    alone: bool  # no other rank takes part, so a step can be dropped half way
    callback: Callback | None = None
    watcher: Watcher | None = None
    record: Record = dataclasses.field(default_factory=Record)
    earlier_seconds: float = 0.0
    called_back_at: int = 0  # the count of steps at the last callback

    def __post_init__(self) -> None:
        self._search, self._journal = self.evolution.search, self.dispatcher.journal
        self._referee = Referee(self.plan.stop, self.evolution.ranking, self.plan.model.settles_every)
        self._is_large = memory.is_large(self.plan.space, self._search.tile.tiling)

    def run(self) -> tuple[Status, Result]:
        self._start = clock() - self.earlier_seconds
        self._saved_at = self.evolution.step - 1
        size = self._search.tile.tiling.size
        self.checkpoints.begin(self.earlier_seconds, memory.population_bytes(self.plan.space, size))
        while True:
            try:
                verdict = self._meet()
                if verdict.status != "running":
                    self._cut_step_short(verdict.allowance)
                    break
                if not verdict.save:
                    self._take_steps(verdict.until)
                    continue
            except BaseException as error:
                self.interrupts.immediate = False
                if not self.alone:
                    raise
                return self._salvage(error)
            self._publish(verdict)
        return self._end(verdict)

    @property
    def _seconds(self) -> float:
        return clock() - self._start

    def _take_steps(self, until: int) -> None:
        evolution, referee, interrupts = self.evolution, self._referee, self.interrupts
        # A single owner has all the news already, and need not meet to see that a rule is met.
        watches = self.owners.size == 1 and referee.watches_best
        while evolution.step <= until and not (self.alone and interrupts.pending):
            interrupts.immediate = self.alone
            batches = self._unknown(evolution.tell) if self._journal else evolution.ask()
            for batch in self.dispatcher.evaluate(batches):
                evolution.tell(batch)
            interrupts.immediate = False
            evolution.advance()
            self._journal.clear()
            if watches and referee.settled(evolution.step - 1, evolution.best):
                return

    def _cut_step_short(self, allowance: int) -> None:
        """Count a step's first slots, and whatever the journal holds of it, without completing it."""
        if allowance > 0 or self._journal:
            self.interrupts.immediate = self.alone and allowance > 0
            paid_for = (batch.where(batch.slots < allowance) for batch in self._unknown(self.evolution.note))
            for batch in self.dispatcher.evaluate(filter(None, paid_for)):
                self.evolution.note(batch)
            self.interrupts.immediate = False

    def _unknown(self, replay: Callable[[Batch], None]) -> Iterator[Batch]:
        """The step's candidates that are not in the journal. The others go to `replay`."""
        table = self._journal.table()
        for batch in self.evolution.ask():
            known, unknown = recall(table, batch)
            if known:
                replay(known)
            if unknown:
                yield unknown

    def _meet(self) -> Verdict:
        interrupted = self._share_news()
        steps, stopped_by_callback = self.evolution.step, False
        if self.callback and steps > self.called_back_at and (steps - 1) % self._referee.settles_every == 0:
            self.called_back_at = steps
            result = self._report("")
            if not self._is_large:
                result._load = report.from_memory(self.plan.space, stripes.gather(self._search, self.owners))
            stopped_by_callback = self.owners.is_root and _is_true(self.callback(result))
        return self.owners.broadcast(self._decide(interrupted, stopped_by_callback) if self.owners.is_root else None)

    def _share_news(self) -> bool:
        """Bring the record up to date. Returns whether any owner has been interrupted."""
        mine = self.evolution.take_news(), self.interrupts.pending
        news, interrupted = self.owners.reduce(mine, lambda a, b: (a[0].absorb(b[0]), a[1] or b[1]))
        if self.owners.is_root:
            self.record = self.record.including(news)
        return interrupted

    def _decide(self, interrupted: bool, stopped_by_callback: bool) -> Verdict:
        referee, record, checkpoints = self._referee, self.record, self.checkpoints
        generation, seconds = self.evolution.step - 1, self._seconds
        if self.watcher and generation >= 0:
            share = referee.progress(generation, record.evaluations, seconds)
            self.watcher(generation, record.evaluations, record.best.fun, share)
        due = generation > self._saved_at and checkpoints.is_due(generation, seconds)
        save = checkpoints.folder is not None
        allowance, size = referee.allowance(record.evaluations), self._search.step_size(generation + 1)

        if record.failures == record.evaluations > 0:
            return Verdict("failed")
        if reason := referee.reason(generation, record.best, seconds) or BY_CALLBACK * stopped_by_callback:
            return Verdict("finished", reason, save)
        if interrupted:
            return Verdict("stopped", "interrupted", save)
        if allowance < size:
            return Verdict("finished", f"used {referee.stop.evaluations} evaluations", save, allowance=int(allowance))
        if due:
            self._saved_at = generation
            return Verdict(save=True)
        every_settling = bool(self.callback) or (referee.watches_best and self.owners.size > 1)
        until = min(
            referee.next_meeting(generation, seconds, every_settling=every_settling),
            checkpoints.next_generation(generation),
            generation + allowance / size,
        )
        return Verdict(until=int(until))

    def _report(self, message: str) -> Result:
        """On all owners together, after a meeting. Only rank 0's result is whole."""
        postscript = self.owners.reduce(self.evolution.postscript(), News.absorb)
        result = report.report(
            self.plan, self.record.including(postscript), self.evolution.step, message, self._seconds
        )
        result.output = self.checkpoints.folder.shown if self.checkpoints.folder else None
        return result

    def _publish(self, verdict: Verdict) -> Result:
        """Report, and save if the verdict says so."""
        result = self._report(verdict.message)
        if not verdict.save:
            return result
        steps = self.evolution.step
        journal = self.owners.reduce(self._journal.copy(), Journal.absorb)
        parts = stripes.collect(self._search, self.owners) if steps else iter(())
        if self.owners.is_root and result.nfev > result.failures:
            state = {"steps": steps, "record": self.record.state(), "pending": journal.table()}
            self.checkpoints.save(verdict.status, result, state, self._search.tile.tiling.size, parts)
        for _ in parts:  # the other owners send theirs
            pass
        return result

    def _end(self, verdict: Verdict) -> tuple[Status, Result]:
        result = self._publish(verdict)
        space, steps, folder = self.plan.space, self.evolution.step, self.checkpoints.folder
        self._search.next = self._search.next.blank(0)  # room for the gathered copy
        if self._is_large and verdict.save and steps:
            result._load = report.from_folder(space, folder.path, steps) if folder else None
        else:
            whole: Population = stripes.gather(self._search, self.owners) if steps else self._search.next
            result._load = report.from_memory(space, whole)
        if result.failures == result.nfev > 0:
            result.message = f"the objective returned NaN or None for all {result.nfev} points of the first population"
            return "failed", result
        return verdict.status, result

    def _salvage(self, error: BaseException) -> tuple[Status, Result]:
        """Save what is done, and raise the error with that as its `result`."""
        self._share_news()
        self._cut_step_short(0)
        folder = self.checkpoints.folder
        if isinstance(error, KeyboardInterrupt):
            return "stopped", self._end(Verdict("stopped", "interrupted", bool(folder)))[1]
        try:
            _, error.result = self._end(Verdict("failed", f"{type(error).__name__}: {error}", bool(folder)))  # type: ignore[attr-defined]
        except RunError as unsaved:
            error.add_note(str(unsaved))
        if folder and not isinstance(error, InputError):
            keep_error(folder.path, explain(error))
        raise error


def _is_true(answer: object) -> bool:
    """Only True stops a run: a callback may end in a call that happens to return a count."""
    return isinstance(answer, bool | np.bool_) and bool(answer)
