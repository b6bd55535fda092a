"""Run folders of format version 1, which kept evaluations in evaluations.log and in journal/.

They are read as they stand. A resume copies their rows into the record, and removes the old files only when it has
finished, so a kill at any moment leaves either the old run or the new one.
"""

import contextlib
import json
import re
import shutil
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.core.arrays import Array, Table, Tree
from mpiga.core.errors import InputError
from mpiga.core.fingerprints import VOLATILE, is_of_text, without_digests
from mpiga.storage import strategy_states
from mpiga.storage.manifest import Manifest
from mpiga.storage.rows import FINAL_STEP, FIRST_TICKET, UNKNOWN, Layout, Outcome, Purpose, columns_of, row_type

_LOG = "evaluations.log"
_JOURNAL = "journal"
_FRAME = struct.Struct("<II")  # holds the length and the CRC-32 of a journal's entry
_HEAD = struct.Struct("<qqqI")  # holds its step, slot and turn, and its count of values
_OF_OPERATORS = re.compile(r"(algorithm|model|start|x0)\b")
_OF_MODELS = re.compile(r"context|best|best_cost|is_stale|best_when_checked|to_restart|waiting_.*")
_OUTDATED_SESSION = 0
_CURRENT_SESSION = 1


def upgrade_state(state: dict[str, Any], job: dict[str, Any]) -> None:
    """Gives a checkpoint's `state` the names of the present format."""
    if "record" in state:  # An interactive run has none.
        state["progress"] = state.pop("record")
        state["needed_from"] = state["progress"]["evaluations"]
        state["tickets"] = state.pop("stepper", {})
        state["strategies"] = strategy_states.grouped(_strategy_states(state["islands"], job["algorithm"]))
        state["islands"] = {name: rows for name, rows in state["islands"].items() if _OF_MODELS.fullmatch(name)}
        for progress in (state["progress"], state.get("reported", state["progress"])):
            improvements = progress["improvements"]
            improvements.setdefault("feasible", np.ones(len(improvements["fun"]), bool))


def _strategy_states(arrays: Table, algorithms: Any) -> dict[int, Table]:
    """Each array had a row for every island, whichever algorithm ran there."""
    algorithms = _listed(algorithms)
    states = {}
    for island in range(max(map(len, arrays.values()), default=0)):
        row = {name: rows[island, ...] for name, rows in arrays.items()}
        if state := _strategy_state(row, algorithms[island % len(algorithms)]):
            states[island] = state
    return states


def _strategy_state(row: Table, algorithm: dict[str, Any]) -> Table:
    members = [f"{number}_{part['kind']}" for number, part in enumerate(algorithm.get("members") or [algorithm])]
    team = _without_prefix(row, "_".join(members))
    if "is_running" not in team:
        windows = [
            part["window"] for part in _listed(algorithm.get("selection", [])) if part.get("scaling") == "window"
        ]
        names = [f"worst_of_{max(windows, default=0)}", *["threshold"] * (algorithm["kind"] == "chc")]
        return {name: row[name] for name in names if name in row}
    state = {"turn": team["turn"], "spent": team["spent"]} if algorithm["kind"] == "portfolio" else {}
    for number, member in enumerate(members):
        own = {name: array for name, array in _without_prefix(row, member).items() if name[0].isalpha()}
        own = {name: array for name, array in own.items() if name not in ("turn", "spent")}
        # Only the sum over the members was kept, and only the sum is used.
        own |= {"is_running": team["is_running"][number, ...], "begun": np.asarray(team["begun"] * (number == 0))}
        prefix = f"{number}_" if algorithm["kind"] == "portfolio" else ""
        state |= {prefix + name: array for name, array in own.items()}
    return state


def _listed(tables: Any) -> list[Any]:
    return tables if isinstance(tables, list) else [tables]


def _without_prefix(row: Table, prefix: str) -> Table:
    return {name.removeprefix(f"{prefix}_"): array for name, array in row.items() if name.startswith(f"{prefix}_")}


def has_journal(run_folder: Path) -> bool:
    return any(path.stat().st_size for path in (run_folder / _JOURNAL).glob("*.log"))


def remove_files(run_folder: Path) -> None:
    (run_folder / _LOG).unlink(missing_ok=True)
    shutil.rmtree(run_folder / _JOURNAL, ignore_errors=True)


def manifest_of(facts: dict[str, Any]) -> Manifest:
    """From the facts of a checkpoint."""
    manifest = Manifest.from_facts(facts)
    manifest.job.pop("variables", None)
    manifest.version = 1 if _last_change_of_values(manifest.accepted_changes) is None else 2
    manifest.sessions = [1, manifest.version]
    return manifest


def journal_manifest(run_folder: Path) -> Manifest | None:
    """For a run that was killed before its first checkpoint."""
    job = _journal_job(run_folder)
    return manifest_of({"job": job, "accepted_changes": "[]"}) if job else None


def comparable_job(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Only a text file is still hashed in the same way. A change to anything else is left for the checks to find."""
    digests = {
        name: digest
        for name, digest in old["fingerprints"].items()
        if digest == VOLATILE or (name in new["fingerprints"] and is_of_text(new["fingerprints"][name]))
    }
    return {**_with_function_digests(old, new), "fingerprints": digests}


def _with_function_digests(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _with_function_digests(value, new.get(key)) for key, value in old.items()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(_with_function_digests, old, new, strict=True))
    if isinstance(old, str) and isinstance(new, str) and without_digests(old) == without_digests(new):
        return new
    return old


def _journal_job(run_folder: Path) -> str | None:
    with contextlib.suppress(OSError):
        if has_journal(run_folder):
            return (run_folder / _JOURNAL / "job.json").read_text(encoding="utf-8")
    return None


def _last_change_of_values(accepted: list[dict[str, Any]]) -> int | None:
    """The generation at which the objective last changed."""
    generations = [entry["generation"] for entry in accepted if not all(map(_OF_OPERATORS.match, entry["changes"]))]
    return max(generations, default=None)


class OldRows:
    """The old files as a part of a record.

    Where functions give the constraints, the journal has no violation, and it is NaN here.
    """

    def __init__(self, run_folder: Path, manifest: Manifest, tree: Tree, layout: Layout) -> None:
        constraints = manifest.job["constraints"] or []
        names = [constraints] if isinstance(constraints, str) else constraints
        self.layout = layout._replace(constraints=tuple(name for name in names if name == without_digests(name)))
        self._job = manifest.job
        logged = self._logged(run_folder / _LOG, tree.get("log", {}), manifest)
        journaled = self._journaled(run_folder, tree)
        # The two files overlap. The journal's rows serve a resume, and the log's have their numbers.
        settled = tree["state"]["needed_from"] if tree else 0
        logged["before"] = np.minimum(logged["before"], settled)  # The later ones are of the unfinished step.
        is_needed = journaled["before"] >= settled
        is_in_log = _is_among(journaled["genes"], logged["genes"])
        is_in_journal = (logged["before"] >= settled) & _is_among(logged["genes"], journaled["genes"][is_needed])
        rows = np.concatenate([logged[~is_in_journal], journaled[is_needed | ~is_in_log]])
        self.rows = rows[rows["before"].argsort(kind="stable")]

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, start: int, stop: int) -> Table:
        return columns_of(self.rows[start:stop]) | {"position": np.arange(len(self))[start:stop]}

    def first_since(self, before: int) -> int:
        return int(self.rows["before"].searchsorted(before))

    def _blank(self, count: int) -> Array:
        rows = np.zeros(count, row_type(self.layout))
        rows["session"] = _CURRENT_SESSION
        rows["rank"] = UNKNOWN
        rows["seconds"] = np.nan
        rows["constraints"] = np.nan
        return rows

    def _logged(self, path: Path, counts: Tree, manifest: Manifest) -> Array:
        """The checkpoint says how many of the log's entries count, and gives their checksums."""
        columns = row_type(self.layout)
        entry = np.dtype([(name, columns[name]) for name in ("evaluation", "generation", "values", "genes")])
        try:
            data = path.read_bytes() if counts else b""
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        end = int(counts.get("settled", 0)) * entry.itemsize
        if zlib.crc32(data[:end]) != counts.get("settled_checksum", 0):
            raise InputError(f"{path} is damaged")
        tail = data[end : end + int(counts.get("unsettled", 0)) * entry.itemsize]
        if zlib.crc32(tail) == counts.get("unsettled_checksum"):  # A later session may have written over it.
            end += len(tail)
        entries = np.frombuffer(data[:end], entry)
        rows = self._blank(len(entries))
        for name in entry.names or ():
            rows[name] = entries[name]
        rows["before"] = entries["evaluation"] - 1
        rows["step"] = UNKNOWN
        rows["slot"] = entries["evaluation"]
        rows["outcome"] = np.isnan(entries["values"]).any(axis=1) * Outcome.FAILURE
        if (changed := _last_change_of_values(manifest.accepted_changes)) is not None:
            rows["session"][entries["generation"] <= changed] = _OUTDATED_SESSION
        return rows

    def _journaled(self, run_folder: Path, tree: Tree) -> Array:
        journal_job = json.loads(_journal_job(run_folder) or "{}")
        is_ours = journal_job.get("fingerprints", {}).items() >= _steady(self._job["fingerprints"]).items()
        entries = dict(_entries(run_folder)) if is_ours else {}
        rows = self._blank(len(entries))
        objectives = len(self._job["objectives"] or ["fun"])
        for row, ((step, slot, turn, genome), returned) in zip(rows, entries.items(), strict=True):
            row["step"] = step
            row["slot"] = slot
            row["turn"], row["repeat"] = divmod(turn, self._job["repeats"])
            row["genes"] = np.frombuffer(genome, self.layout.gene_type)
            row["values"] = np.nan
            row["values"][:objectives] = returned[:objectives]
            row["outcome"] = Outcome.FAILURE if np.isnan(returned).any() else Outcome.SUCCESS
            if self.layout.constraints:
                row["constraints"] = returned[objectives:]
                row["values"][-1] = np.maximum(returned[objectives:], 0).sum()
        rows["purpose"] = (rows["step"] >= FINAL_STEP) * Purpose.FINAL
        self._place(rows, tree)
        return rows

    def _place(self, rows: Array, tree: Tree) -> None:
        """The journal has no counts of evaluations, so they are taken from the checkpoint and its history."""
        steps = np.where(rows["step"] < FIRST_TICKET, rows["step"], tree["state"]["steps"] if tree else 0)
        rows["generation"] = (steps - 1) // self._job["layout"]["steps"] + 1
        if tree:
            state = tree["state"]
            history = state["progress"]["history"]
            generations = np.append(0, history["generation"] + 1)
            earlier = np.interp(rows["generation"], generations, np.append(0, history["evaluations"]))
            is_needed = rows["step"] >= state["oldest_needed"]
            rows["before"] = np.where(is_needed, state["needed_from"], np.minimum(earlier, state["needed_from"] - 1))


def _steady(digests: dict[str, str]) -> dict[str, str]:
    return {name: digest for name, digest in digests.items() if digest != VOLATILE}


def _is_among(genes: Array, others: Array) -> Array:
    known = {genome.tobytes() for genome in others}
    return np.array([genome.tobytes() in known for genome in genes], bool)


def _entries(run_folder: Path) -> Iterator[tuple[tuple[int, int, int, bytes], Array]]:
    """Of each file, up to the first entry that is torn."""
    for path in sorted((run_folder / _JOURNAL).glob("*.log")):
        data = path.read_bytes()
        end = 0
        while end + _FRAME.size <= len(data):
            length, checksum = _FRAME.unpack_from(data, end)
            start = end + _FRAME.size
            end = start + length
            body = data[start:end]
            if not _HEAD.size <= length == len(body) or zlib.crc32(body) != checksum:
                break
            step, slot, turn, count = _HEAD.unpack_from(body)
            yield (step, slot, turn, body[_HEAD.size + 8 * count :]), np.frombuffer(body, "<f8", count, _HEAD.size)
