"""Getting all ranks from a task to its result: check, open the folder, resume, and share out the roles."""

import contextlib
import dataclasses
import functools
import json
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from mpiga.errors import InputError, RunError, Stopped, notices
from mpiga.evaluation import Dispatcher, Evaluator, Objective, serve
from mpiga.evaluation.learner import Learner, Lessons
from mpiga.fingerprints import fingerprint
from mpiga.parallel.world import World, open_world
from mpiga.result import Result
from mpiga.run import identity, memory, stripes
from mpiga.run.checkpoints import Checkpoints, Status
from mpiga.run.driver import Callback, Driver, Glimpse
from mpiga.run.evolution import Evolution
from mpiga.run.interrupts import Interrupts
from mpiga.run.plan import Task
from mpiga.run.seeding import first_genomes
from mpiga.run.stepper import Stepper
from mpiga.storage.folder import Folder, keep_error

if TYPE_CHECKING:
    from mpiga.storage.format import Stored


@dataclasses.dataclass(frozen=True)
class Options:
    """How a task is carried out. None of this changes the search."""

    output: Path | bool | None = None  # True: a numbered folder; None: one only if the run proves costly
    resume: bool = False
    accept_change: bool = False
    callback: Callback | None = None
    watcher: Callable[[Glimpse], None] | None = None
    comm: Any = None


def solve(load: Callable[[], Task], options: Options) -> Result:
    """Every rank calls this, and loads the task for itself."""
    with open_world(options.comm) as world, _quiet_unless(world.is_root):
        session = world.together(lambda: _Session(load(), options, world))
        with contextlib.closing(session):
            status, result = session.run()
    if status == "stopped":
        raise Stopped(result)
    if status == "failed":
        raise RunError(result.message, result)
    return result


@contextlib.contextmanager
def _quiet_unless(speaking: bool) -> Iterator[None]:
    def allow(_: logging.LogRecord) -> bool:
        return speaking

    notices.addFilter(allow)
    try:
        yield
    finally:
        notices.removeFilter(allow)


class _Session:
    def __init__(self, task: Task, options: Options, world: World) -> None:
        if options.resume and not isinstance(options.output, Path):
            raise InputError("to resume, name the run folder (-o FOLDER, or output=)")
        if not (options.callback is None or callable(options.callback)):
            raise InputError(f"callback should be a function (got {options.callback!r})")
        plan = self._plan = task.plan
        self._task, self._options, self._world, self._tiling = task, options, world, plan.tiling(world.size)
        self._objective = Objective(
            task.function, plan.space, task.batch, task.args, plan.returns, plan.constraint_functions
        )
        self._checkpoints = Checkpoints(plan.checkpoint, may_open_folder=options.output is None)
        self._x0, self._stored = plan.space.blank(0), cast("Stored | None", None)

    def run(self) -> tuple[Status, Result]:
        world, owners = self._world, self._tiling.owners
        path = self._prepare()
        interrupts, outcome, for_others = Interrupts(alone=world.size == 1), None, None
        with world.guarded(functools.partial(keep_error, path) if path else None), interrupts.held():
            if world.rank < owners:
                status, result = outcome = self._drive(interrupts)
                for_others = status, dataclasses.replace(result, is_root=False, _load=None)
            else:
                serve(self._evaluator(), world, master=world.rank % owners)
            shared = world.broadcast(for_others)
        return outcome if outcome and world.is_root else shared

    def close(self) -> None:
        if self._stored:
            self._stored.close()
        self._checkpoints.close()

    def _prepare(self) -> Path | None:
        """Everything that can refuse the run. Returns the run folder."""
        world = self._world
        world.together(self._check_agreement)
        world.together(lambda: memory.check_room(self._plan, self._tiling, world))
        path = world.together(self._open_folder if world.is_root else lambda: None)
        seed, self._x0, path = world.broadcast((self._plan.seed, self._x0, path))
        self._plan = self._plan.seeded(seed)
        memory.keep_freed_blocks()
        return path

    def _check_agreement(self) -> None:
        """A script can easily give each rank other random bounds."""
        mine = self._plan.describe()
        if found := identity.changes(self._world.broadcast(mine), mine):
            raise InputError(f"all ranks need the same settings, but against rank 0's: {'; '.join(found.values())}")

    def _open_folder(self) -> Path | None:
        task, options, checkpoints = self._task, self._options, self._checkpoints
        self._x0 = first_genomes(self._plan, task.x0)
        if options.output:
            checkpoints.folder = Folder(None if options.output is True else options.output, resume=options.resume)
            self._stored = checkpoints.folder.load()
        elif memory.is_large(self._plan.space, self._tiling):
            checkpoints.open_folder()
        plan = self._plan = self._plan.seeded(self._stored.facts["seed"] if self._stored else None)
        if options.output is not False:
            checkpoints.living = {"the objective": task.function} | {f"args[{i}]": a for i, a in enumerate(task.args)}
            fingerprints = checkpoints.fingerprints() | task.fingerprints | {"x0": fingerprint(self._x0)}
            job = plan.describe() | {"problem": task.problem, "fingerprints": fingerprints, "layout": plan.layout}
            checkpoints.job = json.loads(json.dumps(job, default=str))
        if self._stored:
            checkpoints.follow(self._stored, accept_change=options.accept_change)
        return checkpoints.folder.path if checkpoints.folder else None

    def _evaluator(self) -> Evaluator:
        plan = self._plan
        if lessons := Lessons(plan.algorithms, plan.space, plan.ranking, plan.seed or 0):
            return Learner(lessons, self._objective, plan.ranking, plan.repairer(self._task.batch))
        return self._objective

    def _drive(self, interrupts: Interrupts) -> tuple[Status, Result]:
        plan, world, options, stored = self._plan, self._world, self._options, self._stored
        owners = world.first(self._tiling.owners)
        colony = plan.settle(self._x0, self._tiling, owners, self._task.batch)
        dispatcher = Dispatcher(self._evaluator(), world, range(world.rank + owners.size, world.size, owners.size))
        stepper = Stepper(Evolution(colony), dispatcher, interrupts)
        driver = Driver(plan, stepper, self._checkpoints, options.callback, options.watcher)
        if earlier := owners.broadcast((stored.tree["state"], stored.facts) if stored else ()):
            if earlier[0]["steps"]:
                stripes.distribute(colony.share, owners, stored.stripe if stored else None)
                colony.refresh()
            driver.resume(*earlier)
        if stored:
            stored.close()
        outcome = driver.run()
        dispatcher.dismiss()
        return outcome
