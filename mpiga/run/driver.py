"""The one loop, which every owner of a tile runs: meet, then save, take steps or end."""

import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mpiga.core.arrays import Table
from mpiga.core.errors import Halted, RunError, Stopped, exit_status
from mpiga.core.jit import clock
from mpiga.models import Islands
from mpiga.parallel import waiting
from mpiga.run import memory, record_tables, report
from mpiga.run.checking import Review
from mpiga.run.checkpoints import Checkpoints, Status
from mpiga.run.chronicle import Chronicle
from mpiga.run.evolution import THINS_FRONT_EVERY
from mpiga.run.finalists import judge_finalists
from mpiga.run.plan import Plan
from mpiga.run.progress import Progress, Update
from mpiga.run.result import Result
from mpiga.run.resuming import resumption_of
from mpiga.run.snapshots import SnapshotTaker
from mpiga.run.state import collected, restore
from mpiga.run.stepper import Stepper
from mpiga.run.stop_check import StopCheck
from mpiga.run.stored_run import StoredRun
from mpiga.run.trust import Refusal

Callback = Callable[[Result], Any]

_BY_USER = "stopped by "
_MOST_CHEAP_FAILURES = 256  # A run ends after so many if nothing has succeeded.


class ProgressLine(NamedTuple):
    """A run's progress."""

    generation: int  # -1 during the first population
    evaluations: int
    best: str
    share: float | None  # that is done, if a limit can be foreseen
    output: Path | None


class Verdict(NamedTuple):
    """What rank 0 tells the other owners at a meeting."""

    status: Status = "running"
    message: str = ""
    has_folder: bool = False
    save: bool = False
    steps: int = 0  # to take before the next meeting
    budget: int | None = None  # if the one step may cost more than is left
    together: bool = False  # The owners complete the one step together or not at all.


class Driver:
    """Only rank 0 keeps the progress, reads the stop rule, calls back and saves."""

    def __init__(
        self,
        plan: Plan,
        stepper: Stepper,
        review: Review,
        checkpoints: Checkpoints,
        callback: Callback | None,
        watcher: Callable[[ProgressLine], None] | None,
    ) -> None:
        self._plan, self._stepper, self._review, self._checkpoints = plan, stepper, review, checkpoints
        self._evolution, self._colony, self._interrupts = (
            stepper.evolution,
            stepper.evolution.colony,
            stepper.interrupts,
        )
        self._owners = self._colony.owners
        self._run_folder = checkpoints.run_folder
        self._policy = stepper.dispatcher.pool.policy
        self._recorder = stepper.dispatcher.evaluator.calls.notes.recorder
        self._has_front = self._evolution.ranking.objectives > 1
        self._watcher = watcher
        hooks = {"the callback": callback, "the stop rule": plan.stop.rule and plan.stop.rule.call}
        self._hooks = {name: hook for name, hook in hooks.items() if hook}
        self._calls_back = self._owners.broadcast(bool(self._hooks))
        is_loose = isinstance(plan.model, Islands) and plan.model.asynchronous  # A meeting would make them wait.
        shortest_span = 2 * getattr(plan.model, "interval", 1) * self._evolution.steps_per_generation if is_loose else 1
        self._referee = StopCheck(plan.stop, self._evolution, plan.model.settles_every, shortest_span)
        self._is_large = memory.is_large(plan.space, self._colony.tile.tiling)
        self._gathers = False
        self._progress = Progress()
        self._finalists: Table = {}
        self._start = clock()
        self._is_out_of_budget = False
        self._chronicle = Chronicle(plan, stepper)
        self._settings = plan.describe()
        self._called_back_at = 0  # the count of steps at that time

    def resume(self, run: StoredRun | None) -> None:
        """On all owners together. Only rank 0 has a stored run, if there is one."""
        resumption = self._owners.broadcast(resumption_of(run))
        self._stepper.resume(resumption.state["stepper"] if resumption else {})
        if not resumption:
            return
        state, facts, keeps_pending = resumption
        self._progress = Progress.from_state(state["progress"])
        self._finalists = dict(state["finalists"])
        restore(self._stepper, state, self._progress, run.checkpoint if run else None, keeps_pending=keeps_pending)
        self._start = clock() - facts["seconds"]
        # A function that ended the run is asked again, or a finished run would go on.
        self._called_back_at = self._evolution.step - facts["message"].startswith(_BY_USER)
        self._checkpoints.saved_evaluations = facts["nfev"]
        if run:
            self._chronicle.resume(run)

    def run(self, *, wants_population: bool) -> tuple[Status, Result]:
        self._gathers = wants_population and not self._is_large
        self._checkpoints.begin(self._evolution.step, self._seconds)
        self._chronicle.timesheet.begin()
        try:
            while (verdict := self._meet()).status == "running":
                if verdict.has_folder and not self._evolution.camera:
                    self._evolution.camera = SnapshotTaker(self._colony.share)
                if verdict.save:
                    self._save("running", *self._report(""))
                self._interrupts.is_stepping = True
                self._take_steps(verdict)
            if self._plan.is_asynchronous:
                self._stepper.drain()
                self._share_news()
            if verdict.status == "finished":
                self._review.finish()
            self._stepper.note_pending()
            if self._plan.noisy and self._plan.finalists and verdict.status == "finished":
                self._judge_finalists()
                self._review.finish()
        except Refusal:
            self._interrupts.is_stepping = False
            self._colony.flush()
            raise
        except BaseException as error:
            self._interrupts.is_stepping = False
            if not self._stepper.all_have_dropped:  # They are at different steps, and the record has what was costly.
                raise
            return self._salvage(error)
        return self._end(verdict.status, verdict.message)

    def _judge_finalists(self) -> None:
        progress = self._report("")[1]
        pending = self._stepper.pending.table()
        if self._owners.broadcast(progress.has_answer and self._finalists.get("after") != progress.evaluations):
            try:
                with self._interrupts:
                    self._finalists = judge_finalists(self._plan, self._colony, self._stepper.dispatcher, progress)
            finally:  # An error would have added the finalists to it.
                self._stepper.pending.clear()
                self._stepper.pending.add(pending.columns.pop("slots"), pending)

    @property
    def _seconds(self) -> float:
        return clock() - self._start

    @property
    def _sees_all(self) -> bool:
        """A single owner has all the news already, and need not meet to see that a rule is met."""
        return self._owners.size == 1 and not self._has_front

    def _take_steps(self, verdict: Verdict) -> None:
        if verdict.budget is not None:
            self._is_out_of_budget = not self._stepper.step_within(verdict.budget)
            return
        step = self._stepper.step_together if verdict.together else self._stepper.step
        watches = self._sees_all and self._referee.watches_best
        for _ in range(verdict.steps):
            step()
            if watches and self._referee.settled(self._evolution.best):
                return

    def _meet(self) -> Verdict:
        interrupted, is_replaying = self._share_news()
        self._review.update()
        called_off = self._call_back() if self._calls_back else ""
        verdict = self._owners.broadcast(
            self._decide(interrupted, is_replaying, called_off) if self._owners.is_root else None
        )
        self._interrupts.is_stepping = False
        return verdict

    def _share_news(self) -> tuple[bool, bool]:
        """Brings the progress up to date. Returns whether any owner has been interrupted, or is replaying."""
        news = self._evolution.take_news()
        news.unwritten = self._recorder.take_unwritten()
        mine = news, self._interrupts.pending, self._stepper.is_replaying
        news, *flags = self._owners.reduce(mine, lambda a, b: (a[0].merge(b[0]), a[1] or b[1], a[2] or b[2]))
        if self._owners.is_root:
            self._progress = self._progress.including(news)
            self._chronicle.album.add(news.snapshots)
            if news.unwritten:
                self._recorder.adopt(news.unwritten)
        return flags[0], flags[1]

    def _call_back(self) -> str:
        """Returns why the user's functions end the run, if they do."""
        if self._evolution.step <= self._called_back_at or not self._referee.is_settling or self._colony.is_founding:
            return ""
        self._called_back_at = self._evolution.step
        result, _ = self._report("")
        if not self._is_large:
            result._load = report.from_memory(self._colony)
        answers = {name: hook(result) for name, hook in self._hooks.items() if self._owners.is_root}
        # Only True counts: a callback may end in a call that happens to return a number.
        return next((_BY_USER + name for name, answer in answers.items() if answer is True or answer is np.True_), "")

    def _decide(self, interrupted: bool, is_replaying: bool, called_off: str) -> Verdict:
        referee, progress, checkpoints, evolution = self._referee, self._progress, self._checkpoints, self._evolution
        seconds, deadline = self._seconds, self._interrupts.deadline
        self._run_folder.keep_if_due()
        self._recorder.folder = self._run_folder.path
        generation = evolution.generation if evolution.is_between_generations else None
        is_save_due = checkpoints.is_due(evolution.step, generation, seconds) and not self._review.is_in_doubt
        allowance = referee.allowance(progress.evaluations)
        if self._watcher:
            share = referee.progress(progress.evaluations, seconds)
            self._watcher(
                ProgressLine(evolution.generation, progress.evaluations, str(progress), share, self._run_folder.shown)
            )

        has_only_failures = not (self._colony.is_founding or progress.has_answer)
        if has_only_failures and progress.failures >= _MOST_CHEAP_FAILURES and not self._policy.is_patient:
            return Verdict("failed")
        if reason := referee.reason(progress.best, seconds) or called_off:
            return Verdict("finished", reason)
        if allowance <= 0 or self._is_out_of_budget:
            return Verdict("finished", "used the budget of evaluations")
        if interrupted or deadline.seconds_left < checkpoints.saving_seconds:
            return Verdict("stopped", deadline.reason)
        every_settling = self._calls_back or (referee.watches_best and not self._sees_all)
        periods = checkpoints.period_in_generations, THINS_FRONT_EVERY * self._has_front
        span = referee.span(seconds, deadline.seconds_left, *periods, every_settling=every_settling)
        # Until a step has succeeded with calls of its own, its time says nothing about the next one's.
        is_unproven = is_replaying or self._review.is_open or not (progress.has_answer and self._policy.controls)
        affordable = allowance / self._colony.most_evaluations
        return Verdict(
            has_folder=self._run_folder.takes_checkpoints,
            save=is_save_due,
            steps=int(min(1 if is_unproven else span, affordable)),
            budget=int(allowance) if affordable < 1 else None,
            together=self._owners.size > 1 and (is_unproven or (span == 1 and referee.are_steps_slow)),
        )

    def _report(self, reason: str) -> tuple[Result, Progress]:
        """On all owners together, after a meeting. Only rank 0's are whole."""
        space, ranking = self._plan.space, self._plan.ranking
        progress = self._progress.including(self._owners.reduce(self._evolution.postscript(), Update.merge))
        result = report.report(space, ranking, self._settings, progress, self._evolution.generation, self._seconds)
        finalists = self._finalists if self._finalists.get("after") == progress.evaluations else {}
        if finalists:
            report.apply_finalists(space, ranking, result, finalists)
        result.message = report.message_for(reason, result, finalists)
        result.output = self._run_folder.shown
        return result, progress

    def _save(self, status: Status, result: Result, reported: Progress) -> None:
        """On all owners together."""
        times = self._chronicle.timesheet.table()
        began = clock(), waiting.waited()
        self._recorder.flush()
        with collected(self._stepper) as owned:
            if self._owners.is_root and reported.has_answer:
                state = {**owned, "finalists": self._finalists, "progress": self._progress.state()}
                state |= {"reported": reported.state()} if state["pending"].size else {}
                share = self._referee.progress(reported.evaluations, result.seconds) or 0.0
                groups = {"state": state, **self._chronicle.groups(times, reported.evaluations)}
                self._checkpoints.save(status, share, result, groups)
        self._owners.broadcast(())  # None may end the job before the file is in place.
        self._chronicle.timesheet.excuse(*began)

    def _end(self, status: Status, reason: str, *, may_save: bool = True) -> tuple[Status, Result]:
        if status != "finished" and self._policy.is_costly:
            self._run_folder.keep()
            self._recorder.folder = self._run_folder.path
        saves = self._owners.broadcast(may_save and self._run_folder.takes_checkpoints and not self._review.is_in_doubt)
        result, progress = self._report(reason)
        share, path = self._colony.share, self._run_folder.path
        self._colony.flush()
        share.offspring = share.offspring.blank(0)  # This makes room for the gathered copy.
        if self._colony.is_founding or self._gathers or not saves:
            result._load = report.from_memory(self._colony)
        elif path:
            result._load = report.from_folder(self._plan.space, path, self._evolution.step)
        if path and result.output:
            result._load_table = functools.partial(record_tables.table_of, path)
        try:
            if saves:
                self._save(status, result, progress)
        except RunError as error:
            error.result = result
            raise
        if status == "stopped" or progress.has_answer:
            return status, result
        if not self._policy.controls:
            self._run_folder.note_fruitless()
        if progress.failures and not (status == "failed" and reason):
            result.message = self._policy.explain_only_failures(result.failures, bool(self._plan.constraints))
            return "failed", result
        return status, result

    def _salvage(self, error: BaseException) -> tuple[Status, Result]:
        """When all owners are in the same step: save what is done, and hand it over with the error."""
        self._share_news()
        if isinstance(error, Halted):
            self._colony.drop_step()
        if isinstance(error, KeyboardInterrupt):
            self._review.update()  # The checks may be what has ended the step.
        try:
            self._stepper.note_pending()
        except Exception:  # Breeding is what fails, so the step's values cannot be matched with their points.
            self._stepper.pending.clear()
            self._evolution.ask()
        if isinstance(error, KeyboardInterrupt):
            if why := self._owners.agree(self._policy.why_fruitless, max):
                return self._end("failed", why)
            outcome = self._end("stopped", self._owners.broadcast(self._interrupts.deadline.reason))
            if isinstance(error, Halted) or self._interrupts.alone:
                return outcome
            time.sleep(0 if self._owners.is_root else 10)  # Rank 0 has the result to tell.
            raise Stopped(outcome[1]) from None  # Others may still be evaluating, so the job must be ended.
        message = f"{type(error).__name__}: {error}"
        has_news = self._report(message)[0].nfev > self._checkpoints.saved_evaluations
        is_unchecked = self._review.is_open and self._stepper.dispatcher.checks.has_begun
        may_save = has_news and exit_status(error) != 2 and not is_unchecked
        try:
            _, result = self._end("stopped" if exit_status(error) == 75 else "failed", message, may_save=may_save)
        except RunError as unsaved:
            result = unsaved.result
            if str(unsaved) != str(error):
                error.add_note(str(unsaved))
        error.result = result  # type: ignore[attr-defined]
        raise error
