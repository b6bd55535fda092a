"""One writer for a run folder, also where the file system's locks do not reach across hosts."""

import contextlib
import fcntl
import itertools
import os
import secrets
import socket
import time
import weakref
from io import FileIO
from pathlib import Path

import psutil

from mpiga.core.background import repeating

_BEAT_SECONDS, SILENCE_SECONDS = 1.0, 4.0


class Lock:
    """The system's lock, which it frees when a process is killed. As some file systems have none, or one for each host,
    the holder also keeps rewriting the file with its host, a token and a count. Raises BlockingIOError if it is held.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._beats, self._cleanup = path, itertools.count(), contextlib.ExitStack()
        self._name, self._is_lost = [socket.gethostname(), f"{os.getpid()}-{secrets.token_hex(8)}"], False
        with contextlib.ExitStack() as held:
            file = held.enter_context(path.open("ab", buffering=0))
            _open_files.add(file)
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                can_tell = self._holder()[:1] == self._name[:1]
            except BlockingIOError:
                raise
            except OSError:  # as on Lustre without its flock option
                can_tell = False
                with contextlib.suppress(OSError):  # on SMB the lock would bar even our own reading
                    fcntl.flock(file, fcntl.LOCK_UN)
            if (holder := self._holder()) and not can_tell:
                time.sleep(SILENCE_SECONDS)
                if self._holder() not in (holder, []):
                    raise BlockingIOError
            self._sign()
            held.callback(self._resign)
            held.enter_context(repeating(self._beat, _BEAT_SECONDS))
            self._cleanup = held.pop_all()

    @property
    def is_held(self) -> bool:
        """Not if another run has taken this one for dead, or has begun at the same instant."""
        self._is_lost |= self._holder()[:2] != self._name
        return not self._is_lost

    def release(self) -> None:
        self._cleanup.close()

    def _holder(self) -> list[str]:
        return holder_of(self._path)

    def _sign(self) -> None:
        with self._path.open("r+b") as file:  # in place, so that it is never empty and needs no more room
            file.write(" ".join([*self._name, str(next(self._beats))]).ljust(128).encode())

    def _beat(self) -> None:
        with contextlib.suppress(OSError):
            if self.is_held:
                self._sign()

    def _resign(self) -> None:
        with contextlib.suppress(OSError):
            if self.is_held:
                os.truncate(self._path, 0)


def holder_of(path: Path) -> list[str]:
    """The host, the token and the count of beats; or nothing, if the lock has been released."""
    try:  # opened anew, or NFS would answer from its cache
        return path.read_text(encoding="utf-8", errors="replace").split()
    except FileNotFoundError:
        return []


def is_beating(path: Path) -> bool:
    """Whether a live process holds the lock, as far as can be told without taking it."""
    try:
        holder, age = path.read_text(encoding="utf-8", errors="replace").split(), time.time() - path.stat().st_mtime
    except OSError:
        return False
    if holder[:1] == [socket.gethostname()] and holder[1:2] and holder[1].partition("-")[0].isdecimal():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(int(holder[1].partition("-")[0]))
            return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < time.time() - age + 2
        return False
    return bool(holder) and age < 60  # clocks differ, and file systems cache


def last_alive(path: Path) -> float:
    """The Unix time by which the last holder had ended. One that was killed has left its name in the file."""
    try:
        status = path.stat()
    except OSError:
        return 0.0
    return status.st_mtime + (_BEAT_SECONDS if status.st_size else 0)


def _close_in_child() -> None:
    """A forked process that outlived the run would keep its lock."""
    for file in _open_files:
        file.close()


_open_files: weakref.WeakSet[FileIO] = weakref.WeakSet()
os.register_at_fork(after_in_child=_close_in_child)
