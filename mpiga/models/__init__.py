"""Models: how a population is divided, and what passes between its parts."""

from mpiga.models.base import Global, Model
from mpiga.models.cellular import Cellular
from mpiga.models.colony import Colony
from mpiga.models.cooperative import Cooperative
from mpiga.models.islands import Islands
from mpiga.models.setup import Setup

__all__ = ["Cellular", "Colony", "Cooperative", "Global", "Islands", "Model", "Setup"]
