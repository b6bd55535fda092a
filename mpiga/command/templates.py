"""Text with placeholders: {{k}} at full precision, or {{k:10.4f}} in a format whose width is a limit."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mpiga.errors import InputError, unknown
from mpiga.spaces import BinaryCoded, Box, Parameters, Space

SEED = "seed"
_PLACEHOLDER = re.compile(r"\{\{[ \t]*([^\W\d][^{}:\n]*?)[ \t]*(?::([^{}\n]*?)[ \t]*)?\}\}")
_WIDTH = re.compile(r"(?:.?[<>=^])?[-+ ]?z?#?0?(\d*)")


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
    def names(self) -> set[str]:
        return {match[1] for match in self._placeholders()}

    def check(self, extremes: Mapping[str, Sequence[Any]]) -> None:
        for match in self._placeholders():
            if match[1] not in extremes:
                problem = (
                    "{{seed}} needs noisy = true"
                    if match[1] == SEED
                    else unknown("placeholder", match[1], list(extremes)[:1000])
                )
                raise InputError(f"{self._where(match)}: {problem}")
            for value in extremes[match[1]]:
                self._format(match, value)

    def fill(self, values: Mapping[str, Any]) -> str:
        """In one pass, so that a value which looks like a placeholder stays as it is."""
        return _PLACEHOLDER.sub(lambda match: self._format(match, values[match[1]]), self._text)

    def _placeholders(self) -> Iterator[re.Match[str]]:
        return _PLACEHOLDER.finditer(self._text)

    def _format(self, match: re.Match[str], value: Any) -> str:
        spec = match[2] or ""
        width = next(_WIDTH.finditer(spec))[1]
        if any(len(number) > 3 for number in re.findall(r"\d+", spec)):
            raise InputError(f"{self._where(match)}: a width or precision must be below 1000")
        try:
            text = format(str(value).lower() if isinstance(value, bool) else value, spec)
        except (ValueError, TypeError) as error:
            raise InputError(f"{self._where(match)}: {match[0]} cannot format {value!r} ({error})") from None
        if width and len(text) > int(width):
            raise InputError(f"{self._where(match)}: {text} overflows the {width} characters of {match[0]}")
        return text

    def _where(self, match: re.Match[str]) -> str:
        return (
            f"{self._source}, line {self._text.count(chr(10), 0, match.start()) + 1}" if self._is_file else self._source
        )
