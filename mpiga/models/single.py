from mpiga.algorithms import Algorithm, Search, Setup
from mpiga.models.base import Model
from mpiga.parallel.comm import Comm
from mpiga.tiling import Tiling


class Global(Model):
    """One population, bred on rank 0 and evaluated by whichever rank is free."""

    kind = "global"
    settles_every = 1

    def tiling(self, algorithm: Algorithm, ranks: int) -> Tiling:
        return Tiling((1, algorithm.population), (1, 1))

    def start(self, algorithm: Algorithm, setup: Setup, owners: Comm) -> Search:
        return algorithm.start(setup)
