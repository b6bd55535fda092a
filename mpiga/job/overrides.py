"""`--set stop.generations=200`"""

import tomllib
from typing import Any

from mpiga.errors import InputError
from mpiga.settings import lower_keys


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
    except (tomllib.TOMLDecodeError, RecursionError):
        tables[last] = text.strip()
