"""The forms in which users give constraints, and the limits that each stands for."""

import itertools
import math
import re
import reprlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError, unknown
from mpiga.core.functions import Function
from mpiga.core.limits import Limit, Limits
from mpiga.core.settings import SettingError, Settings, UserFunction

DEFAULT_TOLERANCE = 1e-4
_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*"
_COMPARISON = re.compile(rf"\s*(<=?|>=?|==?|≤|≥){_NUMBER}", re.IGNORECASE)
_RANGE = re.compile(rf"\s*between{_NUMBER}and{_NUMBER}", re.IGNORECASE)
_SIGNS = re.compile("[<>≤≥]|==")
_EXAMPLES = '">= 75", "<= 2.5e-3", "== 0" or "between 1 and 3"'


def _ends(given: Any) -> tuple[Any, ...]:
    return tuple(np.ravel(given).tolist())


def _rows(given: Any) -> Any:
    try:
        return np.atleast_2d(given.toarray() if hasattr(given, "toarray") else given).tolist()
    except ValueError:
        raise SettingError("should have rows of equal length") from None


type _Ends = Annotated[tuple[Annotated[float, Field(allow_inf_nan=True)], ...], BeforeValidator(_ends)]


class Bounded(Settings):
    """Values that must lie from `lb` to `ub`, as SciPy has them. Each of the two is one number, or one for each."""

    lb: _Ends = Field(default=(-math.inf,), kw_only=True)
    ub: _Ends = Field(default=(math.inf,), kw_only=True)

    @property
    def name(self) -> str:
        raise NotImplementedError

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        low, high = self.ends(max(len(self.lb), len(self.ub)))
        if not ((low <= high) & (low < math.inf) & (high > -math.inf)).all():
            raise SettingError("lb should be at most ub, with some finite number from one to the other")
        return self

    def ends(self, count: int) -> tuple[Array, Array]:
        if not {len(self.lb), len(self.ub)} <= {1, count}:
            given = f"{len(self.lb)} and {len(self.ub)}"
            raise SettingError(f"lb and ub should each have one number, or {count} for {self.name} (got {given})")
        return np.broadcast_to(self.lb, count), np.broadcast_to(self.ub, count)

    def describe(self) -> dict[str, Any]:
        """JSON has no infinity, so that is written as text."""
        ends = {"lb": self.lb, "ub": self.ub}
        return super().describe() | {key: [e if math.isfinite(e) else str(e) for e in it] for key, it in ends.items()}


class Nonlinear(Bounded):
    fun: UserFunction

    @property
    def name(self) -> str:
        return str(self.fun.name)

    @property
    def call(self) -> Callable[[Any], Any]:
        return self.fun.call  # type: ignore[no-any-return]


class Linear(Bounded):
    A: Annotated[tuple[tuple[float, ...], ...], BeforeValidator(_rows)]

    @model_validator(mode="after")
    def _has_ends_for_rows(self) -> Self:
        self.ends(len(self.A))
        return self

    @property
    def name(self) -> str:
        return "linear"

    @cached_property
    def matrix(self) -> Array:
        return np.array(self.A)

    def call(self, x: Any) -> Array:
        if isinstance(x, dict):  # A parameter with a column of zeros need not be a number.
            x = [value if is_used else 0 for value, is_used in zip(x.values(), self.matrix.any(axis=0), strict=True)]
        return row_sums(self.matrix, np.array(x, np.float64))


def row_sums(matrix: Array, points: Array) -> Array:
    """For one point or several. It does not use BLAS, whose rounding may depend on their count and on the threads."""
    return np.asarray((matrix * points[..., None, :]).sum(axis=-1))


type Computed = Function | Bounded  # mpiga calls these itself.
type Form = str | dict[str, str] | Computed  # A name or a table of specifications is for what the objective returns.
type Tolerance = float | Mapping[str, float] | None


def form_of(given: Any) -> Form:
    if isinstance(given, Function | Bounded):
        return given
    if isinstance(given, str) and ":" not in given:
        if _SIGNS.search(given):  # As a name it would stand for "<= 0", whatever it says.
            raise SettingError(f'should give a name and its limit apart, as {{"gain": ">= 75"}} (got {given!r})')
        return given
    if hasattr(given, "lb"):  # It is one of SciPy's objects.
        if not (keys := [key for key in ("A", "fun") if hasattr(given, key)]):
            raise SettingError("cannot be Bounds, which belong to the space")
        given = {key: getattr(given, key) for key in (*keys, "lb", "ub")}
    if isinstance(given, Mapping):
        return _form_of_table(given)
    if not (callable(given) or isinstance(given, str)):
        forms = 'a function, a name, specifications such as {"gain": ">= 75"}, a list of those, or a count'
        raise SettingError(f"should be {forms} (got {reprlib.repr(given)})")
    return Function(given)


def _form_of_table(given: Mapping[Any, Any]) -> Form:
    """A key with a specification is a name, even if SciPy has an argument of that name."""
    for key in given:
        if not (isinstance(key, str) and key.strip()):
            raise SettingError(f"should have names as its keys (got {reprlib.repr(key)})")
    arguments = {key.lower(): value for key, value in given.items() if not _is_specification(value)}
    if {"type", "fun"} <= arguments.keys():
        raise SettingError("cannot be SciPy's dicts; write NonlinearConstraint(fun, 0, np.inf) for 'ineq'")
    has_ends = bool(arguments.keys() & {"lb", "ub"})
    if has_ends and "a" in arguments:
        return Linear(**given)
    if has_ends and "fun" in arguments:
        return Nonlinear(**given)
    if has_ends or "fun" in arguments or isinstance(arguments.get("a"), list | np.ndarray):
        raise SettingError("needs A or fun, together with lb, ub or both")
    for name, text in given.items():
        _limit_of(name, text)
    return dict(given)


def _is_specification(text: Any) -> bool:
    return isinstance(text, str) and bool(_RANGE.fullmatch(text) or _COMPARISON.fullmatch(text))


def returned_names(forms: Sequence[Form]) -> tuple[str, ...]:
    return tuple(limit.name for limit in _returned_limits(forms))


def computed(forms: Sequence[Form]) -> list[Computed]:
    return [form for form in forms if isinstance(form, Function | Bounded)]


def limits_of(
    forms: Sequence[Form], widths: Sequence[int], tolerance: Tolerance, objectives: Collection[str] = ()
) -> Limits:
    """Those of the returned values come first. Each computed form has so many values as its place in `widths` says."""
    exact = [*_returned_limits(forms)]
    exact += _computed_limits(computed(forms), widths, [limit.name for limit in exact], objectives)
    by_name = tolerance if isinstance(tolerance, Mapping) else {}
    common = DEFAULT_TOLERANCE if tolerance is None or isinstance(tolerance, Mapping) else tolerance

    def widened(limit: Limit) -> Limit:
        room = by_name.get(limit.name, common) if limit.low == limit.high else 0.0
        if not room:
            return limit
        return Limit(limit.name, limit.low - room, limit.high + room, f"{limit.specification} ± {room:.12g}")

    return Limits(map(widened, exact))


def check_tolerance(
    forms: Sequence[Form], widths: Sequence[int], tolerance: Tolerance, objectives: Collection[str] = ()
) -> None:
    exact = limits_of(forms, widths, 0.0, objectives)
    equalities = [limit.name for limit in exact.each if limit.low == limit.high]
    for name in tolerance if isinstance(tolerance, Mapping) else ():
        if name not in equalities:
            raise InputError(f"tolerance: {unknown('equality', name, equalities)}")


def _returned_limits(forms: Sequence[Form]) -> Iterator[Limit]:
    for form in forms:
        if isinstance(form, str):
            yield Limit(form)
        elif isinstance(form, dict):
            yield from map(_limit_of, form, form.values(), strict=True)


def _computed_limits(
    forms: Sequence[Computed], widths: Sequence[int], returned: Sequence[str], objectives: Collection[str]
) -> Iterator[Limit]:
    """Each goes by its function's name if that is free, and otherwise by g and a number."""
    given = [form.name for form in forms]
    taken = {*returned, *objectives}
    for place, (form, width) in enumerate(zip(forms, widths, strict=True), len(returned)):
        own = [form.name] if form.name.isidentifier() and given.count(form.name) == 1 else []
        numbered = (f"g{number}" for number in itertools.count(place) if f"g{number}" not in given)
        choices = (_column_names(stem, width) for stem in itertools.chain(own, numbered))
        names = next(names for names in choices if taken.isdisjoint(names))
        taken.update(names)
        ends = [end.tolist() for end in form.ends(width)] if isinstance(form, Bounded) else []
        yield from map(Limit, names, *ends, strict=True)


def _column_names(stem: str, width: int) -> list[str]:
    return [stem] if width == 1 else [f"{stem}_{number}" for number in range(width)]


def _limit_of(name: str, text: Any) -> Limit:
    if isinstance(text, str) and (match := _RANGE.fullmatch(text)):
        low, high = sorted(_finite(name, number) for number in match.groups())
        return Limit(name, low, high)
    if not (isinstance(text, str) and (match := _COMPARISON.fullmatch(text))):
        raise SettingError(f"should be written as {_EXAMPLES} (got {reprlib.repr(text)})", (name,))
    value = _finite(name, match[2])
    match match[1]:
        case "<":
            return Limit(name, -math.inf, math.nextafter(value, -math.inf), f"< {value:.12g}")
        case ">":
            return Limit(name, math.nextafter(value, math.inf), math.inf, f"> {value:.12g}")
        case "<=" | "≤":
            return Limit(name, -math.inf, value)
        case ">=" | "≥":
            return Limit(name, value, math.inf)
    return Limit(name, value, value)


def _finite(name: str, number: str) -> float:
    if math.isinf(value := float(number)):
        raise SettingError(f"{number} is too large for a limit", (name,))
    return value
