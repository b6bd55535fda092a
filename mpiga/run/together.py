"""Work that the owners complete together or not at all, so that a run that must stop in it can still be saved."""

from enum import IntEnum
from typing import Any

from mpiga.core.errors import Halted
from mpiga.evaluation.policy import Evidence, FailurePolicy
from mpiga.parallel.comm import Comm
from mpiga.run.interrupts import Interrupts


class _Ending(IntEnum):
    DONE = 0
    HALTED = 1
    INTERRUPTED = 2


class Together:
    """If one owner has to drop its work, all raise. One that lacks a control can ask the others for one."""

    def __init__(self, owners: Comm, policy: FailurePolicy, interrupts: Interrupts) -> None:
        self.all_have_dropped = owners.size == 1  # After an error, this says whether all are in the same step.
        self._owners = owners
        self._policy = policy
        self._interrupts = interrupts

    def __enter__(self) -> None:
        self._policy.confer = lambda: self._confer(_Ending.DONE, is_waiting=True)[2]
        self._interrupts.is_allowed = True

    def __exit__(self, _: Any, error: BaseException | None, *__: Any) -> None:
        self._interrupts.is_allowed = False
        self._policy.confer = None
        if error is not None and not isinstance(error, KeyboardInterrupt):
            return
        ending = _Ending.DONE if error is None else _Ending.HALTED if isinstance(error, Halted) else _Ending.INTERRUPTED
        is_any_waiting = True
        while is_any_waiting:
            worst, is_any_waiting, evidence = self._confer(ending, is_waiting=False)
            self._policy.learn(evidence)
        if worst != _Ending.DONE:
            self.all_have_dropped = True
            raise (Halted if worst == _Ending.HALTED else KeyboardInterrupt) from None

    def _confer(self, ending: _Ending, *, is_waiting: bool) -> tuple[_Ending, bool, Evidence]:
        mine = ending, is_waiting, self._policy.evidence
        return self._owners.agree(mine, lambda a, b: (max(a[0], b[0]), a[1] or b[1], a[2].joined(b[2])))
