"""The one way to wait. A blocking MPI call spins on its core, and keeps Python's signal handlers from running."""

import os
import time
from collections.abc import Callable

_EAGER_SECONDS = 250e-6  # a sleep takes about this long to end, so a short wait is better spent awake
_LONGEST_SLEEP = 5e-3
_waited = 0.0


def wait_for[T](poll: Callable[[], T | None], moving_bytes: int = 0) -> T:
    """Poll until the answer is truthy. Large messages move only while both ends poll, so they get longer awake."""
    global _waited
    start = time.perf_counter()
    eager = _EAGER_SECONDS + moving_bytes * 1e-9
    while not (answer := poll()):
        waited = time.perf_counter() - start
        if waited < eager:
            os.sched_yield()
        else:  # oversleeps by a small share of the wait at most
            time.sleep(min(waited / 8, max(1e-3, waited / 100), _LONGEST_SLEEP))
    _waited += time.perf_counter() - start
    return answer


def waited() -> float:
    """The seconds that this process has spent so."""
    return _waited
