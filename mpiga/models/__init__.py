"""Models: how a population is divided, and what passes between its parts."""

from mpiga.models.base import Model
from mpiga.models.cellular import Cellular
from mpiga.models.islands import Islands
from mpiga.models.single import Global

__all__ = ["Cellular", "Global", "Islands", "Model"]
