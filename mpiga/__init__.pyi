from . import crossover, mutation, problems, selection
from .algorithms import Generational
from .api import maximize, minimize
from .errors import InputError, RunError, Stopped
from .models import Cellular, Global, Islands
from .optimizer import Optimizer
from .result import Result
from .run.stop import Checkpoint, Stop
from .spaces import Bits, Integers, Permutation, Reals

__all__ = [
    "Bits",
    "Cellular",
    "Checkpoint",
    "Generational",
    "Global",
    "InputError",
    "Integers",
    "Islands",
    "Optimizer",
    "Permutation",
    "Reals",
    "Result",
    "RunError",
    "Stop",
    "Stopped",
    "crossover",
    "maximize",
    "minimize",
    "mutation",
    "problems",
    "selection",
]
