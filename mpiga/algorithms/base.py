from abc import abstractmethod
from typing import Annotated, Self

from pydantic import Field

from mpiga.algorithms.search import Search, Setup
from mpiga.settings import Choice
from mpiga.spaces import Space


class Algorithm(Choice):
    default_kind = "generational"

    population: Annotated[int, Field(ge=2, lt=2**62)] = 100

    @abstractmethod
    def resolve(self, space: Space) -> Self:
        """These settings with the space's defaults filled in. Refuses parts that do not suit the space."""

    @abstractmethod
    def start(self, setup: Setup) -> Search:
        """A search with a separate population on each line of the tile."""
