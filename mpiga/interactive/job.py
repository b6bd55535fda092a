"""A job whose [problem] has `render`."""

from pathlib import Path
from typing import Any

from mpiga.core.errors import InputError, unknown
from mpiga.core.functions import Function
from mpiga.core.settings import SettingError, lower_keys
from mpiga.interactive import interact
from mpiga.job import settings_of

_KEYS = ("problem", "space", "algorithm", "seed", "x0")


def run_interactive(tables: dict[str, Any], path: Path, **options: Any) -> None:
    with settings_of(path):
        problem = lower_keys(tables["problem"])
        for keys, known in ((tables, _KEYS), (problem, ["render"])):
            for key in keys.keys() - set(known):
                raise SettingError(f"in an interactive job, {unknown('key', key, known)}")
        if "space" not in tables:
            raise InputError(f"{path} needs a [space]")
        x0 = path.parent / tables["x0"] if isinstance(tables.get("x0"), str) else tables.get("x0")
        if not isinstance(problem["render"], str):
            raise SettingError(
                f'should name a function, as "model.py:draw" (got {problem["render"]!r})', ("problem", "render")
            )
        render = Function(problem["render"]).call
        interact(render, tables["space"], algorithm=tables.get("algorithm"), seed=tables.get("seed"), x0=x0, **options)
