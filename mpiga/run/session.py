"""Getting all ranks from a task to its result: check, open the folder, resume, and share out the roles."""

import contextlib
import dataclasses
import functools
import logging
import operator
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.core.errors import InputError, RunError, Stopped, exit_status, notices
from mpiga.evaluation.callers import Caller, Context, GroupCaller
from mpiga.evaluation.command import Command
from mpiga.evaluation.dispatch import Dispatcher
from mpiga.evaluation.policy import FailurePolicy
from mpiga.evaluation.pool import WorkerPool
from mpiga.evaluation.worker import serve
from mpiga.parallel import slurm
from mpiga.parallel.comm import Comm
from mpiga.parallel.joining import open_world
from mpiga.parallel.placement import limited_threads, place, watching_neighbor
from mpiga.parallel.world import World
from mpiga.run import advice, identity, memory, record_tables
from mpiga.run.checkpoints import Checkpoints
from mpiga.run.evaluators import Recording, evaluating, make_caller
from mpiga.run.interrupts import Interrupts
from mpiga.run.options import Options
from mpiga.run.owner import Outcome, Owner
from mpiga.run.plan import Task
from mpiga.run.result import Result
from mpiga.run.reuse.reused import Reused
from mpiga.run.run_folder import RunFolder
from mpiga.run.seeding import first_genomes
from mpiga.run.stored_run import stored_job
from mpiga.run.trust import Answer, Refusal
from mpiga.storage.folder import keep_error


def solve(load: Callable[[], Task], options: Options) -> Result:
    """Every rank calls this, and loads the task for itself."""
    with _opened(load, options) as session, session.role() as work:
        session.outcome = work()
    assert isinstance(session.outcome, tuple)
    status, result = session.outcome
    if status == "stopped":
        raise Stopped(result)
    if status == "failed":
        raise RunError(result.message, result)
    return result


def check_stored_values(task: Task, options: Options) -> None:
    """Refuses what a resume would, even if the run has no work left. It does none of the work."""
    with _opened(lambda: task, dataclasses.replace(options, only_checks=True)) as session, session.role() as work:
        session.outcome = work()


@contextlib.contextmanager
def _opened(load: Callable[[], Task], options: Options) -> Iterator[_Session]:
    with (
        contextlib.nullcontext(World()) if options.is_alone else open_world(options.comm) as world,
        _quiet_unless(world.is_root),
    ):
        task = world.together(load)
        stored = world.broadcast(world.together(lambda: _stored_job(options) if world.is_root else None))
        session = world.together(lambda: _Session(task, stored, options, world))
        with contextlib.closing(session.run_folder):
            yield session
    if isinstance(session.outcome, Refusal):
        raise session.outcome


@contextlib.contextmanager
def _quiet_unless(speaking: bool) -> Iterator[None]:
    def allow(_: logging.LogRecord) -> bool:
        return speaking

    notices.addFilter(allow)
    try:
        yield
    finally:
        notices.removeFilter(allow)


def _stored_job(options: Options) -> dict[str, Any] | None:
    options.check()
    return stored_job(options.output) if options.resume and isinstance(options.output, Path) else None


class _Session:
    def __init__(self, task: Task, stored: dict[str, Any] | None, options: Options, world: World) -> None:
        plan = task.plan
        self._group_size = plan.ranks_per_evaluation
        if not callable(task.function):  # A command's own launcher can do without ranks that are set aside for it.
            self._group_size = min(self._group_size, world.size)
        if self._group_size > world.size:
            raise InputError(f"ranks_per_evaluation is {self._group_size}, so start at least as many ranks (-n)")
        plan = plan.completed(world.size // self._group_size, stored).with_constraints_counted(task.batch, stored)
        task = task.with_plan(plan)
        make_caller(task, Context())
        self.outcome: Outcome = None
        self.run_folder = RunFolder()  # Only rank 0 opens it.
        self._task = task
        self._options = options
        self._answer = Answer(options.accept_change, options.keep_values)
        self._world = world
        self._interrupts = Interrupts(world)
        self._tiling = plan.tiling(world.size // self._group_size)
        size = memory.population_bytes(plan.space, self._tiling.size)
        self._checkpoints = Checkpoints(plan.checkpoint, self.run_folder, task.function, size)
        self._x0 = plan.space.blank(0)
        self._reused: Reused | None = None  # Only rank 0 has it.

    @contextlib.contextmanager
    def role(self) -> Iterator[Callable[[], Outcome]]:
        """Yields this rank's work, whose `outcome` is to be set. On leaving, all ranks get that of rank 0."""
        world = self._world
        recording = self._prepare()
        placement = place(world)
        if self._group_size == 1:
            world.vital = self._tiling.owners
        with (
            world.guarded(functools.partial(self._keep_error, recording.folder)),
            watching_neighbor(world, placement),
            self._interrupts.held(lambda: (self.run_folder.path, self._options.study)),
            limited_threads(placement),
            world.in_groups(self._group_size) as (leaders, group, users_comm),
        ):
            context = Context(world.rank, world.size, placement.local_rank, placement.local_size, users_comm)
            caller = make_caller(self._task, context, group)
            if leaders:
                with self._evaluating(leaders, placement.hosts[:: self._group_size], caller, recording) as work:
                    yield work
                if isinstance(caller, GroupCaller):
                    caller.close()
            else:
                yield caller.follow if isinstance(caller, GroupCaller) else lambda: None
            shared = world.broadcast(_for_other_ranks(self.outcome))
        if not world.is_root:
            self.outcome = shared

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
        if output is False and self._task.reuse is None:
            return Recording()
        run_folder.begin(self._task, self._x0, self._answer, self._tiling.size)
        if rows := run_folder.reused.rows:
            self._reused = Reused(plan, rows, self._tiling.size - len(self._x0), searches=not self._task.evaluates_all)
            self._x0 = np.concatenate([self._reused.founders, self._x0])
        if output is None:
            run_folder.allow_unnamed()
            if isinstance(self._task.function, Command) or memory.is_large(plan.space, self._tiling):
                run_folder.keep()
            elif self._world.size > 1:  # The other ranks could not ask for it in the middle of a step.
                run_folder.open_unnamed()
        return run_folder.recording()

    @contextlib.contextmanager
    def _evaluating(
        self, ranks: Comm, hosts: list[int], caller: Caller, recording: Recording
    ) -> Iterator[Callable[[], Outcome]]:
        """As an owner, or as a worker for one."""
        count = self._tiling.owners
        is_worker = ranks.rank >= count
        deadline = self._interrupts.deadline
        samplers = ranks.size if is_worker else count
        with evaluating(self._task, caller, recording, deadline, self._world.rank, samplers) as (evaluator, cache):
            if is_worker:
                yield functools.partial(serve, evaluator, ranks, ranks.rank % count, self._world.whereabouts)
                return
            recorder = evaluator.calls.notes.recorder
            if self.run_folder.is_provisional:
                recorder.open_folder = self.run_folder.open_unnamed
            workers = range(ranks.rank + count, ranks.size, count)
            is_patient = self._task.plan.on_failure == "rank_last" or self._task.evaluates_all
            policy = FailurePolicy([ranks.rank, *workers], hosts, recorder, is_patient=is_patient)
            pool = WorkerPool(evaluator, ranks, workers, policy, deadline)
            owners = ranks.first(count)
            yield self._owner(owners, Dispatcher(evaluator, pool, cache)).run
            pool.dismiss()
            if not owners.is_root:
                recorder.close()
            recorder.adopt(owners.reduce(recorder.take_unwritten(), operator.add) if count > 1 else [])
        if owners.is_root:
            self._close_record(is_costly=policy.is_costly)

    def _owner(self, owners: Comm, dispatcher: Dispatcher) -> Owner:
        task = self._task
        search = task.plan.local_population(self._x0, self._tiling, owners, task.batch, task.function)
        return Owner(task.plan, search, dispatcher, self._checkpoints, self._interrupts, self._options, self._reused)

    def _close_record(self, *, is_costly: bool) -> None:
        """On rank 0, once every rank's rows are in the record."""
        run_folder = self.run_folder
        status, result = self.outcome if isinstance(self.outcome, tuple) else (None, None)
        if status in (None, "finished"):
            run_folder.pack(has_finished=status == "finished")
        if result and run_folder.path and run_folder.is_provisional and is_costly:
            result._load_table = record_tables.held_in_memory(run_folder.path)


def _for_other_ranks(outcome: Outcome) -> Outcome:
    if not isinstance(outcome, tuple):
        return outcome
    status, result = outcome
    return status, dataclasses.replace(result, is_root=False, _load=None, _load_table=None)
