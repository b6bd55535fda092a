"""Reference directions: points on the unit simplex (Das and Dennis, 1998), in layers (Deb and Jain, 2014)."""

import bisect
import itertools
import math

import numpy as np

from mpiga.core.arrays import Array


def reference_directions(objectives: int, most: int) -> Array:
    """The finest lattice with at most so many rows, but never fewer than the axes.

    A lattice with fewer divisions than objectives lies wholly on the boundary, so a second one of half the size goes
    inside it.
    """
    outer = max(_most_divisions(objectives, most), 1)
    boundary = _lattice(objectives, outer)
    inner = _most_divisions(objectives, most - len(boundary))
    if outer >= objectives or not inner:
        return boundary
    return np.vstack([boundary, (_lattice(objectives, inner) + 1 / objectives) / 2])


def _most_divisions(objectives: int, most: int) -> int:
    """It is 0 if no lattice has so few points."""
    return bisect.bisect(range(1, most), most, key=lambda divisions: math.comb(divisions + objectives - 1, divisions))


def _lattice(objectives: int, divisions: int) -> Array:
    cuts = np.array(list(itertools.combinations_with_replacement(range(divisions + 1), objectives - 1)))
    return np.asarray(np.diff(cuts, prepend=0, append=divisions) / divisions)
