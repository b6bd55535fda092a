from abc import ABC, abstractmethod

from mpiga.arrays import Array
from mpiga.population import Population


class Evaluator(ABC):
    """Turns some columns of candidates into others, on whichever rank it is."""

    inputs: Population  # with no rows
    outputs: Population
    is_batch = False  # a call may cost the same for one candidate as for many

    def blank(self, count: int) -> Population:
        return self.outputs.blank(count)

    @abstractmethod
    def fill(self, inputs: Population, outputs: Population) -> None: ...

    @abstractmethod
    def worth_keeping(self, outputs: Population) -> Array:
        """After `fill` has raised: the rows on which work was done."""
