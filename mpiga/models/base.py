from abc import abstractmethod
from typing import ClassVar, Self

from mpiga.algorithms import Algorithm, Search, Setup
from mpiga.parallel.comm import Comm
from mpiga.settings import Choice
from mpiga.tiling import Tiling


class Model(Choice):
    default_kind = "global"
    # Stop rules and callbacks that need all ranks' news are settled at multiples of this many steps.
    settles_every: ClassVar[int] = 5

    def resolve(self, algorithm: Algorithm) -> tuple[Self, Algorithm]:
        """Both settings, each completed from the other. Refuses a pairing that cannot work."""
        return self, algorithm

    @abstractmethod
    def tiling(self, algorithm: Algorithm, ranks: int) -> Tiling:
        """Ranks that get no tile evaluate for those that have one."""

    @abstractmethod
    def start(self, algorithm: Algorithm, setup: Setup, owners: Comm) -> Search: ...
