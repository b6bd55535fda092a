"""Names for the types that every layer passes around."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
# An unsigned 64-bit integer inside a kernel. Mixed with a signed one it turns into a float.
type Word = Any
# Equal-length columns by name.
type Table = dict[str, Array]
# Arrays and numbers, nested by name: the form in which state is saved.
type Tree = Mapping[str, Any]


def are_ordinary(costs: Array) -> Array:
    """Which points have costs that geometry can use. Those of an infeasible or failed point are far too large."""
    return np.asarray((abs(costs) < 1e150).all(axis=-1))
