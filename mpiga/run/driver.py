"""The one loop, which every owner of a tile runs: meet, then save, take steps or end."""

import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mpiga.arrays import Table
from mpiga.errors import Halted, RunError, Stopped, exit_status
from mpiga.jit import clock
from mpiga.models import Islands
from mpiga.parallel import waiting
from mpiga.result import Result
from mpiga.run import memory, report
from mpiga.run.checkpoints import Checkpoints, Status
from mpiga.run.chronicle import Chronicle
from mpiga.run.evolution import THINS_FRONT_EVERY
from mpiga.run.finalists import judge_finalists
from mpiga.run.plan import Plan
from mpiga.run.record import News, Record
from mpiga.run.referee import Referee
from mpiga.run.snapshots import Camera
from mpiga.run.state import collected, restore
from mpiga.run.stepper import Stepper

if TYPE_CHECKING:
    from mpiga.storage.format import Stored

Callback = Callable[[Result], Any]

_BY_USER = "stopped by "
_FRUITLESS = 256  # evaluations, after which a run that has had only failures ends


class Glimpse(NamedTuple):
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
    save: bool = False
    steps: int = 0  # to take before the next meeting
    folder: Path | None = None
    budget: int | None = None  # if the one step may cost more than is left
    log_room: int = 0  # for each owner
    together: bool = False  # the one step may take too long to wait for, if the run must stop


class Driver:
    """Only rank 0 keeps the record, reads the stop rule, calls back and writes."""

    def __init__(
        self,
        plan: Plan,
        stepper: Stepper,
        checkpoints: Checkpoints,
        callback: Callback | None,
        watcher: Callable[[Glimpse], None] | None,
        *,
        wants_population: bool,
    ) -> None:
        self._plan, self._stepper, self._checkpoints, self._watcher = plan, stepper, checkpoints, watcher
        self._evolution, self._colony = stepper.evolution, stepper.evolution.colony
        self._owners, self._has_front = self._colony.owners, self._evolution.ranking.objectives > 1
        hooks = {"the callback": callback, "the stop rule": plan.stop.rule and plan.stop.rule.call}
        self._hooks = {name: hook for name, hook in hooks.items() if hook}
        self._calls_back = self._owners.broadcast(bool(self._hooks))
        is_loose = isinstance(plan.model, Islands) and plan.model.asynchronous  # a meeting would make them wait
        shortest_span = 2 * getattr(plan.model, "interval", 1) * self._evolution.steps_per_generation if is_loose else 1
        self._finalists: Table = {}
        self._folder = self._owners.broadcast(checkpoints.folder.path if checkpoints.folder else ())
        self._referee = Referee(plan.stop, self._evolution, plan.model.settles_every, shortest_span)
        self._is_large = memory.is_large(plan.space, self._colony.tile.tiling)
        self._gathers, self._interrupts = wants_population and not self._is_large, stepper.interrupts
        self._record, self._start, self._is_out_of_budget = Record(), clock(), False
        self._chronicle, self._settings = Chronicle(plan, stepper), plan.describe()
        self._called_back_at = 0  # the count of steps at that time

    def resume(self, stored: Stored | None) -> None:
        """On all owners together. Only rank 0 has a stored run, if there is one."""
        if not (earlier := self._owners.broadcast((stored.tree["state"], stored.facts) if stored else ())):
            return
        state, facts = earlier
        self._record, self._finalists = Record.from_state(state["record"]), dict(state["finalists"])
        restore(self._stepper, state, self._record, stored, keeps_pending=self._checkpoints.keeps_pending)
        self._start = clock() - facts["seconds"]
        # A function that ended the run is asked again, or a finished run would go on.
        self._called_back_at = self._evolution.step - facts["message"].startswith(_BY_USER)
        if stored:
            self._chronicle.resume(stored.tree, facts["nfev"])

    def run(self) -> tuple[Status, Result]:
        self._checkpoints.begin(self._evolution.step, self._seconds)
        self._chronicle.timesheet.begin()
        self._evolution.camera = Camera(self._colony.share) if self._folder else None
        try:
            while (verdict := self._meet()).status == "running":
                if verdict.folder and not self._folder:
                    self._folder, self._evolution.camera = verdict.folder, Camera(self._colony.share)
                if verdict.save:
                    self._save("running", *self._report(""))
                self._interrupts.is_stepping = True
                self._take_steps(verdict)
            if self._plan.is_asynchronous:
                self._stepper.drain()
                self._share_news()
            self._stepper.note_journal()
            if self._plan.noisy and self._plan.finalists and verdict.status == "finished":
                self._judge_finalists()
        except BaseException as error:
            self._interrupts.is_stepping = False
            if not self._stepper.all_have_dropped:  # they are at different steps; the journal has what was costly
                raise
            return self._salvage(error)
        return self._end(verdict)

    def _judge_finalists(self) -> None:
        record, pending = self._report("")[1], self._stepper.journal.table()
        if self._owners.broadcast(record.has_answer and self._finalists.get("after") != record.evaluations):
            try:
                with self._interrupts:
                    self._finalists = judge_finalists(self._plan, self._colony, self._stepper.dispatcher, record)
            finally:  # an error would have added the finalists to it
                self._stepper.journal.clear()
                self._stepper.journal.add(pending.columns.pop("slots"), pending)

    @property
    def _seconds(self) -> float:
        return clock() - self._start

    @property
    def _sees_all(self) -> bool:
        """A single owner has all the news already, and need not meet to see that a rule is met."""
        return self._owners.size == 1 and not self._has_front

    def _take_steps(self, verdict: Verdict) -> None:
        self._evolution.log_room = verdict.log_room
        if verdict.budget is not None:
            self._is_out_of_budget = not self._stepper.step_within(verdict.budget)
            return
        evolution, referee = self._evolution, self._referee
        step = self._stepper.step_together if verdict.together else self._stepper.step
        watches = self._sees_all and referee.watches_best
        for _ in range(verdict.steps):
            step()
            if watches and referee.settled(evolution.best):
                return

    def _meet(self) -> Verdict:
        (interrupted, in_doubt), called_off = self._share_news(), self._call_back() if self._calls_back else ""
        verdict = self._decide(interrupted, in_doubt, called_off) if self._owners.is_root else None
        verdict, self._interrupts.is_stepping = self._owners.broadcast(verdict), False
        return verdict

    def _share_news(self) -> tuple[bool, bool]:
        """Bring the record up to date. Returns whether any owner has been interrupted, or doubts its failures."""
        mine = self._evolution.take_news(), self._interrupts.pending, self._stepper.dispatcher.watch.is_in_doubt
        news, interrupted, in_doubt = self._owners.reduce(
            mine, lambda a, b: (a[0].merge(b[0]), a[1] or b[1], a[2] or b[2])
        )
        if self._owners.is_root:
            self._record = self._record.including(news)
            self._chronicle.add(news)
        return interrupted, in_doubt

    def _call_back(self) -> str:
        """Returns why the user's functions end the run, if they do."""
        if self._evolution.step <= self._called_back_at or not self._referee.is_settling or self._colony.is_founding:
            return ""
        self._called_back_at, (result, _) = self._evolution.step, self._report("")
        if not self._is_large:
            result._load = report.from_memory(self._colony)
        answers = {name: hook(result) for name, hook in self._hooks.items() if self._owners.is_root}
        # Only True counts: a callback may end in a call that happens to return a number.
        return next((_BY_USER + name for name, answer in answers.items() if answer is True or answer is np.True_), "")

    def _decide(self, interrupted: bool, in_doubt: bool, called_off: str) -> Verdict:
        referee, record, checkpoints, evolution = self._referee, self._record, self._checkpoints, self._evolution
        seconds, curfew = self._seconds, self._interrupts.curfew
        checkpoints.adopt_late_folder()
        due = not in_doubt and checkpoints.is_due(
            evolution.step, evolution.generation if evolution.is_between_generations else None, seconds
        )
        has_folder, allowance = checkpoints.folder is not None, referee.allowance(record.evaluations)
        if self._watcher:
            share = referee.progress(record.evaluations, seconds)
            self._watcher(Glimpse(evolution.generation, record.evaluations, str(record), share, checkpoints.output))

        if not (self._colony.is_founding or record.has_answer or record.evaluations < _FRUITLESS):
            return Verdict("failed")
        if reason := referee.reason(record.best, seconds) or called_off:
            return Verdict("finished", reason, has_folder)
        if allowance <= 0 or self._is_out_of_budget:
            return Verdict("finished", "used the budget of evaluations", has_folder)
        if interrupted or curfew.seconds_left < checkpoints.saving_seconds:
            return Verdict("stopped", curfew.reason, has_folder)
        every_settling = self._calls_back or (referee.watches_best and not self._sees_all)
        periods = checkpoints.period_in_generations, THINS_FRONT_EVERY * self._has_front
        span, affordable = (
            referee.span(seconds, curfew.seconds_left, *periods, every_settling=every_settling),
            allowance / self._colony.most_evaluations,
        )
        return Verdict(
            folder=checkpoints.folder.path if checkpoints.folder else None,
            save=due,
            steps=int(min(span if record.has_answer else 1, affordable)),
            budget=int(allowance) if affordable < 1 else None,
            log_room=self._chronicle.logbook.room(seconds) // self._owners.size * checkpoints.may_save,
            together=span == 1 and referee.are_steps_slow and self._owners.size > 1,
        )

    def _report(self, message: str) -> tuple[Result, Record]:
        """On all owners together, after a meeting. Only rank 0's are whole."""
        news = self._owners.reduce(self._evolution.postscript(), News.merge)
        record, self._chronicle.unsettled = self._record.including(news), news.log
        result = report.report(self._plan, self._settings, record, self._evolution.generation, message, self._seconds)
        result.output = self._checkpoints.output
        if self._finalists and self._finalists["after"] == record.evaluations:
            report.apply_verdict(self._plan, result, self._finalists)
        return result, record

    def _save(self, status: Status, result: Result, reported: Record) -> None:
        """On all owners together."""
        times, began = self._chronicle.timesheet.table(), (clock(), waiting.waited())
        with collected(self._stepper) as owned:
            if self._owners.is_root and reported.has_answer:
                state = {**owned, "finalists": self._finalists, "record": self._record.state()}
                state |= {"reported": reported.state()} if state["pending"].size else {}
                progress = self._referee.progress(reported.evaluations, result.seconds) or 0.0
                extras = functools.partial(self._chronicle.save, times=times, evaluations=reported.evaluations)
                self._checkpoints.save(status, progress, result, state, extras)
        self._owners.broadcast(())  # none may end the job before the file is in place
        self._chronicle.timesheet.excuse(*began)

    def _end(self, verdict: Verdict) -> tuple[Status, Result]:
        (result, record), share, folder = self._report(verdict.message), self._colony.share, self._checkpoints.folder
        self._colony.flush()
        share.offspring = share.offspring.blank(0)  # room for the gathered copy
        if self._colony.is_founding or self._gathers or not verdict.save:
            result._load = report.from_memory(self._colony)
        elif folder:
            result._load = report.from_folder(self._plan.space, folder.path, self._evolution.step)
        if folder:
            result._load_evaluations = functools.partial(report.logged_points, self._plan.space, folder.path)
        try:
            if verdict.save:
                self._save(verdict.status, result, record)
        except RunError as error:
            error.result = result
            raise
        if not record.has_answer and verdict.status != "stopped" and record.failures:
            cause = self._stepper.dispatcher.watch.first_cause
            outcome = "failed" if cause else "or a constraint " * bool(self._plan.constraints) + "returned NaN or None"
            result.message = f"the objective {outcome} for all {result.failures} points that it was given"
            result.message += f". The first: {cause}" * bool(cause)
            self._checkpoints.spend_journal()
            return "failed", result
        return verdict.status, result

    def _salvage(self, error: BaseException) -> tuple[Status, Result]:
        """When all owners are in the same step: save what is done, and hand it over with the error."""
        self._share_news()
        try:
            self._stepper.note_journal()
        except Exception:  # breeding is what fails, so the step's values cannot be matched with their points
            self._stepper.journal.clear()
            self._evolution.ask()
        self._checkpoints.adopt_late_folder()
        has_folder = self._checkpoints.folder is not None
        if isinstance(error, KeyboardInterrupt):
            is_orderly = isinstance(error, Halted)
            if is_orderly:
                self._colony.drop_step()
            outcome = self._end(self._owners.broadcast(Verdict("stopped", self._interrupts.curfew.reason, has_folder)))
            if is_orderly or self._interrupts.alone:
                return outcome
            time.sleep(0 if self._owners.is_root else 10)  # rank 0 has the result to tell
            raise Stopped(outcome[1]) from None  # others may still be evaluating, so the job must be ended
        message, is_fault = f"{type(error).__name__}: {error}", exit_status(error) == 75
        has_news = self._report(message)[0].nfev > self._checkpoints.saved_evaluations
        has_news &= not self._stepper.dispatcher.watch.is_in_doubt and exit_status(error) != 2
        try:
            _, result = self._end(Verdict("stopped" if is_fault else "failed", message, has_folder and has_news))
        except RunError as unsaved:
            result = unsaved.result
            if str(unsaved) != str(error):
                error.add_note(str(unsaved))
        error.result = result  # type: ignore[attr-defined]
        raise error
