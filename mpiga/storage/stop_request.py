"""A request to stop, as a file in the folder of a run or a study.

It names the holder of the folder's lock. Each start or resume has a new token, so an old request stops no later one.
"""

from pathlib import Path

from mpiga.core.files import replace_text
from mpiga.storage.folder import LOCK
from mpiga.storage.lock import holder_of

_FILE = "stop"


def write(folder: Path) -> None:
    replace_text(folder / _FILE, _holder(folder))


def addressee(folder: Path) -> str:
    """The host and the token that the last request names, if there has been one."""
    try:
        return (folder / _FILE).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def is_pending(folder: Path) -> bool:
    """Whether the process that has the folder now has been asked to stop."""
    name = addressee(folder)
    try:
        return bool(name) and name == _holder(folder)
    except OSError:
        return False


def _holder(folder: Path) -> str:
    return " ".join(holder_of(folder / LOCK)[:2])
