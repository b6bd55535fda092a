"""The interface of every search algorithm, the library's and the user's."""

from abc import abstractmethod
from collections.abc import Iterator
from copy import deepcopy
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from mpiga.algorithms.custom import StrategyType, code_digest, described, is_ours
from mpiga.algorithms.results import Results
from mpiga.algorithms.workspace import Workspace
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.functions import Function
from mpiga.core.population import Population
from mpiga.core.settings import Choice, SettingError, several
from mpiga.core.streams import RESTART, Generators, keys_for
from mpiga.crossover import HillClimbing
from mpiga.local_search import LocalSearch
from mpiga.operators import Column, Operator, Scope
from mpiga.spaces import Space

type State = dict[str, Any]
type Mode = Literal["asynchronous", "sharded", "cellular", "cooperative"]


class Strategy(Choice, metaclass=StrategyType):
    """A search algorithm. To write one, declare its settings as fields, and define `start`, `ask` and `tell`.

    The settings are frozen. Each island gets a copy, which keeps all that it learns in `self.state` and takes all
    its chance from `self.rng`. A run is then the same on any number of ranks and across a resume.
    """

    default_kind = "generational"
    spaces: ClassVar[tuple[type[Space], ...]] = (Space,)
    takes_several_objectives: ClassVar[bool] = False
    # In an asynchronous run, such a strategy is still asked and told a whole step at a time.
    needs_whole_steps: ClassVar[bool] = False
    is_sharded: ClassVar[bool] = False  # Under the global model, each rank breeds a slice of the population.

    population: Annotated[int, Field(ge=1, lt=2**62)] = 16
    local_search: LocalSearch | None = Field(default=None, kw_only=True)

    # What a strategy defines.

    def start(self) -> State:
        """Declares the state: a name and a first value for each array or number. An array may later change shape."""
        return {}

    @abstractmethod
    def ask(self, count: int) -> Any:
        """Returns `count` new points, one in each row."""

    @abstractmethod
    def tell(self, results: Results) -> None:
        """Learns from evaluated points, which may come in any order and any amount."""

    def why_not(self, mode: Mode) -> str | None:
        """What keeps it from running in this mode, as a phrase that follows "cannot have"; or None."""
        if mode == "asynchronous":
            return "a local search, whose evaluations must be counted in order" if self.learning else None
        if mode == "cooperative":
            return f"{self.kind}, which changes whole genomes and cannot keep to a group; use the islands model"
        return (
            f"{self.kind}, which needs a whole population in one place; run that under the global or islands model, "
            "or use generational or canonical"
        )

    # What it can use in a run.

    if TYPE_CHECKING:
        state: State = Field(init=False, default_factory=dict)

    @property
    def space(self) -> Any:
        return self._workspace.space

    @property
    def rng(self) -> np.random.Generator:
        """It is keyed by the seed, the island and the step, so it has no state to save."""
        if not self._rng:
            key = keys_for(self._workspace.seed, self._purpose, self._workspace.step, self._islands)
            vars(self)["_rng"] = self._generators.keyed(key[0])
        return self._rng

    @property
    def island(self) -> Results:
        """The island's population, before any results that are being told: the last generation and the best so far."""
        return Results(self._workspace, self._island, False)

    @property
    def _island(self) -> Population:
        start = self._lines[0] * self.population
        return self._workspace.population[start : start + self.population]

    # What the library uses.

    def __setattr__(self, name: str, value: Any) -> None:
        is_state = name == "state" and isinstance(value, dict)
        if not (is_state or (name.startswith("_") and self._is_library_code)):
            raise InputError(f"{self.kind} cannot set self.{name}; keep what changes in self.state, which is saved")
        vars(self)[name] = value

    @property
    def _is_library_code(self) -> bool:
        """A subclass of one of the library's algorithms counts too."""
        return next(filter(is_ours, type(self).__mro__)) is not Strategy

    @classmethod
    def member_named(cls, kind: str) -> Any:
        if ":" not in kind:
            try:
                return super().member_named(kind)
            except SettingError as error:
                raise SettingError(f'{error.problem} (name your own as "file.py:Class")') from None
        found = Function(kind).call
        if not (isinstance(found, type) and issubclass(found, Strategy)):
            raise SettingError(f"{kind} should be a subclass of mpiga.Strategy")
        return found

    def describe(self) -> dict[str, Any]:
        """A resume notices an edit to the user's own class by its `code`."""
        if is_ours(type(self)):
            return super().describe()
        return {**described(super().describe()), "code": code_digest(type(self))}

    def bound(self, workspace: Workspace, lines: Array, **more: Any) -> Self:
        """A copy that works on these lines of the tile."""
        copy = self.model_copy()
        islands = lines + workspace.tile.ys.start
        vars(copy).update(_workspace=workspace, _lines=lines, _islands=islands, _generators=Generators(), **more)
        copy.restart()
        return copy

    def restart(self) -> None:
        self.rekey(RESTART)
        self.state = {}
        state = self.start()
        if not isinstance(state, dict):
            raise InputError(f"{self.kind}.start should return a dict of arrays and numbers (got {state!r})")
        self.state = state if self._is_library_code else deepcopy(state)  # Islands must share no array.

    def forget_proposals(self) -> None:
        """After a resume, points that it has proposed and not been told of may never come back."""

    def rekey(self, purpose: int) -> None:
        """`rng` begins a new stream."""
        vars(self).update(_purpose=purpose, _rng=None)

    @property
    def learning(self) -> LocalSearch | HillClimbing | None:
        """What makes more evaluations than one of a candidate."""
        return self.local_search

    @property
    def steps_per_generation(self) -> int:
        return 1

    @property
    def births(self) -> int:
        """How many children an island has in a step, at most."""
        return self.population

    @property
    def births_per_generation(self) -> int:
        return self.births

    @property
    def slots(self) -> int:
        """How many candidates the births of a step take."""
        return self.births

    @property
    def offspring_rows(self) -> int:
        return self.slots

    @property
    def is_regular(self) -> bool:
        """Whether every step makes one evaluation in each slot."""
        return self.learning is None

    @property
    def parents_per_child(self) -> float:
        """If it is sharded, a rank fetches so many copies."""
        return 1

    def defaults(self, scope: Scope) -> dict[str, Any]:
        """Values for the settings that are None."""
        return {}

    def usual_stop(self, space: Space) -> dict[str, int]:
        """The stop rule of a run that gives none."""
        return {"stall": 200, "generations": 10_000}

    def resolve(self, scope: Scope) -> Self:
        """These settings with the defaults filled in. Refuses parts that cannot work together."""
        defaults = {role: part for role, part in self.defaults(scope).items() if getattr(self, role) is None}
        for role, part in defaults.items():
            if isinstance(part, Operator) and not isinstance(scope.space, part.spaces):
                raise InputError(
                    f"the {role} of {self.kind}, {part.kind}, does not work on the space {scope.space.kind}; give it "
                    "another, or use an algorithm that suits any space: generational, steady_state, es or nsga2"
                )
        resolved = self.replace(**defaults)
        for operator in resolved.operators():
            operator.check(scope)
        resolved.check(scope)
        return resolved

    def operators(self) -> Iterator[Operator]:
        yield from several(self.local_search)

    def columns(self, space: Space) -> dict[str, Column]:
        """What its operators need individuals to carry."""
        return {name: column for operator in self.operators() for name, column in operator.columns(space).items()}

    def check(self, scope: Scope) -> None:
        if self.population < 1:  # A user's class that gives it another default has dropped its bounds.
            raise InputError(f"population should be at least 1 (got {self.population})")
        if not isinstance(scope.space, self.spaces):
            cure = "generational suits any" if self._is_library_code else "see its `spaces`"
            raise InputError(f"{self.kind} does not work on the space {scope.space.kind}; {cure}")
        if scope.ranking.objectives > 1 and not self.takes_several_objectives:
            cure = "nsga2 takes several" if self._is_library_code else "see its `takes_several_objectives`"
            raise InputError(f"{self.kind} needs one objective; {cure}")
        if scope.ranking.objectives > 1 and self.learning:
            raise InputError(f"{self.learning.kind} needs one objective to climb; leave it out for several")

    if TYPE_CHECKING:  # `bound` gives these to the copy.

        def __post_init__(self) -> None:
            self._workspace: Workspace
            self._lines: Array
            self._islands: Array
            self._generators: Generators
            self._purpose: int
            self._rng: np.random.Generator
