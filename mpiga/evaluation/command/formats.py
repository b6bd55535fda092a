"""What the formats in a command's placeholders do to the values of a space."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mpiga.core.errors import InputError
from mpiga.evaluation.command.settings import Command
from mpiga.evaluation.command.templates import Placeholder, extremes_of
from mpiga.spaces import BinaryCoded, Box, Integers, Parameters, Space
from mpiga.spaces.rounding import Numeric, rounded

_INTERVALS = 64  # between the values of a range that are tried
_MOST_ERASED = 0.25  # the share of a range that may be written as one text


class _Values(NamedTuple):
    """All of a parameter's choices, or values in order that are evenly spaced on its scale."""

    each: Sequence[Any]
    are_choices: bool = False
    is_log: bool = False


def as_given_to(objective: Any, space: Space) -> Space:
    """The space with the points that a command gets. A format that erases much of a range is refused."""
    if not isinstance(objective, Command):
        return space
    space = space.unrounded
    extremes = extremes_of(space)
    specs = defaultdict(set)
    for template in (*objective.filled.values(), *itertools.chain(*objective.arguments)):
        for placeholder in template.placeholders:
            if placeholder.name in extremes:  # the caller refuses the others
                placeholder.check(extremes[placeholder.name])
                if placeholder.rounding:
                    _check_erasure(placeholder, _values(space, placeholder.name, extremes[placeholder.name]))
                specs[placeholder.name].add(placeholder.rounding)
    if not isinstance(space, Numeric):
        return space
    # A value that one placeholder writes in full has reached the program in full.
    return space.with_formats({name: tuple(sorted(each)) for name, each in specs.items() if "" not in each})


def _values(space: Space, name: str, extremes: Sequence[Any]) -> _Values:
    if isinstance(space, Parameters):
        parameter = space.parameters[name]
        if parameter.options:
            return _Values(parameter.options, are_choices=True)
        stored = np.linspace(*parameter.stored_range, _INTERVALS + 1)
        return _Values(parameter.decode(stored, parameter.low, parameter.high).tolist(), is_log=parameter.log)
    if isinstance(space, BinaryCoded) and space.values:
        return _Values(extremes, are_choices=True)
    if isinstance(space, BinaryCoded):
        last = space.counts[int(name.removeprefix("x"))] - 1
        codes = np.linspace(0, last, _INTERVALS + 1).round()
        return _Values(np.interp(codes, (0, last), extremes).tolist())
    if isinstance(space, Box):
        spaced = np.linspace(extremes[0], extremes[-1], _INTERVALS + 1)
        return _Values((spaced.round().astype(np.int64) if isinstance(space, Integers) else spaced).tolist())
    return _Values(range(extremes[-1] + 1), are_choices=True)


def _check_erasure(placeholder: Placeholder, values: _Values) -> None:
    if erasure := _erasure(placeholder, values):
        raise InputError(
            f"{placeholder.where}: {placeholder.text} writes {erasure}; give it more digits, use a format with an "
            f"exponent such as .6e, or write {{{{{placeholder.name}}}}}"
        )


def _erasure(placeholder: Placeholder, values: _Values) -> str | None:
    """In words, what the format loses, if that is too much."""
    by_text = defaultdict(list)
    for value in values.each:
        by_text[placeholder.format(value)].append(value)
    for text, alike in by_text.items():
        if values.are_choices and len(set(alike)) > 1:
            first, second, *_ = dict.fromkeys(alike)
            return f"{text.strip()} for both {first!r} and {second!r}"
        share = (len(alike) - 1) / _INTERVALS
        if not values.are_choices and share > _MOST_ERASED and alike[0] != alike[-1]:
            return f"{text.strip()} for all values from {alike[0]:.6g} to {alike[-1]:.6g}, {share:.0%} of the range"
    if values.are_choices or values.is_log or len(by_text) == 1:  # in a plain range, values near 0 may well be 0
        for value in values.each:
            if value and not rounded(value, [placeholder.rounding]):
                return f"{placeholder.format(value).strip()} for {value:.6g}"
    return None
