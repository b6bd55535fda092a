"""Taking a step, or part of one, without evaluating anything twice."""

from collections.abc import Callable, Iterator

from mpiga.evaluation import Dispatcher
from mpiga.evaluation.journal import recall
from mpiga.population import Batch
from mpiga.run.evolution import Evolution
from mpiga.run.interrupts import Interrupts


class Stepper:
    def __init__(self, evolution: Evolution, dispatcher: Dispatcher, interrupts: Interrupts) -> None:
        self.evolution, self.journal, self.interrupts = evolution, dispatcher.journal, interrupts
        self._evaluate = dispatcher.evaluate

    def step(self) -> None:
        evolution = self.evolution
        with self.interrupts:
            for batch in self._evaluate(self._unknown(evolution.tell) if self.journal else evolution.ask()):
                evolution.tell(batch)
        evolution.advance()
        self.journal.clear()

    def step_partly(self, slots: int) -> None:
        """Count the step's first `slots`, and whatever the journal holds of it, but put no one through survival."""
        note = self.evolution.note
        if slots > 0:
            with self.interrupts:
                paid_for = (batch.where(batch.slots < slots) for batch in self._unknown(note))
                for batch in self._evaluate(filter(None, paid_for)):
                    note(batch)
        elif self.journal:
            for _ in self._unknown(note):
                pass

    def _unknown(self, replay: Callable[[Batch], None]) -> Iterator[Batch]:
        """The step's candidates that are not in the journal. The others go to `replay`."""
        table = self.journal.table()
        for batch in self.evolution.ask():
            known, unknown = recall(table, batch)
            if known:
                replay(known)
            if unknown:
                yield unknown
