"""Calling the user's function in a child process, so that a crash or a time-out costs only one evaluation.

The child is a new interpreter and not a fork. A fork would inherit locks that other threads hold, such as MPI's.
"""

import contextlib
import multiprocessing
import pickle
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from mpiga.core import functions
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError, MachineFault
from mpiga.evaluation.callers import Caller
from mpiga.evaluation.failures import Failure, ending
from mpiga.evaluation.processes import ChildProcesses, Timeout, without_launcher
from mpiga.evaluation.returned import PLAIN_NUMBERS, as_numbers

_EXIT_SECONDS = 1  # A child that has closed its end may not have exited yet.
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"


class _Child(NamedTuple):
    process: subprocess.Popen[bytes]
    connection: Connection


class IsolatedCaller(Caller):
    """The child lives until it crashes or times out. For a job it loads the job's files itself."""

    def __init__(self, inner: Caller, timeout: float | None, names: Sequence[str], *, is_job: bool) -> None:
        self._inner = inner
        self._timeout = timeout
        self._names = names
        self._is_job = is_job
        self._children: ChildProcesses | None = None
        self._child: _Child | None = None

    @cached_property
    def _pickled_caller(self) -> bytes:
        from mpiga.evaluation.pickling import pickled

        return pickled(self._inner, copies_modules=not self._is_job)

    def prepare(self) -> None:
        if self._child:
            return
        files = functions.files_run if self._is_job else {}
        greeting = (sys.argv, files, self._pickled_caller, self._names)
        self._start()
        try:
            self._ask(greeting, None)
        except Failure as failure:
            self._end()
            status = 75 if failure.is_from_outside else 1
            raise MachineFault(f"setup failed: {failure.cause}\n{failure.details}", status) from None

    def call(self, x: Any, keys: Array, *, is_batch: bool = False) -> Any:
        self.prepare()
        return self._ask((x, keys if self._inner.is_noisy else None, is_batch), self._timeout)

    def close(self) -> None:
        self._end()
        if self._children:
            self._children.close()

    def _start(self) -> None:
        self._children = self._children or ChildProcesses()
        ours, theirs = multiprocessing.Pipe()
        sys.stdout.flush()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                env=without_launcher() | self._children.mark,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._children.watch(process.pid)
        self._child = _Child(process, ours)

    def _ask(self, question: object, seconds: float | None) -> Any:
        assert self._child
        connection = self._child.connection
        with contextlib.suppress(ConnectionError):  # Reading will then tell how it has died.
            connection.send_bytes(pickle.dumps(question, pickle.HIGHEST_PROTOCOL))
        try:
            if seconds and not Timeout(seconds).wait(connection.poll):
                self._end()
                raise Failure(f"timed out after {seconds:g} s")
            answer = connection.recv()
        except EOFError, ConnectionError:
            code = self._end(grace_seconds=_EXIT_SECONDS)
            raise Failure(f"the objective's process {ending(code)}", code=code) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _end(self, grace_seconds: float = 0) -> int:
        """Returns the child's exit code."""
        if not (self._child and self._children):
            return 0
        process, connection = self._child
        self._child = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(grace_seconds)
        self._children.end(process.pid)
        self._children.watch(0)
        connection.close()
        return process.wait()


def serve(descriptor: int) -> None:
    """The child's whole life. It answers the greeting with None once it is ready."""
    parent = Connection(descriptor)
    sys.argv, files, pickled_caller, names = parent.recv()

    def reply(answer: object) -> None:
        sys.stdout.flush()
        parent.send_bytes(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))

    try:
        caller = _loaded(files, pickled_caller)
    except BaseException as error:
        reply(_sendable(error))
        return
    reply(None)
    with contextlib.suppress(EOFError, ConnectionError):  # The parent has gone.
        while True:
            x, keys, is_batch = parent.recv()
            try:
                answer = _plain(caller.call(x, keys, is_batch=is_batch), names)
            except BaseException as error:
                answer = _sendable(error)
            reply(answer)


def _sendable(error: BaseException) -> Exception:
    return InputError(str(error)) if isinstance(error, InputError) else Failure.of(error)


def _loaded(files: dict[str, Any], pickled_caller: bytes) -> Caller:
    for name, path in files.items():
        if name not in sys.modules:  # One of the others may have imported it.
            functions.run_file(path, name)
    caller: Caller = pickle.loads(pickled_caller)
    caller.prepare()
    return caller


def _plain(returned: Any, names: Sequence[str]) -> Any:
    """In a form that is sure to pickle."""
    if type(returned) in PLAIN_NUMBERS:
        return float(returned)
    if isinstance(returned, dict) and names:
        return {name: as_numbers(returned[name], "the objective") for name in names if name in returned}
    if isinstance(returned, tuple | list):  # Each item keeps its type, so that True is still told from 1.
        items = [item if isinstance(item, bool) else _plain(item, ()) for item in returned]
        return tuple(items) if isinstance(returned, tuple) else items
    return as_numbers(returned, "the objective")
