"""Rank 0's reading of the stop rule, and its choice of when the owners meet next."""

import math

import numpy as np

from mpiga.ranking import Ranking
from mpiga.run.record import Best
from mpiga.run.stop import Stop

_MEETING_SECONDS = 0.1  # between meetings, so that they cost little and still keep time
_LONGEST_SPAN = 200  # steps, in case they suddenly get slower


class Referee:
    """When the owners meet depends on the clock. So what a meeting decides must not change the search."""

    def __init__(self, stop: Stop, ranking: Ranking, settles_every: int) -> None:
        self.stop, self.settles_every = stop, settles_every
        self.watches_best = stop.target is not None or stop.stall is not None
        self._target = -math.inf if stop.target is None else ranking.cost(np.array([[stop.target]]))[0]
        self._last_meeting: tuple[int, float] | None = None

    def settled(self, generation: int, best: Best) -> str:
        """Which of the rules that need everyone's news is met, if any is."""
        if generation % self.settles_every == 0:
            if self.stop.target is not None and best.cost <= self._target:
                return f"reached the target {self.stop.target:g}"
            if self.stop.stall and generation - best.step >= self.stop.stall:
                return f"no improvement in {self.stop.stall} generations"
        return ""

    def reason(self, generation: int, best: Best, seconds: float) -> str:
        """Why the run ends here, if it does. The budget is for the caller, who knows the next step's size."""
        stop = self.stop
        if generation < 0:
            return ""
        if reason := self.settled(generation, best):
            return reason
        if stop.generations is not None and generation >= stop.generations:
            return f"completed {stop.generations} generations"
        if stop.seconds and seconds >= stop.seconds:
            return f"searched for {stop.seconds:g} seconds"
        return ""

    def allowance(self, evaluations: int) -> float:
        return math.inf if self.stop.evaluations is None else self.stop.evaluations - evaluations

    def next_meeting(self, generation: int, seconds: float, *, every_settling: bool) -> float:
        """The latest generation after which to meet."""
        span, (before, then) = 1.0, self._last_meeting or (generation, seconds)
        self._last_meeting = generation, seconds
        if generation > before:
            period = min(_MEETING_SECONDS, (self.stop.seconds or math.inf) - seconds)
            steps = generation - before
            span = min(steps * period / max(seconds - then, 1e-9), 4 * steps, _LONGEST_SPAN)
        if every_settling:
            span = min(span, self.settles_every - generation % self.settles_every)
        last = math.inf if self.stop.generations is None else self.stop.generations
        return min(generation + max(1, int(span)), last)

    def progress(self, generation: int, evaluations: int, seconds: float) -> float | None:
        """The share that is done, by the nearest of the limits that can be foreseen."""
        stop = self.stop
        pairs = ((generation, stop.generations), (evaluations, stop.evaluations), (seconds, stop.seconds))
        return max((min(done / limit, 1.0) for done, limit in pairs if limit), default=None)
