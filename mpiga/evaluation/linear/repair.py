"""The repair that moves a point onto the linear constraints."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.limits import Limits
from mpiga.core.streams import SAMPLING, keys_for
from mpiga.core.threads import one_thread
from mpiga.evaluation.constraint_forms import Computed, Linear, row_sums
from mpiga.evaluation.linear.polytope import Polytope
from mpiga.evaluation.linear.projection import project
from mpiga.evaluation.linear.variables import OTHER_FORM, Variables
from mpiga.evaluation.linear.whole import project_whole
from mpiga.spaces import Space

_TRIALS = 8  # random points that are repaired before a run starts
_PASSES = 2  # Storing a value as its logarithm may take the point outside again.
_BLOCK = 2**16  # products that are held at once


def linear_repair(
    space: Space, functions: Sequence[Computed], widths: Sequence[int], limits: Limits
) -> LinearRepair | None:
    """For those of the `functions` that are linear. The functions have the last of the `limits`."""
    starts = itertools.accumulate(widths, initial=len(limits) - sum(widths))
    linear = [(form, start) for form, start in zip(functions, starts, strict=False) if isinstance(form, Linear)]
    if not linear:
        return None
    own_limits = Limits(limit for form, start in linear for limit in limits.each[start : start + len(form.A)])
    return LinearRepair(space, [form for form, _ in linear], own_limits)


class LinearRepair:
    """It tests each point as that will be recorded, so no error of a solver lets a violation through.

    Constraints that it cannot keep are refused when it is made.
    """

    def __init__(self, space: Space, forms: Sequence[Linear], limits: Limits) -> None:
        for length in {len(row) for form in forms for row in form.A or [()]} - {space.size}:
            raise InputError(f"constraints: A should have a column for each of the {space.size} values, not {length}")
        self._limits = limits
        matrix = np.concatenate([form.matrix for form in forms])
        self._variables = Variables(space, matrix.any(axis=0))
        lb, ub = np.concatenate([form.ends(len(form.A)) for form in forms], axis=1)
        self._polytope = Polytope(matrix, lb, ub, self._variables.low, self._variables.high)
        self._known = self._try_out(space)

    def __call__(self, first: Callable[[Array, Array], None], genes: Array, keys: Array) -> None:
        """In place, after the repair `first`."""
        first(genes, keys)
        if len(left := self._move(genes)):  # A solver has given up, which is rare.
            known = np.array([self._nearest_known(point) for point in self._variables.of(genes[left])])
            genes[left] = self._variables.genomes(known, genes[left])
            if len(self._move(genes)):
                raise InputError(f"constraints: a point cannot be made to meet the linear constraints; {OTHER_FORM}")

    def _move(self, genes: Array) -> Array:
        """Returns the rows that still violate a constraint."""
        rows = np.flatnonzero(~self.holds(genes))
        for _ in range(_PASSES):
            if len(rows):
                nearest = self._nearest(self._variables.of(genes[rows]))
                genes[rows] = self._variables.genomes(nearest, genes[rows])
                rows = rows[~self.holds(genes[rows])]
        return rows

    def holds(self, genes: Array) -> Array:
        points = self._variables.of(genes)
        holds = np.empty(len(points), bool)
        block = 1 + _BLOCK // self._polytope.matrix.size
        for start in range(0, len(points), block):
            some = points[start : start + block]
            is_recorded_as_met = self._limits.violation(row_sums(self._polytope.matrix, some)) == 0
            holds[start : start + block] = is_recorded_as_met & ~self._polytope.violated(some).any(axis=1)
        return holds

    def _nearest(self, points: Array) -> Array:
        import scipy.optimize  # noqa: F401  # Its BLAS must be loaded in order to be limited.

        is_whole = self._variables.is_whole
        with one_thread(), np.errstate(all="ignore"):
            if is_whole.any():
                return np.array([project_whole(self._polytope, is_whole, point) for point in points])
            return np.array([project(self._polytope, point) for point in points])

    def _nearest_known(self, point: Array) -> Array:
        spans = self._polytope.spans
        shares = (self._known - point) / np.where(spans > 0, spans, 1)
        return np.asarray(self._known[(shares**2).sum(axis=1).argmin()])

    def _try_out(self, space: Space) -> Array:
        """Returns some points that meet the constraints, which are the same in every run."""
        genes = space.sample(keys_for(0, SAMPLING, 0, np.arange(_TRIALS)))
        failures = len(self._move(genes))
        points = self._variables.of(genes)
        is_inside = ~self._polytope.violated(points).any(axis=1)
        if not is_inside.any():
            raise InputError(
                "constraints: no point was found that meets both the bounds and the linear constraints; "
                "check lb and ub, and write any equality as one row with lb equal to ub"
            )
        self._check_tolerance(points[is_inside])
        if failures:
            raise InputError(
                "constraints: the linear constraints leave too little room to be kept at every point; "
                f"write any equality as one row with lb equal to ub, or {OTHER_FORM}"
            )
        return points

    def _check_tolerance(self, points: Array) -> None:
        """Only sums of whole numbers can be exact."""
        polytope = self._polytope
        is_real = (polytope.spans > 0) & ~self._variables.is_whole
        errors = polytope.rounding(points).max(axis=0)
        for row in np.flatnonzero(polytope.is_equality & polytope.matrix[:, is_real].any(axis=1)):
            name, low, high, _ = self._limits.each[row]
            if (high - low) / 2 < errors[row]:
                raise InputError(f"tolerance: {name} holds only to rounding, so give it {2 * errors[row]:.0e} or more")
