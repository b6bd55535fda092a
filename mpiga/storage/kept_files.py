"""The kept folders of evaluations: the best one's, the first failures', or each point's. Ranks need no lock."""

import contextlib
import secrets
import shutil
import struct
from pathlib import Path

from mpiga.core.errors import local_notices

KEPT_FAILURES = 20
BEST = "best"
FAILURES = "failures"
POINTS = "points"
OUTDATED = "outdated"
_CANDIDATES = ".best"
_DRAFT = "~"  # It sorts after every candidate's name.


def point_folder(run_folder: Path, slot: int) -> Path:
    """People number the points from 1."""
    return run_folder / POINTS / str(slot + 1)


class KeptFiles:
    """A disk that refuses these does not stop the run; the record and the checkpoints will notice it."""

    def __init__(self, run_folder: Path | None = None, session: int = 0, *, keeps_points: bool = False) -> None:
        self.folder = run_folder
        self._keeps_points = keeps_points
        self._suffix = f"-{session}"
        self._next_failure = 1
        self._to_beat = _DRAFT
        self._has_skipped = False

    def keep_failure(self, report: str, files: Path | None) -> Path | None:
        while self.folder and self._next_failure <= KEPT_FAILURES:
            place = self.folder / FAILURES / f"{self._next_failure:02}"
            self._next_failure += 1
            with contextlib.suppress(OSError):
                place.parent.mkdir(exist_ok=True)
                place.mkdir()  # This fails if another rank has the number.
                if files:
                    self._copy(files, place)
                (place / "cause.txt").unlink(missing_ok=True)  # The program may have left a link of that name.
                (place / "cause.txt").write_text(report, encoding="utf-8", errors="replace")
                return place
        return None

    def keep_point(self, slot: int, repeat: int | None, files: Path) -> None:
        if not (self.folder and self._keeps_points):
            return
        place = point_folder(self.folder, slot) / ("" if repeat is None else str(repeat))
        shutil.rmtree(place, ignore_errors=True)  # An earlier try may have left other files.
        try:
            self._copy(files, place)
        except OSError as error:
            local_notices.warning("cannot keep the files in %s: %s", place, error.strerror)

    def offer_best(self, cost: float, order: tuple[int, int, int], files: Path) -> None:
        """Candidates are named so that the best sorts first."""
        (bits,) = struct.unpack("<q", struct.pack("<d", cost + 0.0))
        numbers = (bits + 2**63 if bits >= 0 else ~bits, *order)
        name = "".join(f"{number:016x}" for number in numbers) + self._suffix
        if self.folder is None or name >= self._to_beat:
            return
        home = self.folder / _CANDIDATES
        with contextlib.suppress(OSError):
            home.mkdir(exist_ok=True)
            self._to_beat = min([name, *self._candidates()])
            if self._to_beat == name and not (home / name).exists():
                draft = home / f"{_DRAFT}{secrets.token_hex(8)}"
                self._copy(files, draft)
                draft.rename(home / name)
                # An earlier session's best stays for now, since this session may yet be refused.
                self._link_best(remove=self._suffix)

    def tidy(self) -> None:
        """For rank 0 when no rank is evaluating: removes all but the best, and the drafts that a kill has left."""
        self._remove(f"{_DRAFT}*")
        self._link_best(remove="")

    def forget_session(self) -> None:
        self._remove(f"*{self._suffix}")

    def outdate(self, version: int) -> None:
        """Moves the files of this version of the objective aside."""
        assert self.folder
        home = self.folder / OUTDATED / f"version-{version}"
        sources = [(BEST, self.folder / _CANDIDATES / name) for name in self._candidates()[:1]]
        for name, source in [*sources, (FAILURES, self.folder / FAILURES), (POINTS, self.folder / POINTS)]:
            if source.exists() and not (home / name).exists():
                home.mkdir(parents=True, exist_ok=True)
                source.rename(home / name)
        self._remove("*")

    def _copy(self, files: Path, place: Path) -> None:
        """A named pipe, a socket or an unreadable file is skipped, and skipped.txt names it."""
        try:
            shutil.copytree(files, place, symlinks=True, dirs_exist_ok=True)
        except shutil.Error as error:
            reasons = {Path(source).relative_to(files): reason for source, _, reason in error.args[0]}
            lines = "".join(f"{name}: {reason}\n" for name, reason in reasons.items())
            (place / "skipped.txt").write_text(lines, encoding="utf-8", errors="replace")
            if not self._has_skipped:
                names = ", ".join(map(str, reasons))
                local_notices.warning("an evaluation's files are kept without %s; see skipped.txt among them", names)
            self._has_skipped = True

    def _link_best(self, remove: str) -> None:
        """Points `best` at the best candidate, and removes the others whose names end in `remove`."""
        assert self.folder
        names = self._candidates()
        with contextlib.suppress(OSError):
            if names:
                link = self.folder / _CANDIDATES / f"{_DRAFT}{secrets.token_hex(8)}"
                link.symlink_to(Path(_CANDIDATES, names[0]))
                link.replace(self.folder / BEST)
            elif (self.folder / BEST).is_symlink():
                (self.folder / BEST).unlink()
        for name in names[1:]:
            if name.endswith(remove):
                self._remove(name)

    def _remove(self, pattern: str) -> None:
        assert self.folder
        for path in (self.folder / _CANDIDATES).glob(pattern):
            if path.is_symlink():
                path.unlink()
            else:
                shutil.rmtree(path, ignore_errors=True)

    def _candidates(self) -> list[str]:
        assert self.folder
        return sorted(path.name for path in (self.folder / _CANDIDATES).glob("[0-9a-f]*"))
