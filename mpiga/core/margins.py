"""The constraints' values and margins in words. They come from a result's summary, so that no kernel is needed."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mpiga.core.arrays import Array


class Margin(NamedTuple):
    """How the answer stands with one constraint. For a front, `amount` is the least margin of its points."""

    name: str
    specification: str
    least: float
    greatest: float
    amount: float

    @property
    def is_missed(self) -> bool:
        return self.amount < 0

    @property
    def value(self) -> str:
        return " to ".join(dict.fromkeys(f"{end:.6g}" for end in (self.least, self.greatest)))

    def __str__(self) -> str:
        verb = "misses" if self.is_missed else "meets"
        bound = "" if self.least == self.greatest else "up to " if self.is_missed else "at least "
        return f"{self.name} is {self.value}, which {verb} {self.specification} by {bound}{abs(self.amount):.3g}"


def by_name(names: Sequence[str], numbers: Array) -> dict[str, Any]:
    """One point has a number for each name. A front has a row for each point, and gives a column for each name."""
    return dict(zip(names, numbers.tolist() if numbers.ndim == 1 else numbers.T.copy(), strict=True))


def stored_constraints(job: Mapping[str, Any], best: Mapping[str, Array]) -> dict[str, dict[str, Any]]:
    """The entries of a result's summary, from a checkpoint's group `best`."""
    limits = job["limits"] if "constraints" in best else {}
    numbers = {key: by_name(list(limits), best.get(key, np.empty(0))) for key in ("constraints", "margins")}
    return numbers | {"specifications": {name: limit["specification"] for name, limit in limits.items()}}


def stored_outputs(job: Mapping[str, Any], best: Mapping[str, Array]) -> dict[str, Any]:
    return by_name(job["outputs"], best["outputs"]) if "outputs" in best else {}


def margins_in(summary: Mapping[str, Any]) -> list[Margin]:
    """There are none until an evaluation has succeeded."""
    margins = []
    for name, specification in summary["specifications"].items():
        values = np.ravel(summary["constraints"][name])
        if not np.isnan(values).all():
            amount = np.min(summary["margins"][name])
            margins.append(Margin(name, specification, float(values.min()), float(values.max()), float(amount)))
    return margins


def tightest(margins: list[Margin], most: int) -> tuple[list[Margin], str]:
    """Up to so many with the least margins, in their own order; and a few words about the others."""
    places = sorted(range(len(margins)), key=lambda place: margins[place].amount)
    shown = [margins[place] for place in sorted(places[:most])]
    others = [margins[place] for place in places[most:]]
    if not others:
        return shown, ""
    missed = sum(margin.is_missed for margin in others)
    counts = {"missed": missed, "met": len(others) - missed}
    return shown, "of the others, " + " and ".join(f"{count:,} {word}" for word, count in counts.items() if count)
