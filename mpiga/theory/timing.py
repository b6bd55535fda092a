"""How long selection takes to fill a population, and how many workers pay."""

import math
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from mpiga.core.settings import AnyCase, Count, validated

_Several = Annotated[int, Field(ge=2)]


@validated
def takeover_time(population: _Several, tournament: _Several = 2) -> float:
    """Generations until copies of one best individual fill the population, if they survive (Goldberg and Deb, 1991)."""
    return (math.log(population) + math.log(math.log(population))) / math.log(tournament)


@validated
def torus_takeover_time(
    shape: tuple[Count, Count], neighborhood: AnyCase[Literal["von_neumann", "moore"]] = "von_neumann"
) -> int:
    """The same on a torus where each cell takes the best of its neighborhood: the way to the farthest cell."""
    halves = [side // 2 for side in shape]
    return sum(halves) if neighborhood == "von_neumann" else max(halves)


@validated
def master_worker_optimum(population: Count, evaluation: PositiveFloat, message: PositiveFloat) -> float:
    """The number of workers with the shortest generation, given the time to evaluate one individual and to serve one
    worker (Cantú-Paz, 2000)."""
    return math.sqrt(population * evaluation / message)


@validated
def master_worker_speedup(
    workers: PositiveFloat, population: Count, evaluation: PositiveFloat, message: PositiveFloat
) -> float:
    return population * evaluation / (population * evaluation / workers + workers * message)
