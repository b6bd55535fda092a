"""The recorded calls that a resumed run's checkpoint lacks. The run takes its steps again, and finds them here."""

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.storage.rows import FIRST_TICKET, KEY_COLUMNS, Key, keys_of, taken

COLUMNS = (*KEY_COLUMNS, "before", "genes", "results")


class KnownCalls:
    def __init__(self, table: Table | None = None) -> None:
        """The table has the `COLUMNS`."""
        self.table = taken(table, np.lexsort((table["slot"], table["step"]))) if table else {}
        self.steps = set(np.unique(self.table["step"]).tolist()) if table else set()
        self.last_step = max((step for step in self.steps if step < FIRST_TICKET), default=-1)

    def of(self, step: int, slots: Array) -> dict[Key, Array]:
        if step not in self.steps or not len(slots):
            return {}
        start, stop = self.table["step"].searchsorted([step, step + 1])
        first, last = start + self.table["slot"][start:stop].searchsorted([slots.min(), slots.max() + 1])
        rows = taken(self.table, slice(first, last))
        rows = taken(rows, np.isin(rows["slot"], slots))
        return dict(zip(keys_of(rows), rows["results"], strict=True))
