"""The evaluations of a step that has not been completed."""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.population import Batch, Population


class Pending:
    """Holds an evaluator's outputs by slot. The genomes need no keeping: asking for the step again gives the same."""

    def __init__(self, outputs: Population) -> None:
        self._nothing = np.empty(0, np.int64), outputs
        self.entries: list[tuple[Array, Population]] = []

    def add(self, slots: Array, outputs: Population) -> None:
        if len(slots):
            self.entries.append((slots, outputs))

    def table(self) -> Population:
        """All entries in slot order, with a column of their slots."""
        return merged(*(Population(slots=slots, **vars(outputs)) for slots, outputs in (self._nothing, *self.entries)))


def merged(*tables: Population) -> Population:
    """Of two entries for a slot, the one that has got further counts."""
    table = Population.join(tables)
    slots = table.columns["slots"]
    order = np.lexsort((*(-table.columns[name] for name in ("finished", "spent") if name in table.columns), slots))
    return table.take(order[np.unique(slots[order], return_index=True)[1]])


def recall(table: Population, batch: Batch) -> tuple[Batch, Batch]:
    """The candidates that are in a table of pending evaluations, with their outputs; and the others."""
    slots = table.columns["slots"]
    places = slots.searchsorted(batch.slots)
    found = slots.searchsorted(batch.slots, side="right") > places
    known = batch.where(found)
    known.candidates.columns.update(table.take(places[found]).columns)
    del known.candidates.columns["slots"]
    return known, batch.where(~found)
