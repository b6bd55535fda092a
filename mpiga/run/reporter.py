"""Bringing the owners' progress together on rank 0, and making results of it."""

from mpiga.core.arrays import Table
from mpiga.core.jit import clock
from mpiga.models import LocalPopulation
from mpiga.run import report
from mpiga.run.local_progress import LocalProgress
from mpiga.run.plan import Plan
from mpiga.run.progress import Progress, Update
from mpiga.run.result import Result
from mpiga.run.run_folder import RunFolder
from mpiga.run.snapshots import Snapshots
from mpiga.storage.recorder import Recorder


class Reporter:
    """All owners call each method together. Only rank 0's attributes and results are whole."""

    def __init__(
        self, plan: Plan, search: LocalPopulation, local: LocalProgress, recorder: Recorder, run_folder: RunFolder
    ) -> None:
        self.progress = Progress()
        self.finalists: Table = {}
        self.snapshots = Snapshots(plan.space, search.tile.tiling.shape)
        self.start = clock()  # A resume moves it back by the time of earlier sessions.
        self._plan = plan
        self._settings = plan.describe()
        self._search = search
        self._local = local
        self._recorder = recorder
        self._run_folder = run_folder

    @property
    def seconds(self) -> float:
        return clock() - self.start

    def gather(self, *, is_interrupted: bool = False, is_replaying: bool = False) -> Update:
        """Brings the progress up to date. In what it returns, a flag is set if any owner has set it."""
        update = self._local.take_update()
        update.unwritten = self._recorder.take_unwritten()
        update.is_interrupted = is_interrupted
        update.is_replaying = is_replaying
        update = self._search.owners.reduce(update, Update.merge)
        if self._search.owners.is_root:
            self.progress = self.progress.including(update)
            self.snapshots.add(update.snapshots)
            if update.unwritten:
                self._recorder.adopt(update.unwritten)
        return update

    def report(self, reason: str = "") -> tuple[Result, Progress]:
        """Call it after `gather`. Both include what has been evaluated of an unfinished step."""
        space = self._plan.space
        ranking = self._plan.ranking
        progress = self.progress.including(self._search.owners.reduce(self._local.remainder(), Update.merge))
        result = report.report(space, ranking, self._settings, progress, self._search.generation, self.seconds)
        finalists = self.finalists if self.finalists.get("after") == progress.evaluations else {}
        if finalists:
            report.apply_finalists(space, ranking, result, finalists)
        result.message = report.message_for(reason, result, finalists)
        result.output = self._run_folder.shown
        return result, progress
