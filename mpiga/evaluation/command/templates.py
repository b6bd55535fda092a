"""Text with placeholders: {{k}} at full precision, or {{k:10.4f}} in a format whose width is a limit.

{{k:literal}} is the text {{k}}.
"""

import re
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

from mpiga.core.errors import InputError, unknown
from mpiga.spaces import BinaryCoded, Box, Parameters, Space

SEED = "seed"
_PLACEHOLDER = re.compile(r"\{\{[ \t]*([^\W\d][^{}:\n]*?)[ \t]*(?::([^{}\n]*?)[ \t]*)?\}\}")
_WIDTH = re.compile(r"(?:.?[<>=^])?[-+ ]?z?#?0?(\d*)")
_ROUNDING = re.compile(r"(?:(\.\d+)|\.)?[_,]?([eEfFgGn%s]?)$")
_ESCAPE = ":literal"


def values_of(x: Any) -> dict[str, Any]:
    return dict(x) if isinstance(x, dict) else {f"x{i}": value for i, value in enumerate(x.tolist())}


def extremes_of(space: Space) -> dict[str, Sequence[Any]]:
    """For each placeholder, the values that are hardest to fit."""
    if isinstance(space, Parameters):
        ranges = space.decode(_ends(space), batch=True)
        return {name: parameter.options or ranges[name].tolist() for name, parameter in space.parameters.items()}
    if isinstance(space, Box):
        return {f"x{i}": ends for i, ends in enumerate(_ends(space).T.tolist())}
    if isinstance(space, BinaryCoded):
        lists = space.values or ([space.bounds] if isinstance(space.bounds[0], float) else space.bounds)
        return {f"x{i}": lists[i % len(lists)] for i in range(space.size)}
    return {f"x{i}": (0, space.size - 1 if space.kind == "permutation" else 1) for i in range(space.size)}


def _ends(space: Box) -> Any:
    ends = space.blank(2)
    ends[0], ends[1] = space.low, space.high
    return ends


class Template:
    def __init__(self, text: str, source: str, *, is_file: bool = False) -> None:
        self._text, self._source, self._is_file = text, source, is_file

    @property
    def placeholders(self) -> list[Placeholder]:
        return [Placeholder(self, match) for match in _PLACEHOLDER.finditer(self._text) if not _is_escaped(match)]

    @property
    def names(self) -> set[str]:
        return {placeholder.name for placeholder in self.placeholders}

    def check(self, extremes: Mapping[str, Sequence[Any]]) -> None:
        for placeholder in self.placeholders:
            if placeholder.name in extremes:
                placeholder.check(extremes[placeholder.name])
            elif placeholder.name == SEED:
                raise InputError(f"{placeholder.where}: {{{{seed}}}} needs noisy = true")
            else:
                problem = unknown("placeholder", placeholder.name, list(extremes)[:1000])
                escaped = placeholder.text.removesuffix("}}") + _ESCAPE + "}}"
                raise InputError(f"{placeholder.where}: {problem} (to keep it as text, write {escaped})")

    def fill(self, values: Mapping[str, Any]) -> str:
        """In one pass, so that a value which looks like a placeholder stays as it is."""

        def replacement(match: re.Match[str]) -> str:
            if _is_escaped(match):
                before, _, after = match[0].rpartition(_ESCAPE)
                return before + after
            return Placeholder(self, match).format(values[match[1]])

        return _PLACEHOLDER.sub(replacement, self._text)

    def where(self, position: int) -> str:
        if not self._is_file:
            return self._source
        return f"{self._source}, line {self._text.count('\n', 0, position) + 1}"


def _is_escaped(match: re.Match[str]) -> bool:
    """No Python format ends like this, so the escape takes no spelling away from placeholders."""
    return f":{match[2]}".endswith(_ESCAPE)


class Placeholder:
    def __init__(self, template: Template, match: re.Match[str]) -> None:
        self._template = template
        self._position = match.start()
        self._spec = match[2] or ""
        self.text: str = match[0]
        self.name: str = match[1]

    @property
    def where(self) -> str:
        return self._template.where(self._position)

    @property
    def rounding(self) -> str:
        """The part of the format that can lose digits; empty if it keeps all."""
        precision, kind = next(_ROUNDING.finditer(self._spec)).groups("")
        return precision + kind.lower().removesuffix("s")

    def check(self, values: Sequence[Any]) -> None:
        if any(len(number) > 3 for number in re.findall(r"\d+", self._spec)):
            raise InputError(f"{self.where}: a width or precision must be below 1000")
        for value in values:
            self.format(value)

    def format(self, value: Any) -> str:
        try:
            text = format(str(value).lower() if isinstance(value, bool) else value, self._spec)
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"{self.where}: {self.text} cannot format {reprlib.repr(value)} ({error})") from None
        width = next(_WIDTH.finditer(self._spec))[1]
        if width and len(text) > int(width):
            raise InputError(f"{self.where}: {text} overflows the {width} characters of {self.text}")
        return text
