"""The stop check: now and then the owners report to rank 0, which decides whether to stop, save or go on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mpiga.models import LocalPopulation
from mpiga.run import memory, report
from mpiga.run.checking import ResumeChecks
from mpiga.run.checkpoints import Status
from mpiga.run.front import THINS_FRONT_EVERY
from mpiga.run.interrupts import Interrupts
from mpiga.run.local_progress import LocalProgress
from mpiga.run.plan import Plan
from mpiga.run.progress import Update
from mpiga.run.reporter import Reporter
from mpiga.run.result import Result
from mpiga.run.saving import Saver
from mpiga.run.snapshots import SnapshotTaker
from mpiga.run.stop_rules import StopRules
from mpiga.run.synchronous import SynchronousWorkers

Callback = Callable[[Result], Any]

BUDGET_SPENT = "used the budget of evaluations"
_BY_USER = "stopped by "
_MOST_CHEAP_FAILURES = 256  # A run ends after so many if nothing has succeeded.


class ProgressLine(NamedTuple):
    generation: int  # It is -1 during the first population.
    evaluations: int
    best: str
    share: float | None  # This much is done, if a limit can be foreseen.
    output: Path | None


class Decision(NamedTuple):
    """What rank 0 tells the other owners."""

    status: Status = "running"
    message: str = ""
    has_folder: bool = False
    is_save_due: bool = False
    span: int = 0  # The loop takes so many turns before the next check.
    budget: int | None = None  # It is set if the one step may cost more than is left.
    works_together: bool = False


class StopCheck:
    def __init__(
        self,
        plan: Plan,
        search: LocalPopulation,
        progress: LocalProgress,
        workers: SynchronousWorkers,
        rules: StopRules,
        reporter: Reporter,
        saver: Saver,
        checks: ResumeChecks,
        interrupts: Interrupts,
        callback: Callback | None,
        watcher: Callable[[ProgressLine], None] | None,
    ) -> None:
        self.decision = Decision()
        self._search = search
        self._progress = progress
        self._workers = workers
        self._rules = rules
        self._reporter = reporter
        self._saver = saver
        self._checks = checks
        self._interrupts = interrupts
        self._watcher = watcher
        self._owners = search.owners
        hooks = {"the callback": callback, "the stop rule": plan.stop.rule and plan.stop.rule.call}
        self._hooks = {name: hook for name, hook in hooks.items() if hook}
        self._calls_back = self._owners.broadcast(bool(self._hooks))
        self._called_back_at = 0  # This is the search's step at that time.
        self._is_large = memory.is_large(plan.space, search.tile.tiling)
        self._has_front = plan.ranking.objectives > 1
        # A single owner has seen all results, and needs no check to know that a rule is met.
        self._watches_alone = rules.watches_best and self._owners.size == 1 and not self._has_front
        self._turns = 0  # The loop has taken so many since the last check.

    def resume(self, last_message: str) -> None:
        """A function that has ended the run is asked again, or a finished run would go on."""
        self._called_back_at = self._search.step - last_message.startswith(_BY_USER)

    def is_met(self) -> bool:
        """All owners call this on each turn of the loop. Most turns fall between two checks, and only count."""
        is_within_span = self._turns < self.decision.span
        if is_within_span and not (self._watches_alone and self._rules.reason_by_best(self._progress.best)):
            self._turns += 1
            return False
        if self.decision.status == "running":
            self._check()
        if self.decision.status == "running":
            return False
        self._workers.is_draining = True
        return not self._workers.are_busy

    def _check(self) -> None:
        workers = self._workers
        update = self._reporter.gather(is_interrupted=self._interrupts.pending, is_replaying=workers.is_replaying)
        self._checks.update()
        users_reason = self._call_back() if self._calls_back else ""
        decision = self._owners.broadcast(self._decide(update, users_reason) if self._owners.is_root else None)
        self.decision = decision
        self._turns = 1
        self._interrupts.is_stepping = decision.status == "running"
        self._saver.is_due = decision.is_save_due
        workers.budget = decision.budget
        workers.works_together = decision.works_together
        if decision.has_folder and not self._progress.snapshot_taker:
            self._progress.snapshot_taker = SnapshotTaker(self._search.workspace)

    def _call_back(self) -> str:
        """Returns why the user's functions end the run, if they do."""
        search = self._search
        if search.step <= self._called_back_at or not self._rules.is_at_fixed_check or search.is_founding:
            return ""
        self._called_back_at = search.step
        result, _ = self._reporter.report()
        if not self._is_large:
            result._load = report.from_memory(search)
        answers = {name: hook(result) for name, hook in self._hooks.items() if self._owners.is_root}
        # Only True counts: a callback may end in a call that happens to return a number.
        return next((_BY_USER + name for name, answer in answers.items() if answer is True or answer is np.True_), "")

    def _decide(self, update: Update, users_reason: str) -> Decision:
        search = self._search
        progress = self._reporter.progress
        seconds = self._reporter.seconds
        checkpoints = self._saver.checkpoints
        run_folder = checkpoints.run_folder
        deadline = self._interrupts.deadline
        run_folder.keep_if_due()
        self._saver.recorder.folder = run_folder.path
        if self._watcher:
            share = self._rules.share_done(progress.evaluations, seconds)
            self._watcher(ProgressLine(search.generation, progress.evaluations, str(progress), share, run_folder.shown))
        has_only_failures = not (search.is_founding or progress.has_answer)
        is_patient = self._workers.dispatcher.pool.policy.is_patient
        if has_only_failures and progress.failures >= _MOST_CHEAP_FAILURES and not is_patient:
            return Decision("failed")
        if reason := self._rules.reason(progress.best, seconds) or users_reason:
            return Decision("finished", reason)
        if self._rules.allowance(progress.evaluations) <= 0:
            return Decision("finished", BUDGET_SPENT)
        if update.is_interrupted or deadline.seconds_left < checkpoints.saving_seconds:
            return Decision("stopped", deadline.reason)
        return self._going_on(seconds, is_replaying=update.is_replaying)

    def _going_on(self, seconds: float, *, is_replaying: bool) -> Decision:
        search = self._search
        rules = self._rules
        progress = self._reporter.progress
        checkpoints = self._saver.checkpoints
        periods = checkpoints.period_in_generations, THINS_FRONT_EVERY * self._has_front
        needs_fixed_checks = self._calls_back or (rules.watches_best and not self._watches_alone)
        by_clock = rules.span_by_clock(self._turns, seconds, self._interrupts.deadline.seconds_left)
        span = max(1, int(min(by_clock, rules.span_by_steps(periods, stops_at_fixed_checks=needs_fixed_checks))))
        # Until a step has succeeded with calls of its own, its time says nothing about the next one's.
        has_succeeded = progress.has_answer and self._workers.dispatcher.pool.policy.controls
        is_unproven = is_replaying or self._checks.is_open or not has_succeeded
        allowance = rules.allowance(progress.evaluations)
        affordable = allowance / search.most_evaluations
        may_be_dropped = is_unproven or affordable < 1 or (span == 1 and rules.are_steps_slow)
        generation = search.generation if search.is_between_generations else None
        return Decision(
            has_folder=checkpoints.run_folder.takes_checkpoints,
            is_save_due=checkpoints.is_due(search.step, generation, seconds) and not self._checks.is_in_doubt,
            span=int(min(1 if is_unproven else span, affordable)),
            budget=int(allowance) if affordable < 1 else None,
            works_together=self._owners.size > 1 and may_be_dropped,
        )
