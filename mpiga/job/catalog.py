"""The registry, as people read it: for `mpiga list` and the reference page."""

import inspect
import json
import typing
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from mpiga.algorithms import Strategy
from mpiga.core.settings import Choice, plain
from mpiga.crossover import Crossover
from mpiga.local_search import LocalSearch
from mpiga.models import Model
from mpiga.mutation import Mutation
from mpiga.problems import Builtin
from mpiga.replacement import Replacement
from mpiga.schedules import Schedule
from mpiga.selection import Selection
from mpiga.spaces import Space

# By the name of a family in a job, its class and where its members are in Python.
FAMILIES: dict[str, tuple[type[Choice], str]] = {
    "space": (Space, "mpiga"),
    "algorithm": (Strategy, "mpiga"),
    "model": (Model, "mpiga"),
    "selection": (Selection, "mpiga.selection"),
    "crossover": (Crossover, "mpiga.crossover"),
    "mutation": (Mutation, "mpiga.mutation"),
    "replacement": (Replacement, "mpiga.replacement"),
    "local_search": (LocalSearch, "mpiga.local_search"),
    "schedule": (Schedule, "mpiga.schedules"),
    "builtin": (Builtin, "mpiga.problems"),
}


class Entry(NamedTuple):
    family: str
    kind: str
    python: str
    text: str
    spaces: list[str]  # empty if it suits all
    settings: list[str]

    @property
    def summary(self) -> str:
        return " ".join(self.text.partition("\n\n")[0].split())


def entries() -> Iterator[Entry]:
    for name, (family, module) in FAMILIES.items():
        for kind, member in sorted(family.kinds.items()):
            suited = [
                k for k, space in sorted(Space.kinds.items()) if issubclass(space, getattr(member, "spaces", Space))
            ]
            settings = [_setting(key, field) for key, field in member.model_fields.items() if field.repr]
            spaces = suited if len(suited) < len(Space.kinds) else []
            yield Entry(name, kind, f"{module}.{member.__name__}", inspect.getdoc(member) or "", spaces, settings)


def reference_page() -> str:
    lines = [
        "# Reference",
        "",
        "Every kind, with its Python class and its default settings. `mpiga list --markdown` writes this page.",
    ]
    for name, (family, _) in FAMILIES.items():
        lines += [
            "",
            f"## {name}",
            "",
            *([family.__doc__ and inspect.cleandoc(family.__doc__), ""] if family.__doc__ else []),
        ]
        lines += ["| Kind | What it does | Settings |", "| --- | --- | --- |"]
        for entry in (entry for entry in entries() if entry.family == name):
            text = " ".join(entry.text.split()) + (f" For: {', '.join(entry.spaces)}." if entry.spaces else "")
            cells = f"`{entry.kind}`<br>`{entry.python}`", text, "<br>".join(f"`{s}`" for s in entry.settings)
            lines.append(f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in cells)} |")
    return "\n".join(lines) + "\n"


def _setting(name: str, field: Any) -> str:
    if field.is_required():
        return f"{name} (required)"
    if field.default is None:
        return name
    default = plain(field.default)
    others = [option for option in _options(field.annotation) if option != default]
    return f"{name} = {_brief(default)}" + (f" (or {', '.join(others)})" if others else "")


def _options(annotation: Any) -> list[str]:
    if typing.get_origin(annotation) is Literal:
        return list(typing.get_args(annotation))
    return [option for inner in typing.get_args(annotation) for option in _options(inner)]


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value))}]"
    return json.dumps(value["kind"] if isinstance(value, dict) else value)
