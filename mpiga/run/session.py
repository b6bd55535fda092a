"""Getting all ranks from a task to its result: check, open the folder, resume, and share out the roles."""

import contextlib
import dataclasses
import functools
import logging
import operator
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mpiga.core.errors import InputError, RunError, Stopped, exit_status, notices
from mpiga.evaluation.callers import Caller, Context, GroupCaller
from mpiga.evaluation.checks import Checks
from mpiga.evaluation.command import Command
from mpiga.evaluation.dispatch import Dispatcher
from mpiga.evaluation.policy import Evidence, FailurePolicy
from mpiga.evaluation.pool import WorkerPool
from mpiga.evaluation.worker import serve
from mpiga.parallel import slurm
from mpiga.parallel.comm import Comm
from mpiga.parallel.joining import open_world
from mpiga.parallel.placement import limited_threads, place, watching_neighbor
from mpiga.parallel.world import World
from mpiga.run import advice, identity, memory, record_tables
from mpiga.run.checking import Review
from mpiga.run.checkpoints import Checkpoints, Status
from mpiga.run.driver import Callback, Driver, ProgressLine
from mpiga.run.evaluators import Recording, evaluating, make_caller
from mpiga.run.evolution import Evolution
from mpiga.run.interrupts import Interrupts
from mpiga.run.pipeline import Pipeline
from mpiga.run.plan import Task
from mpiga.run.result import Result
from mpiga.run.resuming import share_known_calls
from mpiga.run.run_folder import RunFolder
from mpiga.run.seeding import first_genomes
from mpiga.run.stepper import Stepper
from mpiga.run.trust import Answer, Refusal
from mpiga.storage.folder import keep_error

type Outcome = tuple[Status, Result] | Refusal | None


@dataclasses.dataclass(frozen=True)
class Options:
    """How a task is carried out. None of this changes the search."""

    output: Path | bool | None = None  # True: a numbered folder; None: one only if the run proves costly
    resume: bool = False
    accept_change: bool = False
    keep_values: bool = False
    callback: Callback | None = None
    watcher: Callable[[ProgressLine], None] | None = None
    comm: Any = None
    is_alone: bool = False  # This rank makes the run by itself, whatever others there are.
    wants_population: bool = True  # on rank 0 at the end, unless it is large


def solve(load: Callable[[], Task], options: Options) -> Result:
    """Every rank calls this, and loads the task for itself."""
    outcome = _carry_out(load, options, only_checks=False)
    assert outcome
    status, result = outcome
    if status == "stopped":
        raise Stopped(result)
    if status == "failed":
        raise RunError(result.message, result)
    return result


def check_stored_values(task: Task, options: Options) -> None:
    """Refuses what a resume would, even if the run has no work left. It does none of the work."""
    _carry_out(lambda: task, options, only_checks=True)


def _carry_out(load: Callable[[], Task], options: Options, *, only_checks: bool) -> tuple[Status, Result] | None:
    with (
        contextlib.nullcontext(World()) if options.is_alone else open_world(options.comm) as world,
        _quiet_unless(world.is_root),
    ):
        session = world.together(lambda: _Session(load(), options, world, only_checks=only_checks))
        with contextlib.closing(session.run_folder):
            outcome = session.run()
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome


@contextlib.contextmanager
def _quiet_unless(speaking: bool) -> Iterator[None]:
    def allow(_: logging.LogRecord) -> bool:
        return speaking

    notices.addFilter(allow)
    try:
        yield
    finally:
        notices.removeFilter(allow)


def _check_options(options: Options) -> None:
    if options.resume and not isinstance(options.output, Path):
        raise InputError("to resume, name the run folder (-o FOLDER, or output=)")
    if options.accept_change and options.keep_values:
        raise InputError("--accept-change discards the old values and --keep-values keeps them; give only one")
    if not (options.callback is None or callable(options.callback)):
        raise InputError(f"callback should be a function (got {options.callback!r})")


class _Session:
    def __init__(self, task: Task, options: Options, world: World, *, only_checks: bool) -> None:
        _check_options(options)
        plan = task.plan
        self._group_size = plan.ranks_per_evaluation
        if not callable(task.function):  # A command's own launcher can do without ranks that are set aside for it.
            self._group_size = min(self._group_size, world.size)
        if self._group_size > world.size:
            raise InputError(f"ranks_per_evaluation is {self._group_size}, so start at least as many ranks (-n)")
        make_caller(task, Context())
        self.run_folder = RunFolder()  # Only rank 0 opens it.
        self._task = task
        self._options = options
        self._answer = Answer(options.accept_change, options.keep_values)
        self._only_checks = only_checks
        self._world = world
        self._interrupts = Interrupts(world)
        self._tiling = plan.tiling(world.size // self._group_size)
        size = memory.population_bytes(plan.space, self._tiling.size)
        self._checkpoints = Checkpoints(plan.checkpoint, self.run_folder, task.function, size)
        self._x0 = plan.space.blank(0)

    def run(self) -> Outcome:
        world = self._world
        recording = self._prepare()
        placement = place(world)
        outcome = None
        if self._group_size == 1:
            world.vital = self._tiling.owners
        with (
            world.guarded(functools.partial(self._keep_error, recording.folder)),
            watching_neighbor(world, placement),
            self._interrupts.held(),
            limited_threads(placement),
            world.in_groups(self._group_size) as (leaders, group, users_comm),
        ):
            context = Context(world.rank, world.size, placement.local_rank, placement.local_size, users_comm)
            caller = make_caller(self._task, context, group)
            if leaders:
                outcome = self._take_part(leaders, placement.hosts[:: self._group_size], caller, recording)
            if isinstance(caller, GroupCaller):
                caller.close() if leaders else caller.follow()
            shared = world.broadcast(_for_other_ranks(outcome))
        return outcome if world.is_root else shared

    def _keep_error(self, path: Path | None, error: BaseException) -> None:
        self.run_folder.discard()
        if exit_status(error) == 2 and not self._checkpoints.has_saved:
            self.run_folder.withdraw_if_unused()
        if path := path or self.run_folder.path:
            keep_error(path, error)

    def _prepare(self) -> Recording:
        """Everything that can refuse the run without evaluating."""
        world = self._world
        position, follows = divmod(world.rank, self._group_size)
        world.together(self._check_agreement)
        plan = self._task.plan
        world.together(lambda: memory.check_room(plan, self._tiling, world, world.size if follows else position))
        seconds_left = world.broadcast(world.together(slurm.seconds_left if world.is_root else lambda: 0.0))
        self._interrupts.set_deadline(seconds_left, self._checkpoints.saving_seconds)
        recording = world.together(self._open_folder if world.is_root else Recording)
        seed, self._x0, recording = world.broadcast((self._task.plan.seed, self._x0, recording))
        self._task = self._task.with_plan(plan.seeded(seed))
        if world.size > self._group_size and (idle := advice.idle_ranks(plan, world.size)):
            notices.warning("%s", idle)
        memory.keep_freed_blocks()
        return recording

    def _check_agreement(self) -> None:
        """A script can easily give each rank other random bounds."""
        mine = self._task.plan.describe()
        if found := identity.changes(self._world.broadcast(mine), mine):
            raise InputError(f"all ranks need the same settings, but against rank 0's: {'; '.join(found.values())}")

    def _open_folder(self) -> Recording:
        plan = self._task.plan
        output = self._options.output
        run_folder = self.run_folder
        self._x0 = first_genomes(plan, self._task.x0)
        seed = (
            run_folder.open_named(None if output is True else output, resume=self._options.resume) if output else None
        )
        self._task = self._task.with_plan(plan.seeded(seed))
        if output is False:
            return Recording()
        run_folder.begin(self._task, self._x0, self._answer, self._tiling.size)
        if not output:
            run_folder.allow_unnamed()
            if isinstance(self._task.function, Command) or memory.is_large(plan.space, self._tiling):
                run_folder.keep()
            elif self._world.size > 1:  # The other ranks could not ask for it in the middle of a step.
                run_folder.open_unnamed()
        return run_folder.recording()

    def _take_part(self, ranks: Comm, hosts: list[int], caller: Caller, recording: Recording) -> Outcome:
        """As an owner, or as a worker for one."""
        count = self._tiling.owners
        is_worker = ranks.rank >= count
        deadline = self._interrupts.deadline
        samplers = ranks.size if is_worker else count
        with evaluating(self._task, caller, recording, deadline, self._world.rank, samplers) as (evaluator, cache):
            if is_worker:
                serve(evaluator, ranks, ranks.rank % count, self._world.whereabouts)
                return None
            recorder = evaluator.calls.notes.recorder
            if self.run_folder.is_provisional:
                recorder.open_folder = self.run_folder.open_unnamed
            workers = range(ranks.rank + count, ranks.size, count)
            is_patient = self._task.plan.on_failure == "rank_last"
            policy = FailurePolicy([ranks.rank, *workers], hosts, recorder, is_patient=is_patient)
            pool = WorkerPool(evaluator, ranks, workers, policy, deadline)
            owners = ranks.first(count)
            try:
                outcome: Outcome = self._drive(owners, Dispatcher(evaluator, pool, cache))
            except Refusal as refusal:
                outcome = refusal.with_traceback(None)  # The traceback would keep the whole search alive.
            pool.dismiss()
            if not owners.is_root:
                recorder.close()
            recorder.adopt(owners.reduce(recorder.take_unwritten(), operator.add) if count > 1 else [])
        if owners.is_root:
            self._wrap_up(outcome, is_costly=policy.is_costly)
        return outcome

    def _drive(self, owners: Comm, dispatcher: Dispatcher) -> Outcome:
        task = self._task
        plan = task.plan
        run_folder = self.run_folder
        colony = plan.settle(self._x0, self._tiling, owners, task.batch, task.function)
        evolution = Evolution(colony, plan.track)
        if plan.is_asynchronous:
            stepper: Stepper = Pipeline(evolution, dispatcher, self._interrupts, plan.stop)
        else:
            stepper = Stepper(evolution, dispatcher, self._interrupts)
        checks = owners.broadcast(run_folder.checks)
        dispatcher.checks = Checks(checks[owners.rank :: owners.size], is_noisy=plan.noisy, are_all=owners.size == 1)
        if not self._answer.accept_change:  # A changed objective may fail at the stored points.
            dispatcher.pool.policy.learn(Evidence(tuple(check.key for check in reversed(checks))))
        review = Review(stepper, run_folder.trust, has_checks=bool(checks))
        if self._answer or self._only_checks:
            review.finish(even_without_work=True)
        if self._only_checks:
            return None
        dispatcher.known = share_known_calls(run_folder.run, run_folder.lacking_rows(), plan.returns, colony)
        options = self._options
        driver = Driver(plan, stepper, review, self._checkpoints, options.callback, options.watcher)
        driver.resume(run_folder.run)
        run_folder.forget_stored_run()
        return driver.run(wants_population=options.wants_population)

    def _wrap_up(self, outcome: Outcome, *, is_costly: bool) -> None:
        """On rank 0, once every rank's rows are in the record."""
        run_folder = self.run_folder
        status, result = outcome if isinstance(outcome, tuple) else (None, None)
        if status in (None, "finished"):
            run_folder.pack(has_finished=status == "finished")
        if result and run_folder.path and run_folder.is_provisional and is_costly:
            result._load_table = record_tables.held_in_memory(run_folder.path)


def _for_other_ranks(outcome: Outcome) -> Outcome:
    if not isinstance(outcome, tuple):
        return outcome
    status, result = outcome
    return status, dataclasses.replace(result, is_root=False, _load=None, _load_table=None)
