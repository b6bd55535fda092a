"""What a rank needs in order to evaluate."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mpiga.algorithms.local_search_plan import LocalSearchPlan
from mpiga.core.arrays import Array
from mpiga.core.background import repeating
from mpiga.core.errors import InputError, MachineFault, NoOutcome
from mpiga.core.jit import clock
from mpiga.core.population import Population
from mpiga.evaluation.cache import Cache, Entries
from mpiga.evaluation.callers import Caller, Context, GroupCaller
from mpiga.evaluation.calls import Callee, Calls
from mpiga.evaluation.command import Command, CommandCaller
from mpiga.evaluation.deadline import Deadline
from mpiga.evaluation.evaluator import Evaluator
from mpiga.evaluation.isolation import IsolatedCaller
from mpiga.evaluation.local_search import LocalSearchEvaluator
from mpiga.evaluation.noting import CallNotes
from mpiga.evaluation.objective import Objective, batch_mode
from mpiga.parallel.comm import Comm
from mpiga.run.plan import Task
from mpiga.run.stored_run import layout_of
from mpiga.storage.kept_files import KeptFiles
from mpiga.storage.recorder import Recorder, sample_size
from mpiga.storage.rows import Origin

_TICK_SECONDS = 0.5


@dataclass(frozen=True)
class Recording:
    """What rank 0 tells every rank about the record."""

    folder: Path | None = None
    session: int = 0
    takes_samples: bool = False
    provisional_seconds: float = 0.0  # For so long the folder may yet be removed, so no files are kept in it.
    earlier_rows: int = 0
    earlier_seconds: float = 0.0
    cache_entries: Entries = field(default_factory=dict)


def make_caller(task: Task, context: Context, group: Comm | None = None) -> Caller:
    """Refuses what cannot work. It starts nothing yet."""
    plan = task.plan
    mode = batch_mode(task.function, task.batch, plan.space)
    if isinstance(task.function, Command):
        if mode or task.args:
            raise InputError("a command runs one point at a time, and takes no batch or args")
        return CommandCaller(task.function, plan.space, plan.returns, plan, context)
    caller = Caller(task.function, task.args, plan.setup and plan.setup.call, context, is_noisy=plan.noisy)
    if plan.ranks_per_evaluation > 1:
        if plan.is_isolated or plan.attempts > 1 or plan.on_failure == "rank_last":
            raise InputError(
                "a function on several ranks cannot be isolated, timed out or survived, as the others would wait "
                "for the one that failed; return NaN from it, or run it as a command"
            )
        return GroupCaller(caller, group) if group else caller
    if plan.is_isolated:
        return IsolatedCaller(caller, plan.timeout, plan.returns.names, is_job=task.job_folder is not None)
    return caller


@contextlib.contextmanager
def evaluating(
    task: Task, caller: Caller, recording: Recording, deadline: Deadline, rank: int = 0, samplers: int = 1
) -> Iterator[tuple[Evaluator, Cache | None]]:
    """Yields the rank's evaluator, and any cache that stands before it. `samplers` ranks share the record's sample."""
    plan = task.plan
    callee = _callee(task, caller)
    layout = layout_of(plan.space, plan.ranking.width)._replace(constraints=plan.returns.further_names)
    recorder = Recorder(layout, recording.session, rank, recording.folder)
    notes = CallNotes(recorder, plan.returns, plan.space.genome_bytes)
    notes.keeps_all = task.evaluates_all
    kept_files = KeptFiles(session=recording.session, keeps_points=task.keeps_files)
    objective = Objective(callee, Calls(callee, notes, kept_files, deadline))
    cache = Cache(plan.cache_size, recording.cache_entries) if plan.cache_size else None
    local_searches = LocalSearchPlan(plan.algorithms, plan.space, plan.ranking, callee.seed)
    start = clock()

    def tick() -> None:
        """It runs in a thread, so that evaluations need not read the clock for these."""
        seconds = clock() - start
        if recording.takes_samples:
            room = sample_size(layout, recording.earlier_seconds + seconds) - recording.earlier_rows
            recorder.sample_limit = room // samplers
        if seconds >= recording.provisional_seconds:
            kept_files.folder = recorder.folder
        recorder.is_flush_due = True
        notes.stopwatch.report_if_overdue(rank, plan.overdue, lambda: caller.files)

    tick()
    recorder.is_flush_due = False
    with contextlib.closing(recorder), repeating(tick, min(_TICK_SECONDS, (plan.overdue or math.inf) / 4)):
        try:
            if local_searches:  # A local search looks up each of its own points.
                yield (
                    LocalSearchEvaluator(local_searches, objective, plan.ranking, plan.repairer(task.batch), cache),
                    None,
                )
            else:
                yield objective, cache
        finally:
            if not isinstance(caller, GroupCaller):  # Its followers are dismissed only if all went well.
                caller.close()


def _callee(task: Task, caller: Caller) -> Callee:
    plan = task.plan
    assert plan.seed is not None
    mode = batch_mode(task.function, task.batch, plan.space)
    constraints = plan.constraint_calls(task.batch)
    return Callee(caller, constraints, plan.space, mode, plan.returns, plan.ranking, plan, plan.seed)


def evaluate_aside(task: Task, genes: Array, caller: Caller | None = None, then: Callable[[], object] = tuple) -> Array:
    """The values of genomes, on this rank and outside any run. `then` is called while the caller's files exist."""
    task = task.with_plan(task.plan.seeded().model_copy(update={"algorithm": (), "cache": False}))
    inputs = Population(genes=genes, slot=np.arange(len(genes)))
    with evaluating(task, caller or make_caller(task, Context()), Recording(), Deadline()) as (evaluator, _):
        outputs = evaluator.blank(len(genes))
        try:
            evaluator.fill(Origin(0), inputs, outputs)
        except NoOutcome as error:
            raise MachineFault(error.args[0]) from None
        finally:
            then()
    return outputs.values
