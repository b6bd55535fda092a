"""What the default searches for numbers have in common."""

from typing import Annotated

import numpy as np
from pydantic import Field

from mpiga.algorithms.adaptive import Adaptive
from mpiga.algorithms.adaptive.embedding import axes_of
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.operators import Scope
from mpiga.spaces import Box

_MOST_MODELLED = 100  # genes


class ModelAssisted(Adaptive):
    """It offers any count of candidates at any time, so a resume may change its `population`."""

    spaces = (Box,)
    needs_whole_steps = False

    population: Annotated[int, Field(ge=1, lt=2**62)] = 16
    effort: Annotated[float, Field(ge=0, le=1e6)] = 1.0

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if isinstance(scope.space, Box) and not len(axes_of(scope.space)):
            other = "nsga2" if self.takes_several_objectives else "climber"
            raise InputError(f"{self.kind} needs a number that can vary; {other} needs none")

    @property
    def _is_modelled(self) -> bool:
        return bool(self.effort > 0 and self.space.size <= _MOST_MODELLED)


def zeros(genes: Array, step: int = 0) -> Array:
    """A `Column` for candidates that the strategy has not proposed."""
    return np.zeros(len(genes), np.int64)
