"""Rates and steps that change with the generation t, which is 0 as the first population breeds."""

import reprlib
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PositiveFloat, TypeAdapter, WrapValidator

from mpiga.core.errors import InputError
from mpiga.core.settings import Choice, Count, Probability, UserFunction

__all__ = ["Constant", "Custom", "Exponential", "Fogarty", "Linear", "PerBit", "Schedule"]


class Schedule(Choice):
    @abstractmethod
    def at(self, generation: int) -> Any: ...


class Constant(Schedule):
    """The same as the plain number `value`."""

    kind = "constant"

    value: float

    def at(self, generation: int) -> float:
        return self.value


class _Ramp(Schedule):
    start: float
    end: float
    horizon: Count

    def at(self, generation: int) -> float:
        # Rounding must not take a rate past its larger end.
        return min(self.between(min(generation / self.horizon, 1)), max(self.start, self.end))

    @abstractmethod
    def between(self, done: float) -> float: ...


class Linear(_Ramp):
    """From `start` to `end` in equal steps over `horizon` generations, then `end`."""

    kind = "linear"

    def between(self, done: float) -> float:
        return self.start * (1 - done) + self.end * done


class Exponential(_Ramp):
    """From `start` to `end` by equal factors over `horizon` generations, then `end`."""

    kind = "exponential"

    start: PositiveFloat
    end: PositiveFloat

    def between(self, done: float) -> float:
        return float(self.start ** (1 - done) * self.end**done)


class Fogarty(Schedule):
    """1/240 + 0.11375 / 2^t"""

    kind = "fogarty"

    def at(self, generation: int) -> float:
        return 1 / 240 + 0.11375 * 0.5**generation


class PerBit(Schedule):
    """For `bit_flip`: `rate` for the least significant bit of each parameter, halved for each bit above it."""

    kind = "per_bit"

    rate: Probability = 0.3528

    def at(self, generation: int) -> PerBit:
        return self


class Custom(Schedule):
    """`function(t)` returns the value."""

    kind = "custom"

    function: UserFunction

    def at(self, generation: int) -> float:
        value = self.function.call(generation)
        try:
            return float(value)
        except TypeError, ValueError, OverflowError:
            raise InputError(
                f"the schedule {self.function.name} should return a number (got {reprlib.repr(value)})"
            ) from None


def _number_or_schedule(value: Any, number: Callable[[Any], Any]) -> Any:
    is_name = isinstance(value, str) and (value[:1].isalpha() or ":" in value)
    if is_name or isinstance(value, Schedule | Mapping) or callable(value):
        return TypeAdapter(Schedule).validate_python(value)
    return number(value)


# Kernels only ever see numbers: see `Operator.at`.
if TYPE_CHECKING:
    type Rate = Any
    type Step = Any
    type Index = Any
else:
    from pydantic import NonNegativeFloat

    Rate, Step, Index = (
        Annotated[number, WrapValidator(_number_or_schedule)]
        for number in (Probability, PositiveFloat, NonNegativeFloat)
    )
