"""Getting all ranks from a task to its result: check, open the folder, resume, and share out the roles."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mpiga.arrays import Array
from mpiga.errors import InputError, RunError, Stopped, notices
from mpiga.evaluation import Dispatcher, Objective, serve
from mpiga.parallel.world import World, open_world
from mpiga.ranking import Ranking
from mpiga.result import Result
from mpiga.run import identity, memory, stripes
from mpiga.run.checkpoints import Checkpoints, Status
from mpiga.run.driver import BY_CALLBACK, Callback, Driver, Watcher
from mpiga.run.evolution import Evolution
from mpiga.run.interrupts import Interrupts
from mpiga.run.plan import Task
from mpiga.run.record import Record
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
    watcher: Watcher | None = None
    comm: Any = None


def solve(load: Callable[[], Task], options: Options) -> Result:
    """Every rank calls this, and loads the task for itself."""
    with open_world(options.comm) as world, _quiet_unless(world.is_root), contextlib.ExitStack() as cleanup:
        session = world.together(lambda: _Session(load(), options, world, cleanup))
        status, result = session.run()
    if status == "stopped":
        raise Stopped(result)
    if status == "failed":
        raise RunError(result.message)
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
    def __init__(self, task: Task, options: Options, world: World, cleanup: contextlib.ExitStack) -> None:
        if options.resume and not isinstance(options.output, Path):
            raise InputError("to resume, name the run folder (-o FOLDER, or output=)")
        if not (options.callback is None or callable(options.callback)):
            raise InputError(f"callback should be a function (got {options.callback!r})")
        self._task, self._plan, self._options, self._world, self._cleanup = task, task.plan, options, world, cleanup
        self._objective = Objective(task.function, task.plan.space, task.batch, task.args)
        self._x0: Array = task.plan.first_genomes(task.x0)
        self._tiling = task.plan.tiling(world.size)
        self._checkpoints = Checkpoints(task.plan.checkpoint, None, may_open_folder=options.output is None)
        self._stored: Stored | None = None

    def run(self) -> tuple[Status, Result]:
        world = self._world
        world.together(self._check_agreement)
        world.together(lambda: memory.check_room(self._plan.space, self._tiling, world))
        world.together(self._open_folder if world.is_root else lambda: None)
        folder = self._checkpoints.folder
        seed, path, calls_back = world.broadcast(
            (self._plan.seed, folder and folder.path, bool(self._options.callback))
        )
        self._plan = self._plan.model_copy(update={"seed": seed})
        memory.keep_freed_blocks()
        interrupts, outcome = Interrupts(), None
        try:
            with interrupts.caught():
                if world.rank < self._tiling.owners:
                    outcome = self._drive(interrupts, calls_back)
                else:
                    serve(self._objective, world, world.rank % self._tiling.owners)
                shared = outcome and (outcome[0], dataclasses.replace(outcome[1], is_root=False, _load=None))
                shared = world.broadcast(shared)
        except BaseException as error:
            world.fail(
                error, (lambda text: keep_error(path, text)) if path and not isinstance(error, InputError) else None
            )
        return outcome if world.is_root and outcome else shared

    def _check_agreement(self) -> None:
        """A script can easily give each rank other random bounds or start points."""
        mine = self._plan.describe() | {"fingerprints": {"x0": identity.fingerprint(self._x0)}}
        if found := identity.changes(self._world.broadcast(mine), mine):
            raise InputError(f"all ranks need the same settings, but compared with rank 0: {'; '.join(found.values())}")

    def _open_folder(self) -> None:
        task, options, checkpoints = self._task, self._options, self._checkpoints
        self._cleanup.callback(checkpoints.close)
        output: Path | Literal[True] | None = options.output or None
        if output:
            checkpoints.folder = Folder(None if output is True else output, resume=options.resume)
            self._stored = checkpoints.folder.load()
        elif memory.is_large(self._plan.space, self._tiling):
            checkpoints.open_folder()
        if stored := self._stored:
            self._cleanup.callback(stored.close)
        self._plan = self._plan.seeded(stored.facts["seed"] if stored else None)
        if options.output is False:
            return
        own = {"the objective": task.function, "args": task.args, "x0": self._x0}
        fingerprints = {name: identity.fingerprint(thing) for name, thing in own.items()} | task.fingerprints
        checkpoints.job = self._plan.describe() | {"problem": task.problem, "fingerprints": fingerprints}
        if stored:
            old = json.loads(stored.facts["job"])
            checkpoints.accepted_changes = json.loads(stored.facts["accepted_changes"])
            if changes := identity.check_resume(old, checkpoints.job, stored.path.parent, options.accept_change):
                checkpoints.accepted_changes.append({"generation": stored.facts["nit"], "changes": changes})
                del stored.tree["state"]["pending"]  # they are values of other candidates, or of another function

    def _drive(self, interrupts: Interrupts, calls_back: bool) -> tuple[Status, Result]:
        plan, world, options, count = self._plan, self._world, self._options, self._tiling.owners
        owners = world.first(count)
        evolution = Evolution(plan.start(self._x0, self._tiling, owners), Ranking(plan.goal))
        dispatcher = Dispatcher(self._objective, world, range(world.rank + count, world.size, count))
        callback = (options.callback or (lambda _: None)) if calls_back else None
        driver = Driver(
            plan,
            owners,
            evolution,
            dispatcher,
            self._checkpoints,
            interrupts,
            world.size == 1,
            callback,
            options.watcher,
        )
        self._restore(driver)
        outcome = driver.run()
        dispatcher.dismiss()
        return outcome

    def _restore(self, driver: Driver) -> None:
        stored, evolution = self._stored, driver.evolution
        if not (shared := driver.owners.broadcast(stored and (stored.tree["state"], stored.facts))):
            return
        state, facts = shared
        driver.record, driver.earlier_seconds = Record.from_state(state["record"]), facts["seconds"]
        evolution.step, evolution.evaluations = int(state["steps"]), int(driver.record.evaluations)
        evolution.best = driver.record.best
        # A callback that ended the run is asked again, or a finished run would go on.
        driver.called_back_at = evolution.step - (facts["message"] == BY_CALLBACK)
        if "pending" in state:
            driver.dispatcher.journal.add(**state["pending"])
        if evolution.step:
            stripes.distribute(evolution.search, driver.owners, stored.stripe if stored else None)
        if stored:
            stored.close()
