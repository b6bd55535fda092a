"""How far the run in a folder has got, for deciding whether to start it again."""

from pathlib import Path
from typing import Any, NamedTuple

from mpiga.run.stored_run import reading
from mpiga.storage import folder, stop_request


class Milestone(NamedTuple):
    status: str  # of the last checkpoint
    saved: float
    failed: int  # when an error was last kept, or 0
    work: tuple[int, int]  # evaluations in the checkpoint, and calls in the record beyond it
    requests: frozenset[str]  # to stop, by whom they name

    @classmethod
    def of(cls, path: Path) -> Milestone:
        requests = frozenset({stop_request.addressee(path)} - {""})
        if folder.holds_study(path):
            index = folder.read_study(path)
            homes = (home for group in index["groups"] for home in (path / group["folder"]).glob("seed-*"))
            runs = list(map(cls.of, homes))
            work = sum(run.work[0] for run in runs), sum(run.work[1] for run in runs)
            return cls(index["status"], index["saved"], 0, work, requests.union(*(run.requests for run in runs)))
        facts: dict[str, Any] = {"status": "running", "saved": 0.0, "nfev": 0}
        calls = 0
        if folder.holds_run(path):
            with reading(path) as run:
                facts = run.facts
                calls = 0 if run.is_finished else len(run.lacking_rows()["slot"])
        failed = (path / folder.ERROR).stat().st_mtime_ns if (path / folder.ERROR).exists() else 0
        return cls(facts["status"], facts["saved"] or 0.0, failed, (facts["nfev"], calls), requests)

    def since(self, before: Milestone) -> str:
        """How the session that began at `before` has ended: finished, failed or stopped. A kill counts as the last."""
        status = self.status if self.saved != before.saved else "running"
        if status == "running":
            return "failed" if self.failed not in (0, before.failed) else "stopped"
        return status
