"""What a checkpoint keeps only to be looked at: snapshots, and where the time went."""

from mpiga.core.arrays import Table, Tree
from mpiga.run.plan import Plan
from mpiga.run.snapshots import Snapshots
from mpiga.run.stepper import Stepper
from mpiga.run.stored_run import StoredRun
from mpiga.run.time_use import TimeUse


class Chronicle:
    """Only rank 0's is whole. None of it steers the search."""

    def __init__(self, plan: Plan, stepper: Stepper) -> None:
        colony = stepper.evolution.colony
        self.timesheet = TimeUse(stepper.dispatcher, colony.owners)
        self.album = Snapshots(plan.space, colony.tile.tiling.shape)
        self._earlier_time: Tree = {}
        self._earlier_evaluations = 0

    def resume(self, run: StoredRun) -> None:
        assert run.checkpoint
        tree = run.checkpoint.tree
        self.album.resume({} if run.is_outdated else tree.get("snapshots", {}))
        self._earlier_time = tree.get("time", {})
        self._earlier_evaluations = run.facts["nfev"]

    def groups(self, times: Table, evaluations: int) -> Tree:
        """A session that has evaluated nothing leaves the times as they were."""
        return {
            "snapshots": self.album.state(),
            "time": times if evaluations > self._earlier_evaluations else self._earlier_time,
        }
