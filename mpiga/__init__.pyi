from . import crossover, local_search, mutation, problems, replacement, schedules, selection, testing
from .algorithms import CHC, DE, EP, ES, G3, NSGA2, Canonical, Generational, Genitor, SteadyState
from .api import maximize, minimize
from .command import Command
from .errors import InputError, RunError, Stopped
from .evaluation.handling import Context
from .models import Cellular, Cooperative, Global, Islands
from .optimizer import Optimizer
from .result import Result
from .run.stop import Checkpoint, Stop
from .spaces import BinaryCoded, Bits, Integers, Parameter, Parameters, Permutation, Reals, TaggedBits

__all__ = [
    "CHC",
    "DE",
    "EP",
    "ES",
    "G3",
    "NSGA2",
    "BinaryCoded",
    "Bits",
    "Canonical",
    "Cellular",
    "Checkpoint",
    "Command",
    "Context",
    "Cooperative",
    "Generational",
    "Genitor",
    "Global",
    "InputError",
    "Integers",
    "Islands",
    "Optimizer",
    "Parameter",
    "Parameters",
    "Permutation",
    "Reals",
    "Result",
    "RunError",
    "SteadyState",
    "Stop",
    "Stopped",
    "TaggedBits",
    "crossover",
    "local_search",
    "maximize",
    "minimize",
    "mutation",
    "problems",
    "replacement",
    "schedules",
    "selection",
    "testing",
]
