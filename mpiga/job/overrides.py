"""Changes to a job's tables: from `--set stop.generations=200`, or from a sweep."""

import tomllib
from typing import Any

from mpiga.core.errors import InputError
from mpiga.core.settings import lower_keys

_SOURCES = {"objective", "command", "builtin", "file", "reader"}


def nested(dotted: str, value: Any) -> dict[str, Any]:
    first, dot, rest = dotted.partition(".")
    return {first: nested(rest, value) if dot else value}


def merged(tables: Any, changes: Any) -> Any:
    """Key by key. A table that names another kind, or a problem with another source, starts afresh."""
    if not isinstance(changes, dict) or not isinstance(tables, dict | str):
        return changes
    tables = {"kind": tables} if isinstance(tables, str) else dict(tables)
    spelled = {key.lower(): key for key in tables}
    if "kind" in spelled and lower_keys(changes).get("kind", tables[spelled["kind"]]) != tables[spelled["kind"]]:
        return changes
    if (lower_keys(changes).keys() & _SOURCES) - {"file"}:
        tables = {key: value for key, value in tables.items() if key.lower() not in _SOURCES}
    for key, value in changes.items():
        own = spelled.get(key.lower(), key)
        tables[own] = merged(tables.get(own), value)
    return tables


def apply_override(tables: dict[str, Any], override: str) -> None:
    """The value is TOML, or else plain text. An empty one removes the key."""
    path, equals, text = override.partition("=")
    *parents, last = keys = [key.strip().lower() for key in path.split(".")]
    if not equals or not all(keys):
        raise InputError(f"--set needs KEY=VALUE, such as stop.generations=200 (got {override!r})")
    for key in parents:
        inner = tables.get(key, {})
        if not isinstance(inner, dict | str):
            raise InputError(f"--set {override}: {key} is not a table")
        tables[key] = {"kind": inner} if isinstance(inner, str) else lower_keys(inner)
        tables = tables[key]
    if not text.strip():
        tables.pop(last, None)
        return
    try:
        tables[last] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError, RecursionError:
        tables[last] = text.strip()
