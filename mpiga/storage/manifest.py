"""record.json: which job and which version of its objective the rows of the record belong to.

It is written before a session evaluates anything, so it may be newer than the last checkpoint.
"""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from mpiga.core.errors import InputError
from mpiga.core.files import replace_text

FILE = "record.json"
REFUSED = 0  # is the version of a session whose objective turned out to have changed


@dataclasses.dataclass
class Manifest:
    """A session is one start or resume of a run. Sessions are numbered from 0."""

    job: dict[str, Any]
    version: int = 1  # Only the values of this version count.
    sessions: list[int] = dataclasses.field(default_factory=list)  # the version of each
    unchecked: list[int] = dataclasses.field(default_factory=list)  # Their checks never came to an end.
    accepted_changes: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    started: float = 0.0  # The session that has not ended began at this Unix time.
    is_fruitless: bool = False  # The last session gave up with no success, so its failures are to be tried again.
    # For each source of reused rows: its name, how many rows were taken, and how many were left for each reason.
    reused: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    @classmethod
    def read(cls, run_folder: Path) -> Self | None:
        path = run_folder / FILE
        try:
            return cls(**json.loads(path.read_bytes()))
        except FileNotFoundError, NotADirectoryError:
            return None
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"{path} cannot be read ({error}); without it, the checkpoint's copy is used") from None

    @classmethod
    def from_facts(cls, facts: Mapping[str, Any]) -> Self:
        """The copy in a checkpoint. An interactive run has only the job."""
        fields = json.loads(facts.get("versions", "{}"))
        return cls(json.loads(facts["job"]), accepted_changes=json.loads(facts["accepted_changes"]), **fields)

    def as_facts(self) -> dict[str, str]:
        versions = {"version": self.version, "sessions": self.sessions, "reused": self.reused}
        parts = {"job": self.job, "accepted_changes": self.accepted_changes, "versions": versions}
        return {name: json.dumps(part) for name, part in parts.items()}

    def write(self, run_folder: Path) -> None:
        replace_text(run_folder / FILE, json.dumps(vars(self)))
