from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import Halted, MachineFault, NoOutcome, RecordError
from mpiga.core.jit import clock
from mpiga.core.population import Population
from mpiga.evaluation.calls import Calls
from mpiga.evaluation.chunk import NO_ORDERS, Orders, Report
from mpiga.storage.rows import Key, Origin


class Evaluator(ABC):
    """Turns some columns of candidates into others, on whichever rank it is."""

    inputs: Population  # with no rows; `slot` is one of its columns
    outputs: Population
    calls: Calls
    parts = 1  # So many ranks can share a candidate, each with its own `Origin.scenario`.

    def blank(self, count: int) -> Population:
        return self.outputs.blank(count)

    @abstractmethod
    def fill(self, origin: Origin, inputs: Population, outputs: Population) -> None: ...

    @abstractmethod
    def worth_keeping(self, outputs: Population) -> Array:
        """After `fill` has raised: the rows on which work was done."""

    def joined(self, parts: Population) -> Population:
        """The outputs of whole candidates, from those of all their first parts, then all their second, and so on."""
        return parts

    def needs_no_call(self, origin: Origin, inputs: Population, known: Mapping[Key, Array]) -> Array:
        """Which candidates are sure to be complete with the known results."""
        return np.zeros(len(inputs), bool)

    def work(self, origin: Origin, inputs: Population, outputs: Population, orders: Orders) -> Report:
        """Evaluates a chunk. If another rank could take it over, the error that ends it goes into the report."""
        calls = self.calls
        notes = calls.notes
        report = Report(notes.recorder.rank)
        evaluated_before = notes.evaluated
        calls.orders = orders
        notes.calls = report.calls if orders.is_watched else None
        notes.stopwatch.begin()
        start = clock()
        try:
            if orders.probe:
                calls.probe(origin, orders.probe)
            else:
                self.fill(origin, inputs, outputs)
        except RecordError:
            raise
        except (NoOutcome, MachineFault, Halted) as error:
            report.error = error
        finally:
            calls.orders = NO_ORDERS
            notes.calls = None
        report.seconds = clock() - start
        report.evaluated = len(inputs) if notes.evaluated > evaluated_before else 0
        report.is_costly = notes.is_costly
        return report
