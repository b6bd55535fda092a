"""Rank 0's reading of the stop rule, and its choice of when the owners meet next."""

import math

import numpy as np

from mpiga.run.evolution import Evolution
from mpiga.run.progress import Best
from mpiga.run.stop import Stop

_MEETING_SECONDS = 0.1  # between meetings, so that they cost little and still keep time
_LONGEST_SPAN = 200  # steps, in case they suddenly get slower


class StopCheck:
    """When the owners meet depends on the clock. So what a meeting decides must not change the search."""

    def __init__(self, stop: Stop, evolution: Evolution, settles_every: int, shortest_span: int = 1) -> None:
        self._shortest_span = shortest_span
        self.stop, self._evolution, self._steps = stop, evolution, evolution.steps_per_generation
        self._settling_steps, self._target_at_any_step = settles_every * self._steps, settles_every == 1
        self.watches_best = stop.target is not None or stop.stall is not None
        self._target = -math.inf
        if stop.target is not None:
            self._target = evolution.ranking.cost(np.array([[stop.target, 0.0][: evolution.ranking.width]]))[0]
        self.are_steps_slow = True  # enough for one more exchange in each to cost nothing
        self._last_meeting: tuple[int, float] | None = None

    @property
    def is_settling(self) -> bool:
        """Whether rules that need everyone's news are read now."""
        return (self._evolution.step - 1) % self._settling_steps == 0

    def settled(self, best: Best) -> str:
        """Which of those rules is met, if any is."""
        stop, is_settling = self.stop, self.is_settling
        if best.cost <= self._target and stop.target is not None and (is_settling or self._target_at_any_step):
            return f"reached the target {stop.target:g}"
        if stop.stall and is_settling and self._evolution.generation + (-best.step // self._steps) >= stop.stall:
            return f"no improvement in {stop.stall} generations"
        return ""

    def reason(self, best: Best, seconds: float) -> str:
        """Why the run ends here, if it does. The budget is for the caller, who knows the next step's size."""
        stop, generation = self.stop, self._evolution.generation
        if self._evolution.colony.is_founding:
            return ""
        if reason := self.settled(best):
            return reason
        if stop.generations is not None and generation >= stop.generations:
            return f"completed {generation} generations"
        if stop.seconds and seconds >= stop.seconds:
            return f"searched for {stop.seconds:g} seconds"
        return ""

    def allowance(self, evaluations: int) -> float:
        return math.inf if self.stop.evaluations is None else self.stop.evaluations - evaluations

    def span(self, seconds: float, seconds_left: float, *periods: int | None, every_settling: bool) -> int:
        """How many steps to take before the next meeting, at most. One also falls on each multiple of the periods."""
        done = self._evolution.step - 1
        span, (before, then) = 1.0, self._last_meeting or (done, seconds)
        self._last_meeting = done, seconds
        if self._evolution.colony.is_founding:
            return 1
        if done > before:
            each = max(seconds - then, 1e-9) / (done - before)
            self.are_steps_slow, relaxed = each > _MEETING_SECONDS / 2, self._shortest_span * each * 1.001
            period = min(max(_MEETING_SECONDS, relaxed), (self.stop.seconds or math.inf) - seconds, seconds_left / 2)
            span = min(period / each, 4 * (done - before), _LONGEST_SPAN)
        for steps in (
            *(self._steps * period for period in periods if period),
            *[self._settling_steps] * every_settling,
        ):
            span = min(span, steps - done % steps)
        if self.stop.generations is not None:
            span = min(span, self.stop.generations * self._steps - done)
        return max(1, int(span))

    def progress(self, evaluations: int, seconds: float) -> float | None:
        """The share that is done, by the nearest of the limits that can be foreseen."""
        stop, generation = self.stop, max(self._evolution.step - 1, 0) / self._steps
        pairs = ((generation, stop.generations), (evaluations, stop.evaluations), (seconds, stop.seconds))
        return max((min(done / limit, 1.0) for done, limit in pairs if limit), default=None)
