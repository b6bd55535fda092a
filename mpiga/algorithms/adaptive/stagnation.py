"""When an attempt of CMA-ES should give way to a new one."""

import numpy as np

from mpiga.algorithms.strategy import State
from mpiga.core.arrays import Array


def first_state() -> State:
    return {"stale": 0, "records": np.full(2, np.inf)}  # The records are the least best and the least median cost.


def is_stuck(
    state: State, costs: Array, samples: int, window: int, *, record: float, spread: float, is_local: bool
) -> bool:
    """Notes the sorted costs of the attempt's latest sample, and looks back over a `window` of its `samples`.

    `record` is the best cost that any attempt had before, and `spread` the deviation as a share of the first.
    """
    best = float(costs[0])
    median = float(costs[len(costs) // 2])
    least_best, least_median = state["records"]
    state["bests"][samples % window] = best
    state["stale"] = 0 if best < least_best or median < least_median else state["stale"] + 1
    state["records"][:] = min(best, least_best), min(median, least_median)
    recent = state["bests"][np.arange(samples, max(samples - window, 0), -1) % window].tolist()
    is_flat = len(recent) == window and not max(recent) - min(recent) > 1e-13 * abs(best)
    if is_flat or state["stale"] > 3 * window:
        return True
    # It may be closing in on a point that is worse than the record. Local attempts then give up sooner.
    count, least_pace = (window // 5, 0.3) if is_local else (window - 1, 0.1)
    if len(recent) <= count or (low := min(recent[:count])) <= record:
        return False
    is_slow = spread < 0.7 and max(*recent[:count], median) - low < least_pace * (low - record)
    return bool(is_slow or (is_local and (spread < 1e-3 or state["stale"] > window)))
