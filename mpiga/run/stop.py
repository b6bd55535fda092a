"""When a run ends, and how often it is saved."""

from typing import Self

from pydantic import PositiveFloat

from mpiga.core.settings import Count, Natural, Settings, UserFunction


class Stop(Settings):
    """The first rule that is met ends the run. With none, the algorithm gives a `stall` and `generations`."""

    generations: Natural | None = None  # after the first population, which is generation 0
    evaluations: Count | None = None
    seconds: PositiveFloat | None = None  # of search, summed over resumes
    target: float | None = None  # a value at least this good
    stall: Count | None = None  # generations without a new best
    rule: UserFunction | None = None  # gets the result so far, and returns True to stop

    def resolve(self, usual: dict[str, int]) -> Self:
        if any(rule is not None for rule in self.describe().values()):
            return self
        return self.model_copy(update=usual)


class Checkpoint(Settings):
    """A run is always saved when it ends. With no period, it is saved as often as takes under 1% of its time."""

    seconds: PositiveFloat | None = None
    generations: Count | None = None
