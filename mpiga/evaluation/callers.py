"""Calling the user's function: in this process, or on a group of ranks."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.evaluation.scenarios import Case
from mpiga.parallel.comm import Comm


@dataclass(frozen=True)
class Context:
    """Where an evaluating process is. `setup` gets one."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0  # among the ranks on this host: for picking a GPU
    local_size: int = 1
    comm: Any = None  # with `ranks_per_evaluation`, the mpi4py communicator of this rank's group


class Caller:
    """Calls `function(x, [scenario,] [rng,] [comm,] *args, [what setup returned])`."""

    files: Path | None = None  # that the last call has left

    def __init__(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        setup: Callable[[Context], Any] | None,
        context: Context,
        *,
        is_noisy: bool,
    ) -> None:
        self.is_noisy = is_noisy
        self._function = function
        self._args = args
        self._setup = setup
        self._context = context
        self._is_ready = False

    def prepare(self) -> None:
        """Runs `setup`, once."""
        if self._is_ready:
            return
        if self._context.comm is not None:
            self._args = (self._context.comm, *self._args)
        if self._setup and (loaded := self._setup(self._context)) is not None:
            self._args = (*self._args, loaded)
        self._is_ready = True

    def bare(self) -> Callable[[Any], Any]:
        """The function of a point alone, for one that runs in this process and has no noise."""
        self.prepare()
        function = self._function
        args = self._args
        return (lambda x: function(x, *args)) if args else function

    def call(self, x: Any, keys: Array, *, is_batch: bool = False) -> Any:
        """`keys` has one for each point. A noisy batch gets a list of generators."""
        self.prepare()
        first = (x.x, x.scenario.value) if type(x) is Case else (x,)
        if not self.is_noisy:
            return self._function(*first, *self._args)
        generators = [np.random.default_rng(int(key)) for key in keys]
        return self._function(*first, generators if is_batch else generators[0], *self._args)

    def close(self) -> None:
        pass


class GroupCaller(Caller):
    """All ranks of a group call the function together, and the first one's answer counts."""

    def __init__(self, inner: Caller, group: Comm) -> None:
        self._inner = inner
        self._group = group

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
