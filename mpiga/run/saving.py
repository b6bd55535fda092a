"""The owners' part in writing a checkpoint, and in going on from one."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mpiga.algorithms.per_island import without_proposals
from mpiga.core.arrays import Tree
from mpiga.core.jit import clock
from mpiga.core.population import Population
from mpiga.models import LocalPopulation
from mpiga.parallel import waiting
from mpiga.run import stripes
from mpiga.run.checkpoints import Checkpoints, Status
from mpiga.run.interrupts import Interrupts
from mpiga.run.local_progress import LocalProgress
from mpiga.run.progress import Progress
from mpiga.run.reporter import Reporter
from mpiga.run.result import Result
from mpiga.run.resuming import Resumption, check_names
from mpiga.run.stop_rules import StopRules
from mpiga.run.stored_run import StoredRun
from mpiga.run.synchronous import SynchronousWorkers
from mpiga.run.time_use import TimeUse
from mpiga.storage import Stream, strategy_states

if TYPE_CHECKING:
    from mpiga.storage.format import LongTable


class Saver:
    """All owners call each method together, and only rank 0 has the file."""

    def __init__(
        self,
        search: LocalPopulation,
        progress: LocalProgress,
        workers: SynchronousWorkers,
        rules: StopRules,
        reporter: Reporter,
        checkpoints: Checkpoints,
        interrupts: Interrupts,
    ) -> None:
        self.is_due = False
        self.checkpoints = checkpoints
        self.recorder = workers.dispatcher.evaluator.calls.notes.recorder
        self._search = search
        self._progress = progress
        self._workers = workers
        self._rules = rules
        self._reporter = reporter
        self._interrupts = interrupts
        self._owners = search.owners
        self._time_use = TimeUse(workers.dispatcher, search.owners)
        self._earlier_times: Tree = {}
        self._earlier_evaluations = 0

    def begin(self) -> None:
        self.checkpoints.begin(self._search.step, self._reporter.seconds)
        self._time_use.begin()

    def save_if_due(self) -> None:
        if self.is_due:
            self.is_due = False
            self._interrupts.is_stepping = False
            self.save("running", *self._reporter.report())
            self._interrupts.is_stepping = True

    def save(self, status: Status, result: Result, reported: Progress) -> None:
        reporter = self._reporter
        times = self._time_use.table()
        began = clock(), waiting.waited()
        self.recorder.flush()
        with self._collected_state() as owned:
            if self._owners.is_root and reported.has_answer:
                state = {**owned, "finalists": reporter.finalists, "progress": reporter.progress.state()}
                state |= {"reported": reported.state()} if state["pending"].size else {}
                has_evaluated = reported.evaluations > self._earlier_evaluations
                times_to_keep = times if has_evaluated else self._earlier_times
                groups = {"state": state, "snapshots": reporter.snapshots.state(), "time": times_to_keep}
                share = self._rules.share_done(reported.evaluations, result.seconds) or 0.0
                self.checkpoints.save(status, share, result, groups)
        self._owners.broadcast(())  # None may end the job before the file is in place.
        self._time_use.count_save(*began)

    def restore(self, resumption: Resumption, run: StoredRun | None, *, checks_names: bool) -> None:
        """Only rank 0 has the `run`."""
        state = resumption.state
        stored = run.checkpoint if run else None
        search = self._search
        if state["steps"]:
            stripes.distribute(
                search.workspace, self._owners, _resized(stored.population, search.tile.tiling.size) if stored else None
            )
        for name in search.state.keys() & state["islands"].keys():  # An accepted change can bring new names.
            search.state[name][:] = state["islands"][name][search.tile.ys.start : search.tile.ys.stop]
        states = strategy_states.by_island(state["strategies"], search.tile.ys)
        if resumption.unused:  # The width has changed, so the unfinished step is dropped.
            states = {island: without_proposals(own) for island, own in states.items()}
        if checks_names:
            check_names(search, states)
        search.resume(int(state["steps"]), states, is_founding=bool(state["is_founding"]))
        if resumption.unused:
            search.introduce(Population(genes=resumption.unused["genes"], values=resumption.unused["values"]))
        pending = stored.pending if stored and not resumption.has_changed else None
        for entries in stripes.distribute_pending(search, pending):
            self._workers.dispatcher.pending.add(entries.columns.pop("slots"), entries)
        self._reporter.progress = Progress.from_state(state["progress"])
        self._reporter.finalists = dict(state["finalists"])
        self._reporter.start = clock() - resumption.facts["seconds"]
        self._progress.resume(self._reporter.progress)
        self.checkpoints.saved_evaluations = resumption.facts["nfev"]
        self._earlier_evaluations = resumption.facts["nfev"]
        if run and stored:
            self._reporter.snapshots.resume({} if run.is_outdated else stored.tree.get("snapshots", {}))
            self._earlier_times = stored.tree.get("time", {})

    @contextlib.contextmanager
    def _collected_state(self) -> Iterator[Tree]:
        """Whole on rank 0, whose streams fetch the long tables as it writes them. The others send theirs on leaving."""
        search = self._search
        owners = self._owners
        search.flush()
        is_first_on_its_lines = search.tile.xs.start == 0
        own = {name: rows[: None if is_first_on_its_lines else 0] for name, rows in search.state.items()}
        islands = owners.reduce(own, lambda a, b: {name: np.concatenate([a[name], b[name]]) for name in a})
        states = owners.reduce(search.strategy_states() if is_first_on_its_lines else {}, dict.__or__)
        population = stripes.collect(search.workspace, owners) if search.step else iter(())
        count, pending = stripes.collect_pending(self._workers.dispatcher.pending.table(), owners)
        yield {
            "steps": search.step,
            "is_founding": search.is_founding,
            "islands": islands,
            "strategies": strategy_states.grouped(states),
            "population": Stream(search.tile.tiling.size, map(vars, population)),
            "pending": Stream(count, map(vars, pending)),
            **self._workers.state(),
        }
        for _ in itertools.chain(population, pending):
            pass


def _resized(stored: LongTable, size: int) -> LongTable | Population:
    """A population of another size gets the best of the stored one, repeated as often as needed."""
    if len(stored) == size:
        return stored
    whole = Population(**stored[:])
    return whole.take(np.resize(whole.cost.argsort(kind="stable"), size))
