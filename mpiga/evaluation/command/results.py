"""Reading a program's results. Whatever is not plainly the numbers asked for is a failure."""

import json
import math
import os
import re
import reprlib
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from mpiga.core.errors import InputError, unknown
from mpiga.core.files import read_text
from mpiga.core.settings import SettingError, Settings
from mpiga.evaluation.failures import Failure

STDOUT, STDERR = "stdout.txt", "stderr.txt"
_LARGEST_FILE, _TAIL_BYTES = 2**28, 2**20
_OUTPUT_WORDS = {"nan": math.nan, "none": math.nan, "null": math.nan, "true": 1.0, "false": 0.0}
# Fortran writes D for E, and leaves the letter out before a signed exponent of three digits.
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))(?:[ed]([-+]?\d+)|([-+]\d{3}))?", re.IGNORECASE | re.ASCII)


class Results(Settings):
    """From `file`, or else standard output: by `patterns`, by JSON `keys`, or else as the numbers on the last line."""

    file: str | None = None
    patterns: dict[str, str] = {}  # noqa: RUF012  # by name; a group captures the number, and the last match counts
    pattern: str | None = None  # for a single result
    keys: dict[str, str] = {}  # noqa: RUF012  # by name, where that is not the key; dots lead into nested objects
    key: str | None = None

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if sum(map(bool, (self.patterns, self.pattern, self.keys, self.key))) > 1:
            raise SettingError("needs only one of patterns, pattern, keys and key")
        for pattern in (*self.patterns.values(), *filter(None, [self.pattern])):
            try:
                groups = re.compile(pattern).groups
            except re.error as error:
                raise SettingError(f"{pattern!r} is not a regular expression: {error}") from None
            if groups != 1:
                raise SettingError(f"{pattern!r} needs exactly one group in parentheses, around the number")
        return self

    @property
    def _is_json(self) -> bool:
        return not (self.patterns or self.pattern) and bool(
            self.keys or self.key or (self.file or "").lower().endswith(".json")
        )

    def check(self, names: tuple[str, ...], count: int) -> None:
        """`names` is empty if the results have none."""
        named = self.patterns or self.keys
        if count > 1 and (self.pattern or self.key or ((named or self._is_json) and not names)):
            raise InputError(
                f"results: name all {count} in objectives and constraints, and give patterns or keys by name"
            )
        for name in named if names else list(named)[1:]:
            if name not in names:
                raise InputError(f"results: {unknown('name', name, (*names, *type(self).model_fields))}")
        for name in names if self.patterns else ():
            if name not in self.patterns:
                raise InputError(f"results: there is no pattern for {name!r}")

    def read(self, folder: Path, names: tuple[str, ...], count: int, outputs: int = 0) -> list[float]:
        """The last of the `count` results are so many `outputs`."""
        path, source = folder / (self.file or STDOUT), self.file or "standard output"
        if not path.is_file():
            raise Failure(f"the command wrote no {source}")
        needed = count - outputs
        try:
            given = self._given(path, names, count, needed)
            return [*map(_number, given[:needed]), *map(_output, given[needed:])]
        except (ValueError, RecursionError, OSError) as error:
            raise Failure(f"cannot read the result from {source}: {error}") from None

    def _given(self, path: Path, names: tuple[str, ...], count: int, needed: int) -> list[Any]:
        if self._is_json:
            return self._from_json(read_text(path, _LARGEST_FILE, "replace") if self.file else _last_line(path), names)
        if self.pattern or self.patterns:
            patterns = [self.pattern] if self.pattern else [self.patterns[name] for name in names or self.patterns]
            text = read_text(path, _LARGEST_FILE, "replace")
            return [_by_pattern(pattern, text) for pattern in patterns]
        words = re.split(r"[\s,;]+", line := _last_line(path).strip(" \t,;"))
        if len(words) != count or not all(map(_is_number, words[:needed])):
            wanted = "a number" if count == 1 else f"{count} numbers"
            raise ValueError(f"the last line should be {wanted}, but is {line[:200]!r}" if line else "it is empty")
        return words

    def _from_json(self, text: str, names: tuple[str, ...]) -> list[Any]:
        document = json.loads(text)
        keys = [self.key] if self.key else [self.keys.get(name, name) for name in names or self.keys]
        if not keys and isinstance(document, dict):
            if len(document) != 1:
                raise ValueError(f"it has the keys {', '.join(document)}; name one in objectives, or as results.key")
            keys = list(document)
        return [_at(document, key) for key in keys] or [document]


def tail(path: Path, size: int = _TAIL_BYTES) -> str:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        return file.read().decode("utf-8-sig", "replace")


def _last_line(path: Path) -> str:
    return next((line.strip() for line in reversed(tail(path).splitlines()) if line.strip()), "")


def _by_pattern(pattern: str, text: str) -> str:
    if not (matches := re.findall(pattern, text, re.MULTILINE)):
        raise ValueError(f"nothing matches {pattern}")
    return str(matches[-1].strip())


def _at(document: Any, key: str) -> Any:
    for part in [key] if isinstance(document, dict) and key in document else key.split("."):
        if not isinstance(document, dict) or part not in document:
            raise ValueError(unknown("key", key, document if isinstance(document, dict) else ()))
        document = document[part]
    return document


def _is_number(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word)) or word.lower().lstrip("+-") in ("inf", "infinity")


def _output(given: Any) -> float:
    word = str(given).lower().lstrip("+-")
    return _OUTPUT_WORDS[word] if word in _OUTPUT_WORDS else _number(given)


def _number(given: Any) -> float:
    if isinstance(given, str) and _is_number(given):
        match = _NUMBER.fullmatch(given)
        return float(f"{match[1]}e{match[2] or match[3] or 0}" if match else given)
    if isinstance(given, bool) or not isinstance(given, int | float) or math.isnan(given):
        raise ValueError(f"{reprlib.repr(given)} is not a number")
    return float(given)
