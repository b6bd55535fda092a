"""How a trust region moves, grows and shrinks, and when it starts again."""

import math

import numpy as np

from mpiga.algorithms.adaptive.embedding import axes_of
from mpiga.algorithms.surrogate.allowance import Allowance
from mpiga.algorithms.surrogate.archive import Archive
from mpiga.algorithms.surrogate.member import Staged
from mpiga.algorithms.surrogate.region.forecast import AT_RADIUS, Forecast, are_usable, forecast
from mpiga.algorithms.surrogate.region.frame import Frame
from mpiga.algorithms.surrogate.region.subproblem import HIGHEST_PRICE
from mpiga.core.arrays import Array
from mpiga.core.threads import one_thread
from mpiga.spaces import Box

# Radii are shares of the ranges.
_FIRST_RADIUS = 0.25
_RADIUS_AT_LEADER = 0.02
_LARGEST_RADIUS = 0.5
_SMALLEST_RADIUS = 1e-9
_PRECISION = 1e-10  # It has converged when it expects no more gain than a step of this length would bring.
_FREE_VIOLATION = 0.2  # Above this, the violation may not grow.
_ENOUGH_BACK = 0.6  # A stage can end with this share of its points.
_GROWTH = 1.8  # After a step that brings half of the expected gain, the radius is so many times its length.
_SLIGHT_GROWTH = 1.1  # This is for a step that brings less.
_SHRINKING = 0.5  # This is for one that brings nothing.
_WINDOW = 5  # Progress is judged over so many stages.


class TrustRegion(Staged):
    """A stage has the steps that the models favor, and points around the best of them to improve the models.

    The center moves to the point with the least *merit*: the objective, plus a price times the summed excess.
    """

    share = 2.0

    def __init__(self, archive: Archive, space: Box, allowance: Allowance, size: int, *, follows_leader: bool) -> None:
        """One that `follows_leader` begins there whenever another member has set the record."""
        super().__init__(archive, size)
        self._space = space
        self._allowance = allowance
        self._follows_leader = follows_leader
        self._n = len(axes_of(space))
        self.state["own_record"] = math.inf
        self._start_at(archive.state["leader"], None, _FIRST_RADIUS)

    @property
    def room(self) -> int:
        return super().room if self.state["handed"] or self._allowance.is_open else 0

    def begin(self, rng: np.random.Generator) -> None:
        archive = self._archive
        if self._follows_leader and not self.state["ended"] and len(rows := archive.successes()):
            self._start_at(archive.genes[rows[:1]], archive.values[rows[0]], _FIRST_RADIUS)
        elif self._follows_leader and archive.feasible_record < self.state["own_record"]:
            self._start_at(archive.state["leader"], archive.state["leader_values"][0], _RADIUS_AT_LEADER)
        else:
            self._start_at(archive.random_origin(rng), None, _FIRST_RADIUS)
        self.state["own_record"] = archive.feasible_record

    def _start_at(self, center: Array, values: Array | None, radius: float) -> None:
        """With no `values`, the center is yet to be evaluated, and the attempt must beat the record to be of use."""
        width = self._archive.values.shape[1]
        self.state |= {
            "center": center.copy(),
            "center_values": np.full(width, np.nan) if values is None else values.copy(),
            "radius": radius,
            "shape": np.ones(self._n),  # Each axis has this share of the radius.
            "rival": self._archive.feasible_record if values is None else math.inf,
            "least_cost": math.inf,
            "blind_stages": 0,  # So many have had no model.
            "gains": np.empty(0),  # of the latest stages, in the objective's own unit
            "excess_ratios": np.empty(0),  # of each of their centers to the one before
            # The rest is about the present stage.
            "has_model": False,
            "units": np.ones(width),
            "price": 0.0,
            "length": 0.0,  # of the best step
            "expected_merit": 0.0,
            "bends": np.ones(self._n),
        }

    @property
    def _frame(self) -> Frame:
        return Frame(self._space, self.state["center"], self.state["radius"] * self.state["shape"])

    def _plan(self, rng: np.random.Generator) -> Array:
        import scipy.optimize  # noqa: F401  # Its BLAS must be loaded in order to be limited.

        state = self.state
        frame = self._frame
        self._allowance.spend(1)
        has_center = are_usable(state["center_values"])
        with one_thread(), np.errstate(all="ignore"):
            found = forecast(frame, state["center_values"], state["radius"], self._archive) if has_center else None
            state["has_model"] = bool(found and np.isfinite(found.trials).all() and found.units.min() > 0)
            if found and state["has_model"]:
                self._expect(found)
                distance = 0.5 * max(state["length"], 0.1)
                trials = self._archive.unknown(frame.genes_at(found.trials))
                around = frame.around(found.best.step, distance, self._size - len(trials), rng)
                return np.vstack([trials, frame.genes_at(around)])
            steps = frame.around(np.zeros(self._n), 1.0, self._size, rng)
        steps[0] *= has_center  # A center that has no values is evaluated first.
        return frame.genes_at(steps)

    def _expect(self, found: Forecast) -> None:
        """The price falls only by degrees, or the center would go to and fro across a limit."""
        state = self.state
        price = max(2 * found.price, 0.6 * min(state["price"], 50), 0.5)
        state.update(price=price, units=found.units, bends=found.bends, length=float(abs(found.best.step).max()))
        state["expected_merit"] = float(found.best.objective + price * found.best.excess)

    def _is_enough(self, is_back: Array) -> bool:
        """It waits for the best step, but not for the slowest of the others."""
        return bool(is_back[0] and is_back.mean() >= _ENOUGH_BACK)

    def _conclude(self, genes: Array, costs: Array, values: Array) -> bool:
        state = self.state
        state["least_cost"] = min(state["least_cost"], float(costs.min()))
        state["own_record"] = min(state["own_record"], state["least_cost"])
        genes = np.vstack([state["center"], genes])
        values = np.vstack([state["center_values"], values])
        with np.errstate(all="ignore"):
            return self._move(genes, values) if state["has_model"] else self._go_on_blind(genes, values)

    def _go_on_blind(self, genes: Array, values: Array) -> bool:
        """After a stage with no model. The center stays, unless it has failed. Returns whether the attempt is over."""
        state = self.state
        is_usable = are_usable(values)
        first = is_usable.argmax()
        state.update(center=genes[first : first + 1], center_values=values[first])
        state["blind_stages"] += 1
        if is_usable.mean() < 0.3:
            state["radius"] /= 2
        return not is_usable.any() or state["blind_stages"] > 5 + self._n // 2

    def _move(self, genes: Array, values: Array) -> bool:
        """The first row is the center. Returns whether the attempt is over."""
        state = self.state
        units = state["units"]
        radius = state["radius"]
        excesses = (np.maximum(self._archive.ranking.limits.excess(values[:, 1:]), 0) / units[1:]).sum(axis=1)
        merits = (values[:, 0] - values[0, 0]) / units[0] + state["price"] * excesses
        # Units change from stage to stage, so merit alone could lead in circles among poor points.
        violations = self._archive.violations(values)
        is_allowed = are_usable(values) & (violations <= max(violations[0], _FREE_VIOLATION))
        best = np.where(is_allowed, merits, np.inf).argmin()
        gain = merits[0] - merits[best]
        hoped = merits[0] - state["expected_merit"]
        if best:
            length = abs(self._frame.steps_to(genes[best : best + 1])).max()
            self._resize(length * (_GROWTH if gain > hoped / 2 else _SLIGHT_GROWTH))
        else:
            self._resize(min(state["length"], 1) * _SHRINKING)
        state.update(center=genes[best : best + 1], center_values=values[best])
        unit = units[0] if units[0] < np.inf else 0.0
        ratio = excesses[best] / excesses[0] if excesses[0] > 0 else 0.0
        state["gains"] = np.append(state["gains"], gain * unit)[-_WINDOW:]
        state["excess_ratios"] = np.append(state["excess_ratios"], ratio)[-_WINDOW:]
        objective = values[best, 0]
        slack = 1e-11 * abs(objective) + _PRECISION * unit / radius
        # The first model rests on others' points, which may never have varied some axis.
        has_converged = (
            len(state["gains"]) > 1 and hoped * radius < _PRECISION and state["least_cost"] <= objective + slack
        )
        return bool(has_converged or state["radius"] < _SMALLEST_RADIUS or self._is_hopeless(objective))

    def _resize(self, factor: float) -> None:
        """The more curved an axis is, the shorter its radius becomes."""
        state = self.state
        bends = state["bends"] / state["shape"] ** 2  # These are for a whole range.
        suited = (bends / (bends.max() or 1) + 1e-3) ** -0.3
        shape = state["shape"] * (suited / state["shape"]) ** 0.4
        shape /= shape.max()
        for_same_volume = math.exp(np.log(state["shape"] / shape).mean())
        radius = state["radius"] * max(factor, 0.1) * for_same_volume
        state.update(shape=shape, radius=float(min(radius, _LARGEST_RADIUS)))

    def _is_hopeless(self, objective: float) -> bool:
        """It finds no way to the feasible region, or at its pace it will not reach the record."""
        state = self.state
        gains = state["gains"]
        gap = objective - state["rival"]
        is_settling = len(gains) >= 2 and state["length"] < AT_RADIUS  # The models have an optimum within the radius.
        latest_gain = gains[-1] if state["length"] < 0.1 else gains[-2:].sum()
        if is_settling and gap > 3 * latest_gain:
            return True
        is_barred = state["price"] >= HIGHEST_PRICE and state["excess_ratios"].prod() > 0.7
        return bool(len(gains) == _WINDOW and (is_barred or gap > 10 * gains.sum()))
