"""The settings that say what counts as better."""

import reprlib
from collections.abc import Mapping
from functools import cached_property
from numbers import Integral, Real
from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, TypeAdapter, field_validator, model_validator

from mpiga.core.limits import Limits
from mpiga.core.ranking import Goal, Ranking
from mpiga.core.settings import AnyCase, SettingError, Settings, UserFunction, several
from mpiga.evaluation import constraint_forms
from mpiga.evaluation.constraint_forms import Bounded, Computed, Linear
from mpiga.evaluation.returns import Returns

_Few = Annotated[int, Field(ge=1, le=10_000)]
_Room = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Aim(Settings):
    """In a job these keys belong to [problem]."""

    goal: AnyCase[Goal] = "minimize"
    # A count, names, or a goal for each name; kept as the last.
    objectives: Annotated[dict[str, AnyCase[Goal | None]], Field(min_length=1)] | None = None
    constraints: Any = None  # A count, or one form or several; kept as a tuple of forms.
    outputs: tuple[str, ...] | None = None  # The objective returns these too, and they are only recorded.
    tolerance: _Room | dict[str, _Room] | None = None  # of equalities
    penalty: PositiveFloat | None = None  # the weight of the violation, instead of putting feasibility first
    repair: UserFunction | None = None

    @field_validator("objectives", mode="before")
    @classmethod
    def _by_name(cls, given: Any) -> Any:
        if given is None:
            return None
        is_table = isinstance(given, Mapping)
        names = _names(list(given) if is_table else given, "f")
        if not names:
            raise SettingError("should name at least one objective")
        return given if is_table else dict.fromkeys(names)

    @field_validator("constraints", mode="before")
    @classmethod
    def _as_forms(cls, given: Any) -> Any:
        if given is None or isinstance(given, Integral):
            return _names(given, "g") if given else given
        forms = tuple(filter(lambda form: form != {}, map(constraint_forms.form_of, several(given))))
        _names(constraint_forms.returned_names(forms), "g")
        return forms

    @field_validator("outputs", mode="before")
    @classmethod
    def _as_names(cls, given: Any) -> Any:
        return (_names(given, "output") or None) if given else None

    @field_validator("tolerance", mode="before")
    @classmethod
    def _one_or_by_name(cls, given: Any) -> Any:
        """The union would report a bad entry of a table as a table that is not a number."""
        return TypeAdapter(dict[str, _Room]).validate_python(given) if isinstance(given, Mapping) else given

    @model_validator(mode="after")
    def _has_different_names(self) -> Self:
        for name in constraint_forms.returned_names(self.constraints or ()):
            if name in (self.objectives or ()):
                cure = "to limit an objective, return it again under another name"
                raise SettingError(f"{name!r} is the name of an objective; {cure}", ("constraints",))
        for name in {*(self.objectives or ()), *constraint_forms.returned_names(self.constraints or ())}:
            if name in (self.outputs or ()):
                raise SettingError(f"{name!r} is recorded already, as an objective or a constraint", ("outputs",))
        return self

    @property
    def other_names(self) -> tuple[str, ...]:
        """Those that a constraint cannot have."""
        return (*(self.objectives or ()), *(self.outputs or ()))

    @property
    def constraint_functions(self) -> list[Computed]:
        return constraint_forms.computed(self.constraints or ())

    @cached_property
    def constraint_widths(self) -> tuple[int, ...]:
        """How many values each of the functions has. A plan calls them to find that out."""
        return tuple(map(_stated_width, self.constraint_functions))

    @cached_property
    def limits(self) -> Limits:
        forms = self.constraints or ()
        return constraint_forms.limits_of(forms, self.constraint_widths, self.tolerance, self.other_names)

    @cached_property
    def ranking(self) -> Ranking:
        goals = [goal or self.goal for goal in (self.objectives or {"": None}).values()]
        return Ranking(
            goals,
            constrained=bool(self.constraints),
            penalty=self.penalty,
            limits=self.limits,
            outputs=self.outputs or (),
        )

    @property
    def returns(self) -> Returns:
        returned = constraint_forms.returned_names(self.constraints or ())
        names = (*self.objectives, *returned, *self.ranking.outputs) if self.objectives else ()
        return Returns(self.ranking, returned, names, self.limits)


def _stated_width(function: Computed) -> int:
    if isinstance(function, Linear):
        return len(function.A)
    return max(len(function.lb), len(function.ub)) if isinstance(function, Bounded) else 1


def _names(given: Any, letter: str) -> tuple[str, ...]:
    if isinstance(given, Real):
        return tuple(f"{letter}{i}" for i in range(TypeAdapter(_Few).validate_python(given)))
    names = several(given)
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise SettingError(f"should be a count, or a list of names (got {reprlib.repr(given)})")
    if len(set(names)) < len(names):
        raise SettingError("should have different names")
    return names
