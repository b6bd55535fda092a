"""Selection in an infinite population."""

from functools import cached_property

import numpy as np

from mpiga.core.arrays import Array
from mpiga.selection import SUS, Boltzmann, Random, Rank, Remainder, Roulette, Selection, Tournament, Truncation

PROPORTIONAL = Roulette | SUS | Remainder


def is_modelled(selection: Selection) -> bool:
    return not selection.memory and isinstance(
        selection, PROPORTIONAL | Boltzmann | Random | Tournament | Rank | Truncation
    )


class Selector:
    def __init__(self, merit: Array) -> None:
        """More `merit` is better."""
        self._merit = merit

    def select(self, selection: Selection, shares: Array) -> Array:
        """The shares among the parents."""
        selected = self._weights(selection, shares) * shares
        return np.divide(selected, total, out=selected) if (total := selected.sum()) > 0 else shares.copy()

    def _weights(self, selection: Selection, shares: Array) -> Array:
        merit = self._merit
        if isinstance(selection, Random):
            return np.ones(1)
        if isinstance(selection, Boltzmann):
            best = merit.max(where=shares > 0, initial=-np.inf)
            return np.asarray(np.exp(np.minimum(merit - best, 0) / selection.temperature))
        if isinstance(selection, PROPORTIONAL):
            if selection.scaling == "none":
                return merit
            above = merit - merit.min(where=shares > 0, initial=np.inf)
            if selection.scaling == "sigma":
                above -= above @ shares
                above += selection.sigmas * np.sqrt(above**2 @ shares)
            return np.asarray(np.maximum(above, 0, out=above))
        tied = np.bincount(self._places, shares)
        wins = _wins(selection, tied, np.append(0, tied[:-1].cumsum()), tied[::-1].cumsum()[::-1])
        return np.asarray(np.divide(wins, tied, out=np.zeros_like(tied), where=tied > 0)[self._places])

    @cached_property
    def _places(self) -> Array:
        """Among the distinct values, from 0 for the best."""
        order = self._merit.argsort()[::-1]
        ranked, places = self._merit[order], np.zeros(len(order), np.uint32)
        places[order[1:]] = np.cumsum(ranked[1:] != ranked[:-1], dtype=np.uint32)
        return places


def _wins(selection: Selection, tied: Array, better: Array, no_better: Array) -> Array:
    """The probability that a parent has each value, given the shares that are tied at it, better and no better."""
    if isinstance(selection, Truncation):
        return np.asarray(np.clip(selection.fraction - better, 0, tied))
    if isinstance(selection, Rank):
        return np.asarray(tied * (2 - selection.bias + (selection.bias - 1) * (2 * no_better - tied)))
    assert isinstance(selection, Tournament)
    # The winner is among the best share c with probability 1 - (1 - pc)^size + ((1 - p)c)^size.
    size, p = selection.size, selection.probability
    return _drop(1 - p + p * no_better, p * tied, size) + _drop((1 - p) * (better + tied), (1 - p) * tied, size)


def _drop(base: Array, step: Array, power: int) -> Array:
    """base^power - (base - step)^power, with no cancellation for a tiny step."""
    with np.errstate(all="ignore"):
        return np.where(step > 0, -(base**power) * np.expm1(power * np.log1p(-np.minimum(step / base, 1))), 0)
