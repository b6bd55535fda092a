"""Names for the types that every layer passes around."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# An unsigned 64-bit integer inside a kernel. Mixed with a signed one it turns into a float.
Word: TypeAlias = Any
# Equal-length columns by name.
Table: TypeAlias = dict[str, Array]
# Arrays and numbers, nested by name: the form in which state is saved.
Tree: TypeAlias = Mapping[str, Any]
