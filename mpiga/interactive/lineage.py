"""All generations of an interactive run. Going back and breeding again starts a branch, so none is lost."""

import json
import math
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.streams import SAMPLING, keys_for
from mpiga.run.plan import Plan
from mpiga.run.result import FACTS
from mpiga.spaces import Space
from mpiga.storage import Stream
from mpiga.storage.folder import Folder, holds_run
from mpiga.storage.writer import write


class Lineage:
    """A *round* is one population. The run file's own population is the round on view."""

    def __init__(self, plan: Plan, x0: Array, path: Path | None, *, resume: bool) -> None:
        self.folder, self._plan = Folder(path or None, resume=resume), plan.seeded()
        try:
            self._open(x0)
        except BaseException:
            self.close()
            raise

    def _open(self, x0: Array) -> None:
        if stored := self.folder.load():
            with closing(stored):
                state, job = stored.tree["state"], json.loads(json.dumps(self._plan.describe(), default=str))
                if (
                    "rounds" not in state
                    or stored.job["space"] != job["space"]
                    or len(stored.population) != job["algorithm"]["population"]
                ):
                    raise InputError(
                        f"cannot resume {self.folder.shown}: it is no interactive run of this space and population"
                    )
                self._plan = self._plan.model_copy(update={"seed": stored.facts["seed"]})
                self.rounds, self._origins, self.current = (
                    list(state["rounds"]),
                    state["origins"].tolist(),
                    int(state["current"]),
                )
            return
        if holds_run(self.folder.path):
            raise InputError(f"cannot resume {self.folder.shown}: it is no interactive run")
        self.folder.clear()
        first = self.space.sample(keys_for(self.seed, SAMPLING, 0, np.arange(self._plan.algorithms[0].population)))
        first[: len(x0)] = x0
        self.rounds, self._origins, self.current = [first], [-1], 0

    @property
    def space(self) -> Space:
        return self._plan.space

    @property
    def seed(self) -> int:
        return self._plan.seed or 0

    @property
    def genes(self) -> Array:
        return np.asarray(self.rounds[self.current])

    @property
    def generation(self) -> int:
        count, here = 0, self.current
        while (here := self._origins[here]) >= 0:
            count += 1
        return count

    @property
    def earlier(self) -> int | None:
        return self._origins[self.current] if self.current else None

    @property
    def later(self) -> int | None:
        """The last that was bred from this one."""
        return max((number for number, origin in enumerate(self._origins) if origin == self.current), default=None)

    def add(self, genes: Array) -> None:
        self.rounds.append(genes)
        self._origins.append(self.current)
        self.go_to(len(self.rounds) - 1)

    def go_to(self, number: int) -> None:
        self.current = number
        self.save()

    def save(self) -> None:
        genes, job = (
            self.genes,
            self._plan.describe() | {"problem": {"render": True}, "fingerprints": {}, "layout": {"values": 1}},
        )
        facts: dict[str, Any] = dict.fromkeys(FACTS, 0)
        facts |= {
            "nfev": len(self.rounds) * len(genes),
            "nit": self.generation,
            "seed": self.seed,
        }
        facts |= {"message": "when you say", "status": "stopped", "saved": time.time(), "accepted_changes": "[]"}
        facts["job"] = json.dumps(job, default=str)
        x = self.space.decode(genes[:1], batch=False)[0]
        state = {"steps": len(self.rounds), "rounds": self.rounds, "origins": self._origins, "current": self.current}
        state |= {
            "population": Stream(len(genes), [{"genes": genes, "values": np.full((len(genes), 1), np.nan)}]),
            "pending": {},
        }
        best = {"x": json.dumps(x) if isinstance(x, dict) else x, "fun": math.nan}
        tree = {"best": best, "history": {}, "improvements": {}, "state": state}
        self.folder.save(lambda path: write(path, facts, tree), {})

    def close(self) -> None:
        self.folder.release()
