"""A rank that owns a part of the population: it sets up the loop, runs it, and ends the run in good order."""

import functools
import time

from mpiga.core.errors import Halted, RunError, Stopped, exit_status
from mpiga.evaluation.checks import Checks
from mpiga.evaluation.dispatch import Dispatcher
from mpiga.evaluation.policy import Evidence
from mpiga.models import Islands, LocalPopulation
from mpiga.models.asynchronous import AsynchronousPopulation
from mpiga.run import memory, record_tables, report
from mpiga.run.asynchronous import AsynchronousWorkers
from mpiga.run.checking import ResumeChecks
from mpiga.run.checkpoints import Checkpoints, Status
from mpiga.run.finalists import judge_finalists
from mpiga.run.interrupts import Interrupts
from mpiga.run.local_progress import LocalProgress
from mpiga.run.loop import loop
from mpiga.run.options import Options
from mpiga.run.plan import Plan
from mpiga.run.reporter import Reporter
from mpiga.run.result import Result
from mpiga.run.resuming import resumption_of, share_known_calls
from mpiga.run.reuse.reused import Reused
from mpiga.run.saving import Saver
from mpiga.run.stop_check import BUDGET_SPENT, StopCheck
from mpiga.run.stop_rules import StopRules
from mpiga.run.synchronous import BudgetSpent, SynchronousWorkers
from mpiga.run.trust import Refusal

type Outcome = tuple[Status, Result] | Refusal | None


class Owner:
    """All owners call each method together."""

    def __init__(
        self,
        plan: Plan,
        search: LocalPopulation,
        dispatcher: Dispatcher,
        checkpoints: Checkpoints,
        interrupts: Interrupts,
        options: Options,
        reused: Reused | None,
    ) -> None:
        """Only rank 0 has what is `reused`."""
        self._reused = reused
        self._checks_reused = search.owners.broadcast(checkpoints.run_folder.reused.is_unchecked)
        self._plan = plan
        self._search = search
        self._owners = search.owners
        self._dispatcher = dispatcher
        self._policy = dispatcher.pool.policy
        self._run_folder = checkpoints.run_folder
        self._interrupts = interrupts
        self._options = options
        progress = self._progress = LocalProgress(search, plan.track)
        workers = self._workers = self._new_workers()
        rules = StopRules(plan.stop, search, plan.model.checks_every, _shortest_span(plan, search))
        recorder = dispatcher.evaluator.calls.notes.recorder
        reporter = self._reporter = Reporter(plan, search, progress, recorder, self._run_folder)
        saver = self._saver = Saver(search, progress, workers, rules, reporter, checkpoints, interrupts)
        checks = self._checks = self._new_checks()
        hooks = options.callback, options.watcher
        self._stop = StopCheck(plan, search, progress, workers, rules, reporter, saver, checks, interrupts, *hooks)

    def run(self) -> Outcome:
        options = self._options
        try:
            if options.accept_change or options.keep_values or options.only_checks or self._checks_reused:
                self._checks.finish(even_without_work=True)
        except Refusal as refusal:
            return refusal.with_traceback(None)  # The traceback would keep the whole search alive.
        if options.only_checks:
            return None
        self._resume()
        try:
            try:
                for _ in loop(self._search, self._workers, self._progress, self._stop, self._saver):
                    pass
                status, reason = self._stop.decision[:2]
            except BudgetSpent:
                status, reason = "finished", BUDGET_SPENT
            self._after_loop(status)
        except Refusal as refusal:
            self._interrupts.is_stepping = False
            self._search.flush()
            return refusal.with_traceback(None)
        except BaseException as error:
            self._interrupts.is_stepping = False
            if not self._workers.together.all_have_dropped:  # They are at different steps. The record has the work.
                raise
            return self._end_after(error)
        return self._end(status, reason)

    def _new_workers(self) -> SynchronousWorkers:
        search = self._search
        if isinstance(search, AsynchronousPopulation):
            return AsynchronousWorkers(search, self._progress, self._dispatcher, self._interrupts, self._plan.stop)
        return SynchronousWorkers(search, self._progress, self._dispatcher, self._interrupts)

    def _new_checks(self) -> ResumeChecks:
        owners = self._owners
        checks = owners.broadcast(self._run_folder.checks)
        own = checks[owners.rank :: owners.size]
        self._dispatcher.checks = Checks(own, is_noisy=self._plan.noisy, are_all=owners.size == 1)
        # A changed objective may fail at the stored points.
        if not (self._options.accept_change or self._checks_reused):
            self._policy.learn(Evidence(tuple(check.key for check in reversed(checks))))
        return ResumeChecks(self._workers, self._progress, owners, self._run_folder.judge, has_checks=bool(checks))

    def _resume(self) -> None:
        """Only rank 0 has a stored run, if there is one."""
        run_folder = self._run_folder
        run = run_folder.run
        self._dispatcher.known = share_known_calls(run, run_folder.lacking_rows(), self._plan.returns, self._search)
        resumption = self._owners.broadcast(
            resumption_of(run, run_folder.lacking_rows(), self._search.tile.tiling.size)
        )
        if reused := self._owners.broadcast(self._reused if run_folder.accept_reused() else None):
            self._dispatcher.known.reusable = reused.calls
            self._search.reused = reused.others
            self._reporter.progress = reused.progress
            self._progress.resume(reused.progress)
        if resumption:
            self._saver.restore(
                resumption, run, checks_names=not (resumption.has_changed or self._options.accept_change)
            )
            self._stop.resume(resumption.facts["message"])
        self._workers.resume(resumption.state if resumption else {})
        run_folder.forget_stored_run()
        self._saver.begin()

    def _after_loop(self, status: Status) -> None:
        self._reporter.gather()
        self._interrupts.is_stepping = False
        if status == "finished":
            self._checks.finish()
        self._workers.count_pending()
        if self._plan.noisy and self._plan.finalists and status == "finished":
            self._judge_finalists()
            self._checks.finish()

    def _judge_finalists(self) -> None:
        reporter = self._reporter
        progress = reporter.report()[1]
        pending = self._dispatcher.pending
        entries = pending.entries.copy()
        if self._owners.broadcast(progress.has_answer and reporter.finalists.get("after") != progress.evaluations):
            try:
                self._interrupts.is_allowed = True
                reporter.finalists = judge_finalists(self._plan, self._search, self._dispatcher, progress)
            finally:
                self._interrupts.is_allowed = False
                pending.entries[:] = entries  # The finalists are no part of the unfinished step.

    def _end(self, status: Status, reason: str, *, may_save: bool = True) -> tuple[Status, Result]:
        run_folder = self._run_folder
        if status != "finished" and self._policy.is_costly:
            run_folder.keep()
            self._saver.recorder.folder = run_folder.path
        is_savable = may_save and self._search.workspace.is_consistent and not self._checks.is_in_doubt
        saves = self._owners.broadcast(is_savable and run_folder.takes_checkpoints)
        result, progress = self._reporter.report(reason)
        self._attach_loaders(result, is_saved=saves)
        try:
            if saves:
                self._saver.save(status, result, progress)
        except RunError as error:
            error.result = result
            raise
        if status == "stopped" or progress.has_answer:
            return status, result
        if not self._policy.controls:
            run_folder.note_fruitless()
        if progress.failures and not (status == "failed" and reason):
            result.message = self._policy.explain_only_failures(result.failures, bool(self._plan.constraints))
            return "failed", result
        return status, result

    def _attach_loaders(self, result: Result, *, is_saved: bool) -> None:
        """They fetch the population and the record when the user asks for those."""
        search = self._search
        path = self._run_folder.path
        search.flush()
        search.workspace.offspring = search.workspace.offspring.blank(0)  # This makes room for the gathered copy.
        gathers = self._options.wants_population and not memory.is_large(self._plan.space, search.tile.tiling)
        if search.is_founding or gathers or not is_saved:
            result._load = report.from_memory(search)
        elif path:
            result._load = report.from_folder(self._plan.space, path, search.step)
        if path and result.output:
            result._load_table = functools.partial(record_tables.table_of, path)

    def _end_after(self, error: BaseException) -> tuple[Status, Result]:
        """When all owners are in the same step: saves what is done, and hands it over with the error."""
        self._reporter.gather()
        if isinstance(error, Halted):
            self._search.drop_step()
        if isinstance(error, KeyboardInterrupt):
            self._checks.update()  # The checks may be what has ended the step.
        try:
            self._workers.count_pending()
        except Exception:  # Breeding is what fails, so the step's values cannot be matched with their points.
            self._dispatcher.pending.entries.clear()
            self._progress.begin_step()
        if isinstance(error, KeyboardInterrupt):
            return self._end_after_interrupt(error)
        message = f"{type(error).__name__}: {error}"
        has_evaluated = self._reporter.report()[0].nfev > self._saver.checkpoints.saved_evaluations
        is_unchecked = self._checks.is_open and self._dispatcher.checks.has_begun
        may_save = has_evaluated and exit_status(error) != 2 and not is_unchecked
        try:
            _, result = self._end("stopped" if exit_status(error) == 75 else "failed", message, may_save=may_save)
        except RunError as unsaved:
            result = unsaved.result
            if str(unsaved) != str(error):
                error.add_note(str(unsaved))
        error.result = result  # type: ignore[attr-defined]
        raise error

    def _end_after_interrupt(self, error: KeyboardInterrupt) -> tuple[Status, Result]:
        if why := self._owners.agree(self._policy.why_fruitless, max):
            return self._end("failed", why)
        outcome = self._end("stopped", self._owners.broadcast(self._interrupts.deadline.reason))
        if isinstance(error, Halted) or self._interrupts.alone:
            return outcome
        time.sleep(0 if self._owners.is_root else 10)  # Rank 0 has the result to tell.
        raise Stopped(outcome[1]) from None  # Others may still be evaluating, so the job must be ended.


def _shortest_span(plan: Plan, search: LocalPopulation) -> int:
    """A stop check makes asynchronous islands wait for each other, so they get few."""
    if isinstance(plan.model, Islands) and plan.model.asynchronous:
        return 2 * plan.model.interval * search.workspace.steps_per_generation
    return 1
