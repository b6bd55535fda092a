"""Where the ranks' time has gone, since this session of the run began."""

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.jit import clock
from mpiga.evaluation.dispatch import Dispatcher
from mpiga.parallel import waiting
from mpiga.parallel.comm import Comm

COLUMNS = ("rank", "evaluating", "breeding", "saving", "waiting")


class TimeUse:
    def __init__(self, dispatcher: Dispatcher, owners: Comm) -> None:
        self._dispatcher, self._owners = dispatcher, owners
        self.begin()

    def begin(self) -> None:
        self._start, self._waited_before, self.saving = clock(), waiting.waited(), 0.0

    def count_save(self, start: float, waited: float) -> None:
        """A save has ended that began at these readings. Its waits are part of it."""
        self.saving += clock() - start
        self._waited_before += waiting.waited() - waited

    def table(self) -> Table:
        """On all owners together; rank 0 gets a row for each rank that evaluates."""
        whole, waited = clock() - self._start, waiting.waited() - self._waited_before
        stopwatch = self._dispatcher.evaluator.calls.notes.stopwatch
        evaluating = min(stopwatch.seconds + stopwatch.seconds_lost, whole)
        rows = [[self._owners.rank, evaluating, whole - evaluating - self.saving - waited, self.saving, waited]]
        rows += [[rank, busy, 0, 0, whole - busy] for rank, busy in self._dispatcher.pool.seconds.items()]
        everyone: Array = self._owners.reduce(np.maximum(rows, 0.0), lambda a, b: np.concatenate([a, b]))
        return dict(zip(COLUMNS, everyone[everyone[:, 0].argsort()].T.copy(), strict=True))
