"""The owners' part of a checkpoint's `state`. They call each function together, and only rank 0 has the file."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mpiga.core.arrays import Tree
from mpiga.run import stripes
from mpiga.run.progress import Progress
from mpiga.run.stepper import Stepper
from mpiga.storage import Stream

if TYPE_CHECKING:
    from mpiga.storage.format import Stored


@contextlib.contextmanager
def collected(stepper: Stepper) -> Iterator[Tree]:
    """Whole on rank 0, whose streams fetch the long tables as it writes them. The others send theirs on leaving."""
    colony, steps = stepper.evolution.colony, stepper.evolution.step
    colony.flush()
    own = {name: rows[: 0 if colony.tile.xs.start else None] for name, rows in colony.share.state.items()}
    islands = colony.owners.reduce(own, lambda a, b: {k: np.concatenate([a[k], b[k]]) for k in a})
    population = stripes.collect(colony.share, colony.owners) if steps else iter(())
    count, pending = stripes.collect_pending(stepper.pending.table(), colony.owners)
    yield {
        "steps": steps,
        "is_founding": colony.is_founding,
        "islands": islands,
        "population": Stream(colony.tile.tiling.size, map(vars, population)),
        "pending": Stream(count, map(vars, pending)),
        "stepper": stepper.state(),
        "needed_from": stepper.needed_from,
    }
    for _ in itertools.chain(population, pending):
        pass


def restore(stepper: Stepper, state: Tree, progress: Progress, stored: Stored | None, *, keeps_pending: bool) -> None:
    colony, lines = stepper.evolution.colony, stepper.evolution.colony.tile.ys
    if state["steps"]:
        stripes.distribute(colony.share, colony.owners, stored.population if stored else None)
    colony.is_founding = bool(state["is_founding"])
    for name, rows in colony.share.state.items():
        if name in state["islands"]:  # an accepted change can bring new state
            rows[:] = state["islands"][name][lines.start : lines.stop]
    if state["steps"]:
        colony.refresh()
    stepper.evolution.resume(int(state["steps"]), progress)
    for entries in stripes.distribute_pending(colony, stored.pending if stored and keeps_pending else None):
        stepper.pending.add(entries.columns.pop("slots"), entries)
