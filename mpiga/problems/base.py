from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.ranking import Goal
from mpiga.core.settings import Choice
from mpiga.evaluation.calls import BatchMode


class Builtin(Choice):
    """A test function of any number of genes. It takes a point in each row, or one point."""

    batch: ClassVar[BatchMode] = True
    goal: ClassVar[Goal] = "minimize"
    space: ClassVar[dict[str, Any]]  # what a job's [space] table may leave out
    dtype: ClassVar[Any] = np.float64

    def __call__(self, points: ArrayLike) -> Any:
        given = np.asarray(points)
        rows = np.ascontiguousarray(given[None] if given.ndim == 1 else given, self.dtype)
        if rows.ndim != 2 or not rows.shape[1]:
            raise InputError(f"{self.kind} takes a point, or one in each row (got shape {given.shape})")
        self.check(rows.shape[1])
        values = np.empty(len(rows))
        self.fill(rows, values)
        return values[0] if given.ndim == 1 else values

    def check(self, size: int) -> None:
        """Refuse a number of genes that the function is not defined for."""

    @abstractmethod
    def fill(self, x: Array, values: Array) -> None: ...


def reals(limit: float) -> dict[str, Any]:
    return {"kind": "reals", "bounds": [-limit, limit]}
