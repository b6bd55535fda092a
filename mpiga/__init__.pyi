from . import crossover, local_search, mutation, problems, replacement, schedules, selection, testing, theory
from .algorithms import (
    CHC,
    CMAES,
    DE,
    EP,
    ES,
    G3,
    GOMEA,
    NSGA2,
    NSGA3,
    PBIL,
    Canonical,
    Climber,
    CoordinateSearch,
    FrontSearch,
    Generational,
    Genitor,
    Portfolio,
    Results,
    SteadyState,
    Strategy,
    Surrogate,
)
from .api.evaluating import evaluate
from .api.launching import Launch, launch
from .api.minimize import maximize, minimize
from .api.optimizer import Optimizer
from .api.stopping import stop
from .core.errors import InputError, RunError, Stopped
from .evaluation.callers import Context
from .evaluation.command import Command
from .interactive import interact
from .models import Cellular, Cooperative, Global, Islands
from .problems import EAX
from .run.loading import load
from .run.result import Result
from .run.stop import Checkpoint, Stop
from .spaces import BinaryCoded, Bits, Integers, Parameter, Parameters, Permutation, Reals, TaggedBits

__all__ = [
    "CHC",
    "CMAES",
    "DE",
    "EAX",
    "EP",
    "ES",
    "G3",
    "GOMEA",
    "NSGA2",
    "NSGA3",
    "PBIL",
    "BinaryCoded",
    "Bits",
    "Canonical",
    "Cellular",
    "Checkpoint",
    "Climber",
    "Command",
    "Context",
    "Cooperative",
    "CoordinateSearch",
    "FrontSearch",
    "Generational",
    "Genitor",
    "Global",
    "InputError",
    "Integers",
    "Islands",
    "Launch",
    "Optimizer",
    "Parameter",
    "Parameters",
    "Permutation",
    "Portfolio",
    "Reals",
    "Result",
    "Results",
    "RunError",
    "SteadyState",
    "Stop",
    "Stopped",
    "Strategy",
    "Surrogate",
    "TaggedBits",
    "crossover",
    "evaluate",
    "interact",
    "launch",
    "load",
    "local_search",
    "maximize",
    "minimize",
    "mutation",
    "problems",
    "replacement",
    "schedules",
    "selection",
    "stop",
    "testing",
    "theory",
]
