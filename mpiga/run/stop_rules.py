"""Rank 0's reading of the stop rules, and its choice of when to check them next."""

import math
from collections.abc import Iterable

import numpy as np

from mpiga.models import LocalPopulation
from mpiga.run.progress import Best
from mpiga.run.stop import Stop

_CHECK_SECONDS = 0.1  # Checks that are this far apart cost little, and still keep time.
_LONGEST_SPAN = 200  # This limits the steps between checks, in case they suddenly get slower.


class StopRules:
    """When the checks fall depends on the clock. So what a check decides must not change the search.

    Rules that need the results of all ranks are read only after every `checks_every` generations.
    """

    def __init__(self, stop: Stop, search: LocalPopulation, checks_every: int, shortest_span: int = 1) -> None:
        self.watches_best = stop.target is not None or stop.stall is not None
        self.are_steps_slow = True  # One more exchange in each then costs nothing.
        self._stop = stop
        self._search = search
        self._shortest_span = shortest_span
        self._steps = search.workspace.steps_per_generation
        self._fixed_steps = checks_every * self._steps
        self._reads_target_at_any_step = checks_every == 1
        self._target = -math.inf
        if stop.target is not None:
            ranking = search.workspace.ranking
            values = np.zeros((1, ranking.width))
            values[0, 0] = stop.target
            self._target = ranking.cost(values)[0]
        self._last_seconds: float | None = None

    @property
    def is_at_fixed_check(self) -> bool:
        return (self._search.step - 1) % self._fixed_steps == 0

    def reason_by_best(self, best: Best) -> str:
        stop = self._stop
        step = self._search.step - 1
        is_fixed = step % self._fixed_steps == 0
        if best.cost <= self._target and stop.target is not None and (is_fixed or self._reads_target_at_any_step):
            return f"reached the target {stop.target:g}"
        if stop.stall and is_fixed and step // self._steps + (-best.step // self._steps) >= stop.stall:
            return f"no improvement in {stop.stall} generations"
        return ""

    def reason(self, best: Best, seconds: float) -> str:
        """Why the run ends here, if it does. The budget is for the caller, who knows the next step's size."""
        stop = self._stop
        generation = self._search.generation
        if self._search.is_founding:
            return ""
        if reason := self.reason_by_best(best):
            return reason
        if stop.generations is not None and generation >= stop.generations:
            return f"completed {generation} generations"
        if stop.seconds and seconds >= stop.seconds:
            return f"searched for {stop.seconds:g} seconds"
        return ""

    def allowance(self, evaluations: int) -> float:
        return math.inf if self._stop.evaluations is None else self._stop.evaluations - evaluations

    def span_by_clock(self, last_span: int, seconds: float, seconds_left: float) -> float:
        """How many turns of the loop to take before the next check, going by the time that the last ones took."""
        then = self._last_seconds
        self._last_seconds = seconds
        if self._search.is_founding or then is None or not last_span:
            return 1
        each = max(seconds - then, 1e-9) / last_span
        self.are_steps_slow = each > _CHECK_SECONDS / 2
        wanted = max(_CHECK_SECONDS, self._shortest_span * each * 1.001)
        period = min(wanted, (self._stop.seconds or math.inf) - seconds, seconds_left / 2)
        return min(period / each, 4 * last_span, _LONGEST_SPAN)

    def span_by_steps(self, periods: Iterable[int | None], *, stops_at_fixed_checks: bool) -> float:
        """The steps to the last generation, or to the next multiple of any of these periods in generations."""
        done = self._search.step - 1
        lengths = [self._steps * period for period in periods if period] + [self._fixed_steps] * stops_at_fixed_checks
        to_end = math.inf if self._stop.generations is None else self._stop.generations * self._steps - done
        return min([to_end, *(length - done % length for length in lengths)])

    def share_done(self, evaluations: int, seconds: float) -> float | None:
        """By the nearest of the limits that can be foreseen."""
        stop = self._stop
        generation = max(self._search.step - 1, 0) / self._steps
        pairs = ((generation, stop.generations), (evaluations, stop.evaluations), (seconds, stop.seconds))
        return max((min(done / limit, 1.0) for done, limit in pairs if limit), default=None)
