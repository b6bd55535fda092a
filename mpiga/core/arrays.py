"""Names for the types that every layer passes around."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
# An unsigned 64-bit integer inside a kernel. Mixed with a signed one it turns into a float.
type Word = Any
# Equal-length columns by name.
type Table = dict[str, Array]
# Arrays and numbers, nested by name: the form in which state is saved.
type Tree = Mapping[str, Any]
