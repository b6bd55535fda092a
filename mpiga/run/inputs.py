"""The code, data and files that the user has named for a task. A resume compares them by their fingerprints."""

import contextlib
import itertools
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.fingerprints import files_in, fingerprint, fingerprints, path_fingerprint
from mpiga.evaluation.command import Command
from mpiga.run.plan import Task

# An argument may name a whole project or disk by chance, so past these limits it is left to the checks of a resume.
_MOST_ENTRIES = 10_000  # in a folder
_MOST_ITEMS = 1000  # in a list or a mapping
_DEEPEST = 3


class Inputs:
    def __init__(self, task: Task, x0: Array) -> None:
        """Objects are hashed now, before the run can change them."""
        self._task = task
        self._objects = {"the objective": task.function} | {f"args[{i}]": arg for i, arg in enumerate(task.args)}
        self._at_start = self._of_objects()
        self._at_start["the count of args"] = fingerprint(len(task.args))
        self._at_start["x0"] = fingerprint(x0.tobytes())

    def fingerprints(self, run_folder: Path | None) -> dict[str, str]:
        function = self._task.function
        files = function.inputs if isinstance(function, Command) else {}
        found = {name: path_fingerprint(path) for name, path in files.items()}
        for name, path in self._paths_in_arguments(run_folder).items():
            with contextlib.suppress(InputError):  # The objective may never read it.
                found[name] = path_fingerprint(path)
        return self._at_start | self._task.fingerprints | found

    def changed_by_run(self, run_folder: Path, since: float, until: float) -> set[str]:
        """A counter in an object, or a log file in the arguments, says nothing about the problem."""
        names = {name for name, digest in self._of_objects().items() if digest != self._at_start.get(name)}
        for name, path in self._paths_in_arguments(run_folder).items():
            with contextlib.suppress(OSError):
                entries = [path, *files_in(path)] if path.is_dir() else [path]
                if any(since <= entry.stat().st_mtime < until for entry in entries):
                    names.add(name)
        return names

    def _of_objects(self) -> dict[str, str]:
        return {key: digest for name, it in self._objects.items() for key, digest in fingerprints(name, it).items()}

    def _paths_in_arguments(self, run_folder: Path | None) -> dict[str, Path]:
        task = self._task
        texts = task.function.absolute_paths if isinstance(task.function, Command) else _texts_in(task.args, _DEEPEST)
        cases = [scenario.value for scenario in task.plan.scenarios or ()]
        bases = [Path.cwd(), *([task.job_folder.absolute()] if task.job_folder else [])]
        shared = [*bases, Path(tempfile.gettempdir()), *([run_folder] if run_folder else [])]
        found = {}
        for text in (*texts, *_texts_in(cases, _DEEPEST)):
            if path := next((base / text for base in bases if _is_input(base / text, shared)), None):
                found[f"the {'folder' if path.is_dir() else 'file'} {text}"] = path
        return found


def describe_job(task: Task, inputs: Inputs, run_folder: Path | None) -> dict[str, Any]:
    """In the plain types in which it is stored."""
    plan = task.plan
    job = plan.describe() | {"problem": task.problem, "fingerprints": inputs.fingerprints(run_folder)}
    job |= {
        "layout": plan.layout,
        "limits": plan.limits.describe(),
        "has_default_algorithm": plan.has_default_algorithm,
    }
    return dict(json.loads(json.dumps(job, default=str)))


def _texts_in(thing: Any, depth: int) -> Iterator[str]:
    if isinstance(thing, str | os.PathLike):
        yield os.fsdecode(thing)
    elif depth and isinstance(thing, list | tuple | Mapping):
        for item in itertools.islice(thing.values() if isinstance(thing, Mapping) else thing, _MOST_ITEMS):
            yield from _texts_in(item, depth - 1)


def _is_input(path: Path, shared: list[Path]) -> bool:
    """A folder that holds one of the `shared` ones changes for many other reasons."""
    if not path.is_dir():
        return path.is_file()
    if any(folder.resolve().is_relative_to(path.resolve()) for folder in shared):
        return False
    return next(itertools.islice(path.rglob("*", recurse_symlinks=True), _MOST_ENTRIES, None), None) is None
