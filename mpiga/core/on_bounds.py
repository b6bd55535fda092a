"""Which values of an answer lie on a bound. It reads a space's description, so that no kernel is needed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.grid import Grid

_NEAR = 1e-3  # A search seldom lands exactly on a bound, so this share of the range counts as on it.
_SHOWN_NAMES = 10


def on_bounds(space: Mapping[str, Any], x: Any) -> dict[str, str]:
    """By name, "low" or "high". A variable with only two values is always on a bound, so it is left out."""
    if not len(x):
        return {}
    if space["kind"] == "parameters":
        ranges = {name: ends for name, table in space["parameters"].items() if (ends := _inner_range(table))}
        names = list(ranges)
        points = np.array([x[name] for name in names], float).T
        low, high = np.reshape(list(ranges.values()), (-1, 2)).T
        return {names[place]: side for place, side in _sides(points, low, high).items()}
    if space["kind"] not in ("reals", "integers", "binary_coded") or space["bounds"] is None:
        return {}
    low, high = np.array(space["bounds"], float).T
    is_binary = high - low == 1 if space["kind"] == "integers" else np.equal(space.get("bits") or 0, 1)
    sides = _sides(np.asarray(x), *_narrowed(low, high), is_open=(low < high) & ~is_binary)
    return {f"x{place}": side for place, side in sides.items()}


def bound_rows(summary: Mapping[str, Any]) -> dict[str, str]:
    sides = summary["on_bounds"]
    if not sides:
        return {}
    shown = [f"{name} ({sides[name]})" for name in list(sides)[:_SHOWN_NAMES]]
    more = f" and {len(sides) - len(shown):,} more (--json prints all)" * (len(sides) > len(shown))
    where = ", for most of the front" * isinstance(summary["fun"], list)
    return {"on a bound": f"{', '.join(shown)}{more}{where}; wider bounds may give a better answer"}


def _inner_range(parameter: Mapping[str, Any]) -> tuple[float, float] | None:
    """Between these a value is on no bound. Choices, and parameters with under three values, have no such range."""
    low = parameter["low"]
    high = parameter["high"]
    if low == high:
        return None
    if step := parameter.get("step"):
        high = Grid(low, high, step).last
    spacing = step or float(parameter["integer"])
    if spacing and round((high - low) / spacing) < 2:
        return None
    if parameter["log"]:
        return tuple(np.exp(_narrowed(np.log(low), np.log(high))))
    return _narrowed(low, high)


def _narrowed(low: Any, high: Any) -> tuple[Any, Any]:
    margin = _NEAR * (high - low)
    return low + margin, high - margin


def _sides(points: Array, low: Array, high: Array, is_open: Any = True) -> dict[int, str]:
    """By place. The ends of a front often touch a bound, so it takes more than half of the points."""
    rows = np.atleast_2d(points)
    is_low = 2 * (rows <= low).sum(axis=0) > len(rows)
    is_high = 2 * (rows >= high).sum(axis=0) > len(rows)
    places = np.flatnonzero((is_low | is_high) & is_open).tolist()
    return {place: "low" if is_low[place] else "high" for place in places}
