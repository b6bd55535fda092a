"""Compilation of kernels, with a disk cache that many ranks can share."""

import contextlib
import functools
import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from numba.core import caching, event

# Without reference counts a call is cheaper and loops over rows vectorize; in return kernels cannot
# allocate. No fastmath: vector and scalar lanes must round alike, or block sizes would change results.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a loop over a whole batch, at its first call. Nothing is bounds-checked."""
    compiled = numba.njit(function, **_OPTIONS)
    compiled._cache = _SharedCache(function)
    return cast(F, compiled)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper that only kernels call."""
    return cast(F, numba.njit(function, forceinline=True, **_OPTIONS))


_compiling = event.TimingListener()  # covers loading from the cache too
event.register("numba:compiler_lock", _compiling)


def clock() -> float:
    """Seconds on a clock that stands still while kernels compile or load."""
    return time.perf_counter() - compiling_seconds()


def compiling_seconds() -> float:
    return float(_compiling.duration) if _compiling.done else 0.0


@functools.cache
def _cache_folder() -> Path:
    """Named after all of the source, since numba does not notice edits to a kernel's helpers."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"@kernel" in source or b"@inline" in source:
            digest.update(source)
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("mpiga"), digest.hexdigest()[:16])


class _SharedCache(caching.NullCache):  # type: ignore[misc]
    """numba's cache, opened at first use and with one writer. It only saves time, so it never fails."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @functools.cached_property
    def _cache(self) -> Any:
        # The setting is global, and the user's own kernels must not land in our folder.
        folder, previous = _cache_folder(), numba.config.CACHE_DIR
        folder.mkdir(parents=True, exist_ok=True)
        numba.config.CACHE_DIR = str(folder)
        try:
            return caching.FunctionCache(self._function)
        finally:
            numba.config.CACHE_DIR = previous

    @functools.cached_property
    def _lock(self) -> Any:
        from filelock import FileLock

        return FileLock(_cache_folder() / f"{self._function.__module__}.{self._function.__name__}.lock", timeout=30)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """If the kernel is missing, one process gets to compile it, and the others wait for that."""
        with contextlib.suppress(Exception):
            if compiled := self._cache.load_overload(signature, context):
                return compiled
        with contextlib.suppress(Exception):
            self._lock.acquire()
            if compiled := self._cache.load_overload(signature, context):
                self._lock.release(force=True)
                return compiled
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            if self._lock.is_locked:
                try:
                    self._cache.save_overload(signature, compiled)
                finally:
                    self._lock.release(force=True)


@kernel
def warm_up() -> None:
    """The first kernel that a process loads takes a quarter of a second."""
