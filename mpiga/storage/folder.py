"""The run folder: one writer, and at every instant a complete run.h5."""

import contextlib
import itertools
import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpiga.core.errors import InputError, RankDied, RunError, exit_status, explain, notices
from mpiga.core.files import replace_text, sync, writing_to
from mpiga.storage import logs, version_1
from mpiga.storage.kept_files import FAILURES, POINTS
from mpiga.storage.lock import Lock, is_beating, last_alive
from mpiga.storage.manifest import FILE as MANIFEST
from mpiga.storage.manifest import Manifest
from mpiga.storage.record import PACK

if TYPE_CHECKING:
    from mpiga.storage.format import Stored

CURRENT, PREVIOUS, ERROR = "run.h5", "previous.h5", "error.txt"
STUDY, LOCK, _DRAFT = "study.json", "lock", "draft.h5"


def home_of(path: Path) -> Path:
    """People also name the file in a folder."""
    return path.parent if path.name in (CURRENT, STUDY) else path


def holds_checkpoint(path: Path) -> bool:
    return (path / CURRENT).exists() or (path / PREVIOUS).exists()


def holds_run(path: Path) -> bool:
    """A run that was killed before its first checkpoint may have recorded evaluations."""
    return holds_checkpoint(path) or (path / PACK).exists() or logs.holds_outcome(path) or version_1.has_journal(path)


def holds_study(path: Path) -> bool:
    return (path / STUDY).exists()


def read_study(path: Path) -> dict[str, Any]:
    try:
        index = dict(json.loads((path / STUDY).read_bytes()))
        _ = index["groups"], index["seeds"]
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"{path / STUDY} cannot be read ({error}); running the sweep again writes it anew") from None
    if index.get("format_version") != 1:
        raise InputError(f"{path / STUDY} needs a newer mpiga")
    return index


def is_live(path: Path) -> bool:
    return is_beating(path / LOCK)


def stamp(path: Path) -> int:
    """Changes with each checkpoint."""
    return (path / (CURRENT if (path / CURRENT).exists() else PREVIOUS)).stat().st_mtime_ns


def require_run(path: Path) -> None:
    if holds_study(path):
        raise InputError(f"{path} holds a study; name the folder of one of its runs")
    if not holds_run(path):
        cure = f": it has no {CURRENT}. Name the folder that `mpiga run` printed, such as runs/0001"
        raise InputError(f"{path} holds no run" + (" yet" if (path / LOCK).exists() else cure))


def read(path: Path, *, verify: bool = False, groups: Sequence[str] | None = None) -> Stored:
    """The newest checkpoint that is whole. Safe while the run is live."""
    from mpiga.storage.format import Stored

    path = home_of(path)
    require_run(path)
    if not holds_checkpoint(path):
        raise InputError(f"the run in {path} has not been saved yet; `mpiga show` and `mpiga export` read its record")
    damage = []
    for name in (CURRENT, PREVIOUS):
        try:
            stored = Stored(path / name, groups)
            if verify:
                stored.verify()
        except InputError:
            raise
        except Exception as error:  # damage shows as almost any kind
            if (path / name).exists() and not os.access(path / name, os.R_OK):
                raise InputError(f"you may not read {path / name}; its owner can allow that with chmod") from None
            damage.append(f"{path / name} cannot be read ({error})")
        else:
            if damage:
                notices.warning("%s; using the checkpoint before it", damage[0])
            return stored
    raise InputError(damage[0])


def keep_error(path: Path, error: BaseException) -> None:
    """Any rank may call this. The disk may be what failed; and bad input leaves a folder as it was."""
    with contextlib.suppress(OSError):
        if exit_status(error) != 2 and not isinstance(error, KeyboardInterrupt | RankDied):
            (path / ERROR).write_text(explain(error), encoding="utf-8", errors="replace")


class Folder:
    """A folder that this process alone writes to, until `release`."""

    def __init__(self, path: Path | None, *, resume: bool = False, parent: Path = Path("runs")) -> None:
        """With no path, a new numbered folder in `parent`."""
        self._new_parent = parent if path is None and not parent.exists() else None
        try:
            self.shown = path or _from_here(new_numbered(parent))
            self.path = self.shown.absolute()  # an objective may change the working directory
            self._refuse_to_overwrite(resume)
            self._is_new = path is None or not self.path.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            self.last_alive = last_alive(self.path / LOCK)  # of the session before, as taking the lock renews it
            self._lock = Lock(self.path / LOCK)
        except BlockingIOError:
            raise InputError(f"another run is writing to {path}") from None
        except OSError as error:
            raise InputError(f"cannot use {path or 'runs'} as a run folder: {error.strerror}") from None
        try:
            self._refuse_to_overwrite(resume)  # a run may have ended since the first look
        except InputError:
            self._lock.release()
            raise
        self._current_is_whole = False

    def _refuse_to_overwrite(self, resume: bool) -> None:
        if resume or not holds_run(self.path):
            return
        manifest = Manifest.read(self.path)
        if holds_checkpoint(self.path) or not (manifest and manifest.is_fruitless):
            raise InputError(f"{self.shown} already holds a run; resume it (--resume), or name another folder")

    def load(self) -> Stored | None:
        if not holds_checkpoint(self.path):
            return None
        stored = read(self.shown, verify=True)
        self._current_is_whole = stored.path.name == CURRENT
        return stored

    def clear(self) -> None:
        """Removes what a start without any success has left, so that the next one tries its points again."""
        if (self.path / MANIFEST).exists():
            for name in (logs.FOLDER, FAILURES, POINTS):
                shutil.rmtree(self.path / name, ignore_errors=True)
            with writing_to(self.shown):
                (self.path / MANIFEST).unlink()

    def save(self, write: Callable[[Path], None], texts: Mapping[str, str]) -> None:
        """Replace run.h5 by what `write` puts at the path it is given, and keep the one before. Then the `texts`."""
        draft, current, previous = (self.path / name for name in (_DRAFT, CURRENT, PREVIOUS))
        try:
            self._check_held()
            if draft.is_file():  # a run that has lost the folder may still be writing to it
                draft.unlink()
            write(draft)
            sync(draft)
            self._check_held()
            if self._current_is_whole:
                previous.unlink(missing_ok=True)
                try:
                    os.link(current, previous)
                except OSError:  # a file system without hard links
                    shutil.copyfile(current, previous)
            draft.replace(current)
            for name, text in texts.items():
                replace_text(self.path / name, text)
            sync(self.path)
            (self.path / ERROR).unlink(missing_ok=True)
        except OSError as error:
            with contextlib.suppress(OSError):
                draft.unlink()
            kept = "; the checkpoint before it is kept" if holds_checkpoint(self.path) else ""
            raise RunError(f"could not save to {self.shown}: {error.strerror or error}{kept}") from error
        self._current_is_whole = True

    @property
    def is_held(self) -> bool:
        return self._lock.is_held

    def _check_held(self) -> None:
        if not self.is_held:
            raise InputError(f"another run has taken over {self.shown}, or the folder has been removed")

    def remove(self) -> None:
        """For a numbered folder that has turned out to be needless."""
        self._lock.release()
        shutil.rmtree(self.path, ignore_errors=True)
        if self._new_parent:
            with contextlib.suppress(OSError):  # Another run may be using it by now.
                self._new_parent.rmdir()

    def release(self) -> None:
        """A new folder in which nothing has happened is removed again."""
        self._lock.release()
        with contextlib.suppress(OSError):
            names = {path.name for path in self.path.iterdir()}
            if self._is_new and names <= {LOCK, MANIFEST, logs.FOLDER} and not holds_run(self.path):
                self.clear()
                (self.path / LOCK).unlink(missing_ok=True)
                self.path.rmdir()


def _from_here(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def new_numbered(parent: Path = Path("runs")) -> Path:
    last = max((int(entry.name) for entry in parent.glob("*") if entry.name.isdecimal()), default=0)
    for number in itertools.count(last + 1):
        with contextlib.suppress(FileExistsError):  # another job took it first
            (path := parent / f"{number:04}").mkdir(parents=True)
            break
    return path
