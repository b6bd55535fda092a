"""What crossovers and mutations have in common."""

from typing import Any, ClassVar

from mpiga.errors import InputError
from mpiga.spaces import Space


class Operator:
    """A part of a family's settings class that says which spaces it suits."""

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, Any]]
    spaces: ClassVar[tuple[type[Space], ...]]

    def check(self, space: Space) -> None:
        if not isinstance(space, self.spaces):
            suitable = ", ".join(kind for kind, other in self.kinds.items() if isinstance(space, other.spaces))
            raise InputError(f"{self.kind} does not work on a {space.kind} space; these do: {suitable}")
