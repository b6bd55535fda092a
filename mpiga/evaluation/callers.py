"""Where the user's function runs: in this process, in a child of it, or on a group of ranks."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import sys
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.arrays import Array
from mpiga.errors import InputError, MachineFault
from mpiga.evaluation.failures import Failure
from mpiga.evaluation.handling import Context, Handling
from mpiga.evaluation.returned import PLAIN_NUMBERS, as_numbers
from mpiga.parallel.comm import Comm
from mpiga.processes import Family, without_launcher


class Caller:
    """Calls `function(x, [rng,] [comm,] *args, [what setup returned])`."""

    files: Path | None = None  # that the last call has left

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], handling: Handling, context: Context
    ) -> None:
        self._function, self._args, self._handling, self._context = function, args, handling, context
        self._is_ready, self.is_noisy = False, handling.noisy

    def prepare(self) -> None:
        """Runs `setup`, once."""
        if not self._is_ready:
            loaded = self._handling.setup and self._handling.setup.call(self._context)
            comm = () if self._context.comm is None else (self._context.comm,)
            self._args, self._is_ready = (*comm, *self._args, *(() if loaded is None else (loaded,))), True

    def bare(self) -> Callable[[Any], Any]:
        """The function of a point alone, for one that runs in this process and has no noise."""
        self.prepare()
        function, args = self._function, self._args
        return (lambda x: function(x, *args)) if args else function

    def call(self, x: Any, keys: Array, *, is_batch: bool = False) -> Any:
        """`keys` has one for each point. A noisy batch gets a list of generators."""
        self.prepare()
        if not self.is_noisy:
            return self._function(x, *self._args)
        generators = [np.random.default_rng(int(key)) for key in keys]
        return self._function(x, generators if is_batch else generators[0], *self._args)

    def close(self) -> None:
        pass


class GroupCaller(Caller):
    """All ranks of a group call the function together, and the first one's answer counts."""

    def __init__(self, inner: Caller, group: Comm) -> None:
        self._inner, self._group = inner, group

    def prepare(self) -> None:
        self._inner.prepare()

    def call(self, x: Any, keys: Array, *, is_batch: bool = False) -> Any:
        self._group.broadcast((x, keys, is_batch))
        return self._inner.call(x, keys, is_batch=is_batch)

    def follow(self) -> None:
        self.prepare()
        while order := self._group.broadcast(()):
            x, keys, is_batch = order
            self._inner.call(x, keys, is_batch=is_batch)

    def close(self) -> None:
        self._group.broadcast(())


class IsolatedCaller(Caller):
    """In a forked child, which has the function without any pickling, and lives until it crashes or times out."""

    def __init__(self, inner: Caller, timeout: float | None, names: Sequence[str]) -> None:
        self._inner, self._timeout, self._names = inner, timeout, names
        self._family: Family | None = None
        self._child: tuple[int, Connection] | None = None

    def prepare(self) -> None:
        if self._child is None:
            family = self._family = self._family or Family()
            ours, theirs = multiprocessing.Pipe()
            sys.stdout.flush()
            if not (pid := os.fork()):
                try:
                    ours.close()
                    self._serve(theirs, family)
                finally:
                    os._exit(0)  # the parent's exit handlers would finalize MPI
            theirs.close()
            family.watch(pid)
            self._child = pid, ours
            try:
                self._answer(None)
            except Failure as failure:
                raise MachineFault(f"setup failed: {failure.cause}\n{failure.details}", status=1) from None

    def call(self, x: Any, keys: Array, *, is_batch: bool = False) -> Any:
        self.prepare()
        assert self._child
        with contextlib.suppress(BrokenPipeError):  # the answer will say how it died
            self._child[1].send_bytes(pickle.dumps((x, keys if self._inner.is_noisy else None, is_batch), -1))
        return self._answer(self._timeout)

    def close(self) -> None:
        self._end()
        if self._family:
            self._family.close()

    def _answer(self, timeout: float | None) -> Any:
        assert self._child
        try:
            if timeout and not self._child[1].poll(timeout):
                self._end()
                raise Failure(f"timed out after {timeout:g} s")
            answer = self._child[1].recv()
        except EOFError, ConnectionError:
            code = self._end()
            raise Failure(f"the objective's process {ending(code)}", code=code) from None
        if isinstance(answer, tuple):
            kind, *parts = answer
            raise Failure(*parts, is_exception=True) if kind is Failure else kind(*parts)
        return answer

    def _end(self) -> int:
        """Returns the child's exit code."""
        if not (self._child and self._family):
            return 0
        (pid, connection), self._child = self._child, None
        os.kill(pid, signal.SIGKILL)
        self._family.end(pid)
        self._family.watch(0)
        connection.close()
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def _serve(self, parent: Connection, family: Family) -> None:
        os.setsid()
        family.pipe.close()
        environment = without_launcher() | family.mark
        os.environ.clear()
        os.environ.update(environment)
        order: Any = None
        answer: Any
        while True:
            try:
                self._inner.prepare()
                answer = order and self._plain(self._inner.call(*order[:2], is_batch=order[2]))
            except InputError as error:
                answer = InputError, str(error)
            except BaseException as error:
                try:
                    answer = Failure, *Failure.of(error).args
                except MachineFault as fault:
                    answer = MachineFault, str(fault)
            sys.stdout.flush()
            parent.send_bytes(pickle.dumps(answer, -1))
            order = parent.recv()

    def _plain(self, returned: Any) -> Any:
        """In a form that is sure to pickle."""
        if type(returned) in PLAIN_NUMBERS:
            return float(returned)
        if isinstance(returned, dict) and self._names:
            return {name: as_numbers(returned[name], "the objective") for name in self._names if name in returned}
        return as_numbers(returned, "the objective")


def ending(code: int) -> str:
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-code, f'signal {-code}')}" if code < 0 else f"exited with status {code}"
