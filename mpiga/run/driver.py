"""The one loop, which every owner of a tile runs: meet, then save, take steps or end."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mpiga.arrays import Tree
from mpiga.errors import RunError
from mpiga.evaluation import Journal
from mpiga.jit import clock
from mpiga.parallel.comm import Comm
from mpiga.result import Result
from mpiga.run import memory, report, stripes
from mpiga.run.checkpoints import Checkpoints, Status
from mpiga.run.plan import Plan
from mpiga.run.record import News, Record
from mpiga.run.referee import Referee
from mpiga.run.stepper import Stepper

Callback = Callable[[Result], Any]
Watcher = Callable[[int, int, float, float | None], None]  # generation, evaluations, best, share done

_BY_CALLBACK = "stopped by the callback"


class Verdict(NamedTuple):
    """What rank 0 tells the other owners at a meeting."""

    status: Status = "running"
    message: str = ""
    save: bool = False
    until: int = -1  # the generation after which to meet again
    allowance: int = 0  # at the end: how many slots of the next step the budget still pays for


class Driver:
    """Only rank 0 keeps the record, reads the stop rule, calls back and writes."""

    def __init__(
        self,
        plan: Plan,
        owners: Comm,
        stepper: Stepper,
        checkpoints: Checkpoints,
        callback: Callback | None,
        watcher: Watcher | None,
    ) -> None:
        self._plan, self._owners, self._stepper, self._checkpoints = plan, owners, stepper, checkpoints
        self._evolution, self._search = stepper.evolution, stepper.evolution.search
        self._callback, self._watcher = callback, watcher
        self._calls_back = owners.broadcast(callback is not None)
        self._referee = Referee(plan.stop, self._evolution.ranking, plan.model.settles_every)
        self._is_large = memory.is_large(plan.space, self._search.tile.tiling)
        self._record, self._start = Record(), clock()
        self._called_back_at = 0  # the count of steps at that time

    def resume(self, state: Tree, facts: Tree) -> None:
        """Everything but the population."""
        self._record, self._start = Record.from_state(state["record"]), clock() - facts["seconds"]
        self._evolution.resume(int(state["steps"]), self._record)
        # A callback that ended the run is asked again, or a finished run would go on.
        self._called_back_at = self._evolution.step - (facts["message"] == _BY_CALLBACK)
        if "pending" in state:
            self._stepper.journal.add(**state["pending"])

    def run(self) -> tuple[Status, Result]:
        population_bytes = memory.population_bytes(self._plan.space, self._search.tile.tiling.size)
        self._checkpoints.begin(self._evolution.step - 1, self._seconds, population_bytes)
        try:
            while (verdict := self._meet()).status == "running":
                if verdict.save:
                    self._save("running", self._report(""))
                self._take_steps(verdict.until)
            self._stepper.step_partly(verdict.allowance)
        except BaseException as error:
            if not self._stepper.interrupts.alone:
                raise
            return self._salvage(error)
        return self._end(verdict)

    @property
    def _seconds(self) -> float:
        return clock() - self._start

    def _take_steps(self, until: int) -> None:
        evolution, referee = self._evolution, self._referee
        # A single owner has all the news already, and need not meet to see that a rule is met.
        watches = self._owners.size == 1 and referee.watches_best
        while evolution.step <= until:
            self._stepper.step()
            if watches and referee.settled(evolution.step - 1, evolution.best):
                return

    def _meet(self) -> Verdict:
        interrupted, called_off = self._share_news(), self._calls_back and self._call_back()
        return self._owners.broadcast(self._decide(interrupted, called_off) if self._owners.is_root else None)

    def _share_news(self) -> bool:
        """Bring the record up to date. Returns whether any owner has been interrupted."""
        mine = self._evolution.take_news(), self._stepper.interrupts.pending
        news, interrupted = self._owners.reduce(mine, lambda a, b: (a[0].absorb(b[0]), a[1] or b[1]))
        if self._owners.is_root:
            self._record = self._record.including(news)
        return interrupted

    def _call_back(self) -> bool:
        steps = self._evolution.step
        if steps <= self._called_back_at or (steps - 1) % self._referee.settles_every:
            return False
        self._called_back_at, result = steps, self._report("")
        if not self._is_large:
            result._load = report.from_memory(self._search, self._owners, steps)
        answer = self._callback(result) if self._callback and self._owners.is_root else None
        return answer is True or answer is np.True_  # a callback may end in a call that returns a count

    def _decide(self, interrupted: bool, called_off: bool) -> Verdict:
        referee, record, checkpoints = self._referee, self._record, self._checkpoints
        generation, seconds = self._evolution.step - 1, self._seconds
        if self._watcher and generation >= 0:
            share = referee.progress(generation, record.evaluations, seconds)
            self._watcher(generation, record.evaluations, record.best.fun, share)
        due, has_folder = checkpoints.is_due(generation, seconds), checkpoints.folder is not None
        allowance, size = referee.allowance(record.evaluations), self._search.step_size(generation + 1)

        if record.failures == record.evaluations > 0:
            return Verdict("failed")
        if reason := referee.reason(generation, record.best, seconds) or _BY_CALLBACK * called_off:
            return Verdict("finished", reason, has_folder)
        if interrupted:
            return Verdict("stopped", "interrupted", has_folder)
        if allowance < size:
            reason = f"used {referee.stop.evaluations} evaluations"
            return Verdict("finished", reason, has_folder, allowance=int(allowance))
        every_settling = self._calls_back or (referee.watches_best and self._owners.size > 1)
        until = min(
            referee.next_meeting(generation, seconds, every_settling=every_settling),
            checkpoints.next_generation(generation),
            generation + allowance / size,
        )
        return Verdict(save=due, until=int(until))

    def _report(self, message: str) -> Result:
        """On all owners together, after a meeting. Only rank 0's result is whole."""
        record = self._record.including(self._owners.reduce(self._evolution.postscript(), News.absorb))
        result = report.report(self._plan, record, self._evolution.step, message, self._seconds)
        result.output = self._checkpoints.folder.shown if self._checkpoints.folder else None
        return result

    def _save(self, status: Status, result: Result) -> None:
        """On all owners together."""
        steps = self._evolution.step
        journal = self._owners.reduce(self._stepper.journal.copy(), Journal.absorb)
        parts = stripes.collect(self._search, self._owners) if steps else iter(())
        if self._owners.is_root and result.nfev > result.failures:
            state = {"steps": steps, "record": self._record.state(), "pending": journal.table()}
            self._checkpoints.save(status, result, state, self._search.tile.tiling.size, parts)
        for _ in parts:  # the other owners send theirs
            pass

    def _end(self, verdict: Verdict) -> tuple[Status, Result]:
        result, steps, folder = self._report(verdict.message), self._evolution.step, self._checkpoints.folder
        self._search.next = self._search.next.blank(0)  # room for the gathered copy
        if not (self._is_large and verdict.save and steps):
            result._load = report.from_memory(self._search, self._owners, steps)
        elif folder:
            result._load = report.from_folder(self._plan.space, folder.path, steps)
        try:
            if verdict.save:
                self._save(verdict.status, result)
        except RunError as error:
            error.result = result
            raise
        if result.failures == result.nfev > 0 and verdict.status != "stopped":
            result.message = f"the objective returned NaN or None for all {result.nfev} points of the first population"
            return "failed", result
        return verdict.status, result

    def _salvage(self, error: BaseException) -> tuple[Status, Result]:
        """In a single process: save what is done, and hand it over with the error."""
        self._share_news()
        self._stepper.step_partly(0)
        has_folder = self._checkpoints.folder is not None
        if isinstance(error, KeyboardInterrupt):
            return self._end(Verdict("stopped", "interrupted", has_folder))
        message = f"{type(error).__name__}: {error}"
        has_news = self._report(message).nfev > self._checkpoints.saved_evaluations
        try:
            _, result = self._end(Verdict("failed", message, has_folder and has_news))
        except RunError as unsaved:
            result = unsaved.result
            if str(unsaved) != str(error):
                error.add_note(str(unsaved))
        error.result = result  # type: ignore[attr-defined]
        raise error
