"""The evaluations of a step that has not been completed."""

import numpy as np

from mpiga.arrays import Array, Table
from mpiga.population import Batch


class Journal:
    """Holds values by slot. The genomes need no keeping: asking for the step again gives the same ones."""

    def __init__(self) -> None:
        self._entries: list[tuple[Array, Array]] = []

    def __bool__(self) -> bool:
        return bool(self._entries)

    def add(self, slots: Array, values: Array) -> None:
        if len(slots):
            self._entries.append((slots, values))

    def copy(self) -> "Journal":
        return Journal().absorb(self)

    def absorb(self, other: "Journal") -> "Journal":
        self._entries += other._entries
        return self

    def clear(self) -> None:
        self._entries.clear()

    def table(self) -> Table:
        """All entries, in slot order."""
        if not self._entries:
            return {"slots": np.empty(0, np.int64), "values": np.empty((0, 1))}
        slots, values = map(np.concatenate, zip(*self._entries, strict=True))
        slots, first = np.unique(slots, return_index=True)
        return {"slots": slots, "values": values[first]}


def recall(table: Table, batch: Batch) -> tuple[Batch, Batch]:
    """The candidates that are in a journal's table, with their values; and the others."""
    places = table["slots"].searchsorted(batch.slots)
    found = table["slots"].searchsorted(batch.slots, side="right") > places
    known = batch.where(found)
    known.candidates.values = table["values"][places[found]]
    return known, batch.where(~found)
