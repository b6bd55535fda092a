"""Changes to a job's tables: from `--set stop.generations=200`, or from a sweep."""

import tomllib
from typing import Any

from mpiga.core.errors import InputError
from mpiga.core.settings import lower_keys

_SOURCES = {"objective", "command", "builtin", "file", "reader"}


def nested(dotted: str, value: Any) -> dict[str, Any]:
    first, dot, rest = dotted.partition(".")
    return {first: nested(rest, value) if dot else value}


def _as_spelled(key: str, table: dict[str, Any]) -> str:
    return key if key in table else next((own for own in table if own.lower() == key.lower()), key)


def merged(tables: Any, changes: Any) -> Any:
    """Key by key. A table that names another kind, or a problem with another source, starts afresh."""
    if not isinstance(changes, dict) or not isinstance(tables, dict | str):
        return changes
    tables = {"kind": tables} if isinstance(tables, str) else dict(tables)
    kind = _as_spelled("kind", tables)
    if kind in tables and lower_keys(changes).get("kind", tables[kind]) != tables[kind]:
        return changes
    if (lower_keys(changes).keys() & _SOURCES) - {"file"}:
        tables = {key: value for key, value in tables.items() if key.lower() not in _SOURCES}
    for key, value in changes.items():
        own = _as_spelled(key, tables)
        tables[own] = merged(tables.get(own), value)
    return tables


def apply_override(tables: dict[str, Any], override: str) -> None:
    """The value is TOML, or else plain text. An empty one removes the key.

    Keys match in any letter case, and keep their spelling, since some are the user's own names.
    """
    path, equals, text = override.partition("=")
    *parents, last = keys = [key.strip() for key in path.split(".")]
    if not equals or not all(keys):
        raise InputError(f"--set needs KEY=VALUE, such as stop.generations=200 (got {override!r})")
    for given in parents:
        key = _as_spelled(given, tables)
        inner = tables.get(key, {})
        if not isinstance(inner, dict | str):
            raise InputError(f"--set {override}: {key} is not a table")
        tables[key] = {"kind": inner} if isinstance(inner, str) else dict(inner)
        tables = tables[key]
    last = _as_spelled(last, tables)
    if not text.strip():
        tables.pop(last, None)
        return
    try:
        tables[last] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError, RecursionError:
        tables[last] = text.strip()
