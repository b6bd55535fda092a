"""`mpiga check`"""

import math
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.algorithms.custom import is_ours
from mpiga.core.arrays import Array
from mpiga.core.display import duration, print_rows, reuse_in_words
from mpiga.core.errors import InputError, RunError
from mpiga.core.jit import clock
from mpiga.core.margins import Margin
from mpiga.evaluation.callers import Context
from mpiga.evaluation.calls import shown
from mpiga.evaluation.command import CommandCaller
from mpiga.evaluation.command.results import STDERR, STDOUT, tail
from mpiga.job import load_job
from mpiga.models import Global
from mpiga.parallel.comm import Comm
from mpiga.parallel.joining import open_world
from mpiga.parallel.launch import launcher, library_version, start_mpi
from mpiga.run import advice, memory
from mpiga.run.evaluators import evaluate_aside, make_caller
from mpiga.run.plan import Plan, Task
from mpiga.run.reuse.importing import Import
from mpiga.run.seeding import first_genomes, one_genome
from mpiga.spaces import Space

_HELLO = "import mpiga.parallel.joining as j; w = j.whole_job(); n = w.reduce(1, int.__add__); w.rank or print(n)"
_SHOWN_LINES = 30


def check_job(path: Path, overrides: list[str], ranks: int | None, point: str | None) -> None:
    with open_world() as world:
        task = world.together(lambda: load_job(path, overrides))
        world.together(lambda: make_caller(task, Context()))
        if world.is_root:
            size = ranks or world.size
            plan = task.plan.completed(max(1, size // task.plan.ranks_per_evaluation))
            task = task.with_plan(plan.with_constraints_counted(task.batch))
            given = None if point is None else _given_genome(task.plan, point)
            print_rows({"job": f"{path} is valid", **_reuse_rows(task), "MPI": _launch(world.size, size)})
            _try_strategies(task)
            seconds = _evaluate_once(task, given)
            print_rows(_estimates(task.plan, size, seconds))


def _given_genome(plan: Plan, point: str) -> Array:
    try:
        return one_genome(plan, point)
    except InputError as error:
        raise InputError(f"--point: {error}") from None


def _launch(running: int, wanted: int) -> str:
    if running > 1:
        return f"{running} ranks have started as one job, on {library_version()}"
    try:
        command = [*launcher(2), sys.executable, "-P", "-c", _HELLO]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=60)
        if done.stdout.strip() != "2":
            raise InputError(f"{command[0]} could not start 2 ranks as one job: {done.stderr.strip()[-1000:]}")
    except (InputError, subprocess.TimeoutExpired) as error:
        if wanted > 1:
            raise InputError(str(error)) from None
        return f"only one process can run: {error}"
    return f"{command[0]} has started 2 ranks as one job, on {library_version()}"


def _try_strategies(task: Task) -> None:
    """A user's own strategy takes two steps on random values, so that its faults show before any are paid for."""
    plan = task.plan.seeded()
    rng = np.random.default_rng(0)
    for strategy in (algorithm for algorithm in plan.algorithms if not is_ours(type(algorithm))):
        alone = plan.model_copy(update={"algorithm": (strategy.replace(local_search=None),), "model": Global()})
        search = alone.local_population(plan.space.blank(0), alone.tiling(1), Comm(), task.batch, task.function)
        for _ in range(3):
            for batch in search.ask():
                batch.candidates.values = rng.random((len(batch), plan.ranking.width))
                search.tell(batch)
            search.advance()


def _evaluate_once(task: Task, given: Array | None) -> float:
    """The given genome, or else the first of the first population, on this rank alone. Returns the seconds taken."""
    plan = task.plan.seeded().model_copy(update={"on_failure": "stop", "retries": 0, "cache": False})
    memory.check_room(plan, plan.tiling(10**9), Comm())
    starts = first_genomes(plan, task.x0)  # A fault in x0 must show even if a point is given.
    genes = np.concatenate([starts if given is None else given, plan.space.sample(np.zeros(1, np.uint64))])[:1]
    if repair := plan.repairer(task.batch):
        repair(genes, np.zeros(1, np.uint64))
    comm = start_mpi().COMM_SELF if plan.ranks_per_evaluation > 1 and callable(task.function) else None
    caller = make_caller(replace(task, plan=plan), Context(comm=comm))
    print_rows({"point": shown(plan.space, genes)})
    if given is not None and not _is_same_point(plan.space, genes, given):
        print_rows({"repaired": f"from {shown(plan.space, given)}, as a run would do"})
    caller.prepare()
    times = [clock()]

    def look() -> None:
        times.append(clock())
        if isinstance(caller, CommandCaller) and caller.files:
            _show_files(caller, task.function)

    values = evaluate_aside(replace(task, plan=plan), genes, caller, look)
    print_rows(_objective_rows(plan, values[0]) | _constraint_rows(plan, values[0]) | _output_rows(plan, values[0]))
    if plan.ranking.has_failed(values).any():
        raise RunError("the objective returned NaN or None for this point")
    return times[1] - times[0]


def _is_same_point(space: Space, first: Array, second: Array) -> bool:
    """Several genomes can stand for one point."""
    both = space.encode(space.decode(np.concatenate([first, second]), batch=True))
    return np.array_equal(both[0], both[1])


def _objective_rows(plan: Plan, values: Array) -> dict[str, str]:
    objectives = zip(plan.objectives or ["value"], values, plan.ranking.goals, strict=False)
    return {"read": "\n".join(f"{name} = {value:.12g}, to {goal}" for name, value, goal in objectives)}


def _constraint_rows(plan: Plan, values: Array) -> dict[str, str]:
    if not plan.ranking.constrained:
        return {}
    numbers = plan.ranking.constraints(values)
    lines = [
        f"{limit.name} has no value, and should be {limit.specification}"
        if math.isnan(number)
        else str(Margin(limit.name, limit.specification, number, number, amount))
        for limit, number, amount in zip(plan.limits.each, numbers, plan.limits.margins(numbers), strict=True)
    ]
    violation = values[-1]
    rows = {"constraints": "\n".join(lines)} if lines else {}
    if not math.isnan(violation):
        rows["feasible"] = f"no, the violation is {violation:.6g}" if violation > 0 else "yes"
    return rows


def _output_rows(plan: Plan, values: Array) -> dict[str, str]:
    outputs = zip(plan.ranking.outputs, plan.ranking.outputs_in(values), strict=True)
    rows = {"outputs": "\n".join(f"{name} = {value:.12g}" for name, value in outputs)} if plan.outputs else {}
    if plan.combine:
        rows["scenarios"] = f"these are the values of all {plan.cases}, combined by {plan.combine.kind}"
    return rows


def _reuse_rows(task: Task) -> dict[str, str]:
    """It evaluates nothing, and leaves any edit of the objective for the run to judge."""
    if task.reuse is None:
        return {}
    return {"reuse": "\n".join(map(reuse_in_words, Import.before_run(task, keep_values=True).accounts))}


def _show_files(caller: CommandCaller, command: Any) -> None:
    assert caller.files
    for name in command.templates:
        _show_file("wrote", caller.files / name, head=True)
    for arguments in caller.ran:
        print_rows({"ran": shlex.join(arguments)})
    for name in filter(None, (STDOUT, STDERR, command.results.file)):
        _show_file("it wrote", caller.files / name, head=False)
    sys.stdout.flush()


def _show_file(label: str, path: Path, *, head: bool) -> None:
    if path.is_file() and (lines := tail(path).splitlines()):
        print_rows({label: path.name})
        some = lines[:_SHOWN_LINES] if head else lines[-_SHOWN_LINES:]
        print("".join(f"{'|':>14} {line[:200]}\n" for line in some), end="")


def _estimates(plan: Plan, size: int, seconds: float) -> dict[str, str]:
    ranks, stop, algorithm = max(1, size // plan.ranks_per_evaluation), plan.stop, plan.algorithms[0]
    tiling, (candidates, _), share = plan.tiling(ranks), advice.rounds(plan, ranks), advice.busy_share(plan, ranks)
    generation = (
        candidates // plan.cases * algorithm.steps_per_generation * getattr(algorithm.learning, "evaluations", 1)
    )
    evaluations = min(
        stop.evaluations or math.inf,
        math.inf if stop.generations is None else tiling.size + stop.generations * generation,
    )
    each = seconds / (ranks * share)
    whole = min(evaluations * each, stop.seconds or math.inf)
    rows = {"time": f"{duration(seconds)}, so about {duration(generation * each)} a generation on {size} ranks"}
    if whole < math.inf:
        rows["whole run"] = f"up to {duration(whole)}" + (
            f" for {evaluations:,} evaluations" if evaluations < math.inf else ""
        )
    rows["memory"] = (
        f"{memory.needed(plan, tiling, 0) / 1e6:,.1f} MB of population on rank 0; a rank itself takes 200 MB"
    )
    rows["ranks"] = f"{size} would be {share:.0%} busy" + (
        f"; {advice.better_settings(plan, ranks)} would fill them" if share < 1 else ""
    )
    return rows
