"""The kept folders of evaluations: the best one's, and the first failures'. Any rank adds to them, with no lock."""

import contextlib
import secrets
import shutil
import struct
from pathlib import Path

KEPT_FAILURES = 20
BEST, FAILURES, _CONTENDERS = "best", "failures", ".best"


class Keepsakes:
    """A disk that refuses these does not stop the run; the journal and the checkpoints will notice it."""

    def __init__(self, run_folder: Path | None = None) -> None:
        self.folder, self._next_failure, self._to_beat = run_folder, 1, "~"

    def keep_failure(self, report: str, files: Path | None) -> Path | None:
        while self.folder and self._next_failure <= KEPT_FAILURES:
            place, self._next_failure = self.folder / FAILURES / f"{self._next_failure:02}", self._next_failure + 1
            with contextlib.suppress(OSError):
                place.parent.mkdir(exist_ok=True)
                place.mkdir()  # fails if another rank has this number
                if files:
                    shutil.copytree(files, place, symlinks=True, dirs_exist_ok=True)
                (place / "cause.txt").write_text(report, encoding="utf-8", errors="replace")
                return place
        return None

    def offer_best(self, cost: float, order: tuple[int, int, int], files: Path) -> None:
        """Contenders are named so that the best sorts first. Whoever adds one removes all that it beats."""
        (bits,) = struct.unpack("<q", struct.pack("<d", cost + 0.0))
        name = "".join(f"{number:016x}" for number in (bits + 2**63 if bits >= 0 else ~bits, *order))
        if self.folder is None or name >= self._to_beat:
            return
        home = self.folder / _CONTENDERS
        with contextlib.suppress(OSError):
            home.mkdir(exist_ok=True)
            self._to_beat = min([name, *self._contenders()])
            if self._to_beat == name and not (home / name).exists():
                shutil.copytree(files, draft := home / f"~{secrets.token_hex(8)}", symlinks=True)
                draft.rename(home / name)
                self.crown()

    def crown(self) -> None:
        """Point `best` at the best contender."""
        if self.folder and (names := self._contenders()):
            with contextlib.suppress(OSError):
                (link := self.folder / _CONTENDERS / f"~{secrets.token_hex(8)}").symlink_to(Path(_CONTENDERS, names[0]))
                link.replace(self.folder / BEST)
            for name in names[1:]:
                shutil.rmtree(self.folder / _CONTENDERS / name, ignore_errors=True)

    def tidy(self, *, forget_best: bool) -> None:
        """For rank 0, as a session begins: remove the drafts that a kill has left."""
        assert self.folder
        for path in (self.folder / _CONTENDERS).glob("*" if forget_best else "~*"):
            path.unlink() if path.is_symlink() else shutil.rmtree(path, ignore_errors=True)
        if forget_best:
            (self.folder / BEST).unlink(missing_ok=True)

    def _contenders(self) -> list[str]:
        assert self.folder
        return sorted(path.name for path in (self.folder / _CONTENDERS).glob("[0-9a-f]*"))
