"""Calls that need not be made: the reused ones, and the recorded ones that a resumed run's checkpoint lacks."""

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.population import Population
from mpiga.storage.rows import FINAL_STEP, FIRST_TICKET, KEY_COLUMNS, Key, keys_of, taken

COLUMNS = (*KEY_COLUMNS, "before", "genes", "results")

type Reusable = dict[bytes, dict[int, Array]]  # For each genome it has results by their `Key.repeat`.


class KnownCalls:
    def __init__(self, table: Table | None = None) -> None:
        """The table has the `COLUMNS`."""
        self.table = taken(table, np.lexsort((table["slot"], table["step"]))) if table else {}
        self.reusable: Reusable = {}
        self.steps = set(np.unique(self.table["step"]).tolist()) if table else set()
        self.last_step = max((step for step in self.steps if step < FIRST_TICKET), default=-1)

    def of(self, step: int, inputs: Population) -> dict[Key, Array]:
        return self._recorded(step, inputs.slot) | self._reused(step, inputs)

    def _reused(self, step: int, inputs: Population) -> dict[Key, Array]:
        if not self.reusable or step >= FINAL_STEP:  # The finalists of a noisy run need fresh evaluations.
            return {}
        return {
            Key(step, slot, 0, repeat, genome): results
            for slot, genome in zip(inputs.slot.tolist(), map(np.ndarray.tobytes, inputs.genes), strict=True)
            for repeat, results in self.reusable.get(genome, {}).items()
        }

    def _recorded(self, step: int, slots: Array) -> dict[Key, Array]:
        if step not in self.steps or not len(slots):
            return {}
        start, stop = self.table["step"].searchsorted([step, step + 1])
        first, last = start + self.table["slot"][start:stop].searchsorted([slots.min(), slots.max() + 1])
        rows = taken(self.table, slice(first, last))
        rows = taken(rows, np.isin(rows["slot"], slots))
        return dict(zip(keys_of(rows), rows["results"], strict=True))
