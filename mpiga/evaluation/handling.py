"""How the objective is called. In a job these keys belong to [problem]."""

from typing import Annotated, Literal, Self

from pydantic import Field, PlainValidator, PositiveFloat, model_validator

from mpiga.core.settings import AnyCase, Count, Natural, SettingError, Settings, UserFunction
from mpiga.evaluation.scenarios import Combine, Mean, Scenario, scenarios_of

# None of these changes what a point is worth, so a resume may change them.
FREE = (
    "timeout",
    "overdue",
    "isolate",
    "on_failure",
    "retries",
    "cache",
    "ranks_per_evaluation",
    "finalists",
    "final_repeats",
)
_USUAL_CACHE = 100_000


class Handling(Settings):
    # By default an exception stops the run, and a failed command, a crash or a time-out ranks last.
    on_failure: AnyCase[Literal["stop", "retry", "rank_last"]] | None = None
    retries: Annotated[int, Field(ge=0, le=1000)] | None = None  # before that applies; by default 2 for "retry", else 0
    timeout: Annotated[float, Field(gt=0, le=1e9)] | None = None  # seconds
    overdue: PositiveFloat | None = None  # seconds until an evaluation is reported; by default ten usual ones
    isolate: bool = False
    cache: bool | Natural = False  # or how many genomes it holds
    noisy: bool = False
    repeats: Annotated[int, Field(ge=1, le=100_000)] = 1
    finalists: Annotated[int, Field(ge=0, le=10_000)] = 5
    final_repeats: Annotated[int, Field(ge=2, le=100_000)] = 10
    setup: UserFunction | None = None
    ranks_per_evaluation: Count = 1
    scenarios: Annotated[tuple[Scenario, ...] | None, PlainValidator(scenarios_of)] = None
    combine: Combine | None = None  # By default it is the mean.

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.repeats > 1 and not self.noisy:
            raise SettingError("repeats are for an objective with noisy = true")
        if self.noisy and self.cache:
            raise SettingError("a cache would freeze the noise of a noisy objective; use one or the other")
        if self.combine and not self.scenarios:
            raise SettingError("combine needs scenarios")
        if self.scenarios and not self.combine:
            vars(self)["combine"] = Mean()
        return self

    @property
    def cases(self) -> int:
        return len(self.scenarios) if self.scenarios else 1

    @property
    def calls(self) -> int:
        """Of one evaluation. They are numbered by scenario first, and then by repeat."""
        return self.cases * self.repeats

    @property
    def attempts(self) -> int:
        return 1 + (2 * (self.on_failure == "retry") if self.retries is None else self.retries)

    @property
    def cache_size(self) -> int:
        return _USUAL_CACHE if self.cache is True else int(self.cache)

    @property
    def is_isolated(self) -> bool:
        """For a Python function. Only a process can be ended at a time-out."""
        return self.isolate or self.timeout is not None
