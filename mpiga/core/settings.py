"""Validated, immutable settings: one definition serves the Python call and the job file."""

import functools
import inspect
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, cast, dataclass_transform

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator, validate_call

from mpiga.core.errors import InputError, unknown
from mpiga.core.functions import Function
from mpiga.core.scalars import native

_CALL_CONFIG = ConfigDict(allow_inf_nan=False, validate_default=True, arbitrary_types_allowed=True)


def several[T](value: T | Sequence[T] | None) -> tuple[T, ...]:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, list | tuple) else (value,)  # type: ignore[return-value]


def _fold_case(value: object) -> object:
    return value.lower().replace("-", "_") if isinstance(value, str) else value


type Probability = Annotated[float, Field(ge=0, le=1)]
type Count = Annotated[int, Field(ge=1, lt=2**62)]
type Natural = Annotated[int, Field(ge=0, lt=2**63)]
type AnyCase[T] = Annotated[T, BeforeValidator(_fold_case)]
if TYPE_CHECKING:
    type Several[T] = T | Sequence[T]
    type UserFunction = Any  # is given as a function or its name, and kept as a `Function`
else:
    UserFunction = Function
    # A union would report each mistake once for each of its members.
    type Several[T] = Annotated[tuple[T, ...], BeforeValidator(several)]


class SettingError(InputError):
    """A bad value, and the keys that lead to it."""

    def __init__(self, problem: str, keys: tuple[str, ...] = (), owner: str = "") -> None:
        where = ".".join(filter(None, (owner, *keys)))
        super().__init__(f"{where}: {problem}" if where else problem)
        self.problem, self.keys = problem, keys


@dataclass_transform(field_specifiers=(Field,))
class Settings(BaseModel):
    """Fields are given by position or by name. A bad one raises `InputError`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def __init__(self, /, *values: Any, **named: Any) -> None:
        fields, owner = type(self).model_fields, type(self).__name__
        given = dict(zip((name for name, field in fields.items() if not field.kw_only), values, strict=False))
        if len(given) < len(values):
            raise SettingError(f"too many values without a name; its keys are: {', '.join(fields)}", owner=owner)
        for key, value in named.items():
            name = key if key in fields else next((name for name in fields if name.lower() == key.lower()), None)
            if name is None:
                raise SettingError(unknown("key", key, fields), owner=owner)
            if name in given:
                raise SettingError(f"{key!r} is given twice", owner=owner)
            given[name] = value
        if type(self).__module__.startswith("mpiga."):  # a class of the user's may want an array as it is
            given = {name: native(value) for name, value in given.items()}
        try:
            super().__init__(**given)
        except ValidationError as error:
            raise SettingError(*_first_problem(error), owner) from None

    def describe(self) -> dict[str, Any]:
        """The settings as the tables of a job file."""
        return {name: plain(getattr(self, name)) for name in type(self).model_fields}

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set} | changes)

    def __fingerprint__(self) -> object:
        return repr(self.describe())

    # pydantic would also compare cached arrays.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.describe() == other.describe()

    def __hash__(self) -> int:
        return hash(repr(self))


class Choice(Settings):
    """One of a family of alternatives, which a job file picks by `kind`.

    A direct subclass founds a family. Each class below it that sets `kind` joins the family's `kinds`.
    """

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, Any]]
    default_kind: ClassVar[str | None] = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if Choice in cls.__bases__:
            cls.kinds = {}
        elif "kind" in vars(cls):
            taken = cls.kinds.get(cls.kind, cls)
            if taken.__module__.startswith("mpiga.") and taken.__module__ != cls.__module__:
                raise InputError(f"the kind {cls.kind!r} is that of {taken.__name__}; give {cls.__name__} another")
            cls.kinds[cls.kind] = cls

    @model_validator(mode="wrap")
    @classmethod
    def _pick(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        if Choice not in cls.__bases__ or isinstance(value, cls):
            return validate(value)
        if isinstance(value, Settings):
            raise SettingError(
                f"{type(value).__name__} is no {cls.__name__.lower()}; choose from: {', '.join(cls.kinds)}"
            )
        if isinstance(value, type) and issubclass(value, cls):
            raise SettingError(f"write {value.__name__}(), with parentheses")
        if "custom" in cls.kinds and (callable(value) or (isinstance(value, str) and ":" in value)):
            return cls.kinds["custom"](function=value)
        if not isinstance(value, str | Mapping):
            raise SettingError(
                f"should be one of these, with its settings: {', '.join(cls.kinds)} (got {reprlib.repr(value)})"
            )
        table = {"kind": value} if isinstance(value, str) else lower_keys(value)
        kind = table.pop("kind", "custom" if "function" in table else cls.default_kind)
        if kind is None:
            raise SettingError(f"needs a kind; choose from: {', '.join(cls.kinds)}")
        return cls.member_named(str(kind))(**table)

    @classmethod
    def member_named(cls, kind: str) -> Any:
        if (member := cls.kinds.get(str(_fold_case(kind)))) is None:
            raise SettingError(unknown("kind", kind, cls.kinds))
        return member

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **super().describe()}


def validated[F: Callable[..., Any]](function: F) -> F:
    """Checks a function's arguments as settings are checked."""
    checking = functools.cache(lambda: validate_call(config=_CALL_CONFIG)(function))

    @functools.wraps(function)
    def call(*values: Any, **named: Any) -> Any:
        try:
            return checking()(**inspect.signature(function).bind(*values, **named).arguments)
        except ValidationError as error:
            raise SettingError(*_first_problem(error), function.__name__) from None

    return cast(F, call)


def lower_keys[T](table: Mapping[str, T]) -> dict[str, T]:
    lowered = {str(key).lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise SettingError(f"a key is given twice, in different letter case, among: {', '.join(table)}")
    return lowered


def plain(value: object) -> object:
    if isinstance(value, Settings | Function):
        return value.describe()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if not isinstance(value, tuple | list):
        return value
    items = [plain(item) for item in value]
    return items[0] if len(value) == 1 and isinstance(value[0], Settings | Function) else items


def _first_problem(error: ValidationError) -> tuple[str, tuple[str, ...]]:
    first = error.errors()[0]
    keys = tuple(key for key in first["loc"] if isinstance(key, str) and key.isidentifier())
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, SettingError):
        return cause.problem, keys + cause.keys
    if cause is not None:
        return str(cause), keys
    if first["type"] == "model_type":
        return (
            f"should be {first['ctx']['class_name']}(key=value), or a table (got {reprlib.repr(first['input'])})",
            keys,
        )
    if first["type"] == "missing":
        return "a value is missing", keys
    return f"{first['msg'].removeprefix('Input ')} (got {reprlib.repr(first['input'])})", keys
