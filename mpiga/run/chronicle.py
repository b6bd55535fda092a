"""What a run keeps only to be looked at: snapshots, the log of evaluations, and where the time went."""

from pathlib import Path
from typing import Any

from mpiga.arrays import Table, Tree
from mpiga.population import Population
from mpiga.run.plan import Plan
from mpiga.run.record import News
from mpiga.run.snapshots import Album
from mpiga.run.stepper import Stepper
from mpiga.run.timesheet import Timesheet
from mpiga.storage.logbook import Logbook


class Chronicle:
    """Only rank 0's is whole. None of it steers the search."""

    def __init__(self, plan: Plan, stepper: Stepper) -> None:
        colony = stepper.evolution.colony
        self.logbook, self.timesheet = Logbook(plan.individual.columns), Timesheet(stepper.dispatcher, colony.owners)
        self.unsettled: list[Population] = []  # the log of the unfinished step
        self._album, self._earlier_time, self._earlier_evaluations = (
            Album(plan.space, colony.tile.tiling.shape),
            dict[str, Any](),
            0,
        )

    def resume(self, tree: Tree, evaluations: int) -> None:
        self._album.resume(tree.get("snapshots", {}))
        self.logbook.resume(tree.get("log", {}))
        self._earlier_time, self._earlier_evaluations = tree.get("time", {}), evaluations

    def add(self, news: News) -> None:
        self._album.add(news.snapshots)
        if news.log:
            self.logbook.add(Population.join(news.log).columns)

    def save(self, run_folder: Path, times: Table, evaluations: int) -> Tree:
        """Writes the log, and returns the groups for the checkpoint."""
        return {
            "snapshots": self._album.state(),
            "time": times if evaluations > self._earlier_evaluations else self._earlier_time,
            "log": self.logbook.save(run_folder, Population.join(self.unsettled).columns if self.unsettled else {}),
        }
