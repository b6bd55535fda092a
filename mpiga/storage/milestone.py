"""How far the run in a folder has got, for deciding whether to start it again."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from mpiga.storage import folder, ledger


class Milestone(NamedTuple):
    status: str  # of the last checkpoint
    saved: float
    failed: int  # when an error was last kept, or 0
    work: tuple[int, int]  # evaluations in the checkpoint, and in the journal beyond it

    @classmethod
    def of(cls, path: Path) -> Milestone:
        if folder.holds_study(path):
            index = folder.read_study(path)
            homes = (home for group in index["groups"] for home in (path / group["folder"]).glob("seed-*"))
            work = [cls.of(home).work for home in homes]
            return cls(index["status"], index["saved"], 0, (sum(w[0] for w in work), sum(w[1] for w in work)))
        status, saved, evaluations, first_step = "running", 0.0, 0, 0
        if folder.holds_run(path):
            with closing(folder.read(path)) as stored:
                status, saved, evaluations = (stored.facts[name] for name in ("status", "saved", "nfev"))
                first_step = stored.tree["state"]["oldest_needed"]
        failed = (path / folder.ERROR).stat().st_mtime_ns if (path / folder.ERROR).exists() else 0
        return cls(status, saved, failed, (evaluations, len(ledger.entries(path, first_step))))

    def since(self, before: Milestone) -> str:
        """How the session that began at `before` has ended: finished, failed or stopped. A kill counts as the last."""
        status = self.status if self.saved != before.saved else "running"
        if status == "running":
            return "failed" if self.failed not in (0, before.failed) else "stopped"
        return status
