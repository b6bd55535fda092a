"""Models: how a population is divided, and what passes between its parts."""

from mpiga.models.base import Global, Model
from mpiga.models.cellular import Cellular
from mpiga.models.cooperative import Cooperative
from mpiga.models.islands import Islands
from mpiga.models.local_population import LocalPopulation
from mpiga.models.setup import Setup

__all__ = ["Cellular", "Cooperative", "Global", "Islands", "LocalPopulation", "Model", "Setup"]
