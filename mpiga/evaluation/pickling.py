"""Sending the user's function to a new process, with the globals that it reads as they are now."""

import contextlib
import ctypes
import io
import marshal
import sys
import threading
from collections.abc import Iterator
from types import CodeType
from typing import Any

import cloudpickle

from mpiga.core.errors import InputError
from mpiga.core.fingerprints import is_users_own

_LOCKS = {type(threading.Lock()): "Lock", type(threading.RLock()): "RLock"}


def pickled(thing: Any, *, copies_modules: bool) -> bytes:
    """With `copies_modules`, the user's own modules go by value, since a script may have set their globals."""
    stream = io.BytesIO()
    try:
        with _by_value([name for name in list(sys.modules) if copies_modules and is_users_own(name)]):
            _Pickler(stream).dump(thing)
    except Exception as error:
        raise InputError(
            f"an isolated objective runs in a new process, and something that it uses cannot be sent there ({error}); "
            "make that in `setup`, which runs in the new process"
        ) from None
    return stream.getvalue()


@contextlib.contextmanager
def _by_value(names: list[str]) -> Iterator[None]:
    modules = {sys.modules[name] for name in names if getattr(sys.modules[name], "__name__", "") == name}
    added = [module for module in modules if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Objectives often hold a lock or a C library. The new process gets a lock of its own, and loads the library."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, CodeType):  # cloudpickle would drop its file's name, which a traceback needs.
            return marshal.loads, (marshal.dumps(thing),)
        if type(thing) in _LOCKS:
            return _new_lock, (_LOCKS[type(thing)],)
        if isinstance(thing, ctypes.CDLL):
            functions = {name: item for name, item in vars(thing).items() if isinstance(item, thing._FuncPtr)}
            signatures = {name: (function.argtypes, function.restype) for name, function in functions.items()}
            return _load_library, (type(thing), thing._name, signatures)
        return super().reducer_override(thing)


def _new_lock(kind: str) -> Any:
    return getattr(threading, kind)()


def _load_library(kind: type[ctypes.CDLL], path: str, signatures: dict[str, tuple[Any, Any]]) -> ctypes.CDLL:
    library = kind(path)
    for name, (arguments, result) in signatures.items():
        function = getattr(library, name)
        function.restype = result
        if arguments is not None:
            function.argtypes = arguments
    return library
