"""Handing out numbered pieces of work to ranks as they come free, rank 0 among them."""

import contextlib
import threading
import time
from collections.abc import Iterator

import numpy as np

from mpiga.core.background import repeating
from mpiga.parallel.comm import Tag, Transfer
from mpiga.parallel.waiting import wait_for
from mpiga.parallel.world import World

_SERVING_SECONDS, _SHORT_SECONDS = 0.01, 0.5
_MORE, _DONE, _CALL_OFF = range(3)


class Tickets:
    """A thread on rank 0 answers the others while that works. Where MPI allows no threads, it only answers."""

    def __init__(self, world: World, count: int) -> None:
        self._world, self._count, self._next, self._lock = world, count, 0, threading.Lock()
        self._working, self._sent, self._is_called_off = world.size - 1, list[Transfer](), False

    def call_off(self) -> None:
        """No rank gets another."""
        self._is_called_off = True

    def __iter__(self) -> Iterator[int]:
        """On all ranks together, and to the end."""
        return self._take() if self._world.is_root else self._ask()

    def _draw(self) -> int:
        with self._lock:
            self._next += 1
            return self._next - 1 if self._next <= self._count and not self._is_called_off else -1

    def _take(self) -> Iterator[int]:
        world = self._world
        with repeating(self._serve, _SERVING_SECONDS) if world.allows_threads else contextlib.nullcontext():
            yield from iter(self._draw, -1) if world.allows_threads or world.size == 1 else ()
        wait_for(self._serve)
        world.finish(self._sent)

    def _serve(self) -> bool:
        """Returns whether all the others are done."""
        while self._working and (request := self._world.poll(np.int64, Tag.REQUEST)):
            rank, (wish,) = request
            self._is_called_off |= wish == _CALL_OFF
            self._working -= wish != _MORE
            if wish == _MORE:
                self._sent.append(self._world.send(np.array([self._draw()]), rank, Tag.WORK))
        self._sent = [sent for sent in self._sent if not self._world.done([sent])]
        return not self._working

    def _ask(self) -> Iterator[int]:
        """After a short piece of work it asks ahead, so as not to wait. After a long one that could strand the next."""
        world, seconds, has_asked = self._world, np.inf, False

        def tell(wish: int) -> None:
            world.finish([world.send(np.array([wish]), 0, Tag.REQUEST)])

        while has_asked or not self._is_called_off:
            if not has_asked:
                tell(_MORE)
            ticket, start = int(world.await_message(np.int64, Tag.WORK, 0)[1][0]), time.perf_counter()
            if ticket < 0 or self._is_called_off:
                break
            if has_asked := seconds < _SHORT_SECONDS:
                tell(_MORE)
            yield ticket
            seconds = time.perf_counter() - start
        tell(_CALL_OFF if self._is_called_off else _DONE)
