"""One smooth cost for a problem with constraints, by the method of multipliers."""

import numpy as np

from mpiga.algorithms.strategy import State
from mpiga.core.arrays import Array
from mpiga.core.limits import Limits
from mpiga.core.ranking import FAILED

_LARGEST = 1e60  # Products of a few such numbers stay finite.
_MULTIPLIER_RATE = 0.7
_STIFFNESS = 4.0  # A penalty varies about so much more in a sample than the cost does for one gene.


class Lagrangian:
    """The objective plus a shifted quadratic penalty for each constraint.

    Each penalty's weight follows from how much its constraint varies in a sample, so units play no part.
    """

    def __init__(self, limits: Limits, n: int) -> None:
        # The values are held within `_LARGEST`, so a limit beyond it must not ask for more.
        self._low = np.minimum(limits.low, _LARGEST)
        self._high = np.maximum(limits.high, -_LARGEST)
        self._n = n
        self.state: State = {}
        self.clear()

    def clear(self) -> None:
        self.state.update(multipliers=np.zeros(len(self._low)), weights=np.zeros(len(self._low)))

    @property
    def is_set(self) -> bool:
        return bool(self.state["weights"].any())

    def costs(self, values: Array) -> Array:
        """`values` has the objective, and then each constraint."""
        values = np.clip(values, -_LARGEST, _LARGEST)
        state = self.state
        penalties = (self._pulls(values[:, 1:]) ** 2 - state["multipliers"] ** 2) / (2 * state["weights"] + 1e-200)
        costs = values[:, 0] + penalties.sum(axis=1)
        return np.where(np.isnan(costs), FAILED, np.clip(costs, -1e200, 1e200))

    def adapt(self, values: Array) -> None:
        """To a sample, whose middle stands for the point that is best by the present costs."""
        state = self.state
        values = np.clip(values[~np.isnan(values).any(axis=1)], -_LARGEST, _LARGEST)
        if len(values) < 3:
            return
        middle = np.median(values[:, 1:], axis=0)
        if self.is_set:
            state["multipliers"] += _MULTIPLIER_RATE * (self._pulls(middle) - state["multipliers"])
        cost_spread = _spread(self.costs(values)) or 1.0
        spreads = _spread(values[:, 1:])
        suited = _STIFFNESS * cost_spread / (self._n * np.maximum(spreads, 1e-9 * abs(middle) + 1e-30) ** 2)
        suited = np.clip(suited, 1 / _LARGEST, _LARGEST)
        state["weights"] = np.clip(suited, state["weights"] / 2, state["weights"] * 2) if self.is_set else suited

    def _pulls(self, constraints: Array) -> Array:
        """The slope of each penalty, which is the multiplier's next estimate."""
        state = self.state
        shifted = constraints + state["multipliers"] / (state["weights"] + 1e-200)
        return np.asarray(state["weights"] * (shifted - np.clip(shifted, self._low, self._high)))


def _spread(columns: Array) -> Array:
    return np.asarray(abs(columns - np.median(columns, axis=0)).mean(axis=0))
