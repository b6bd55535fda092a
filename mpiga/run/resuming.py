"""What a resume takes from a stored run: the state to go on from, and the evaluations that it need not make again."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mpiga.algorithms.per_island import without_proposals
from mpiga.core.arrays import Table, Tree
from mpiga.core.errors import InputError
from mpiga.evaluation.cache import Entries, entries_of
from mpiga.evaluation.known import COLUMNS, KnownCalls
from mpiga.evaluation.returns import Returns
from mpiga.models import LocalPopulation
from mpiga.run.progress import Progress, Update
from mpiga.run.stored_run import StoredRun
from mpiga.storage import stripe_rows
from mpiga.storage.rows import FIRST_TICKET, Purpose, row_type, taken

_STRIPES_AT_ONCE = 16


class Resumption(NamedTuple):
    state: Tree
    facts: dict[str, Any]
    has_changed: bool  # The user has accepted a change to the job since the checkpoint.
    unused: Table  # After a change of width, these evaluations belong to steps that will not be taken again.


def resumption_of(run: StoredRun | None, lacking: Table | None, size: int) -> Resumption | None:
    """It goes by the manifest, since a session may have accepted a change and been killed before it could save."""
    if not (run and run.checkpoint and run.saved_manifest):
        return None
    state = dict(run.state)
    answers = run.manifest.accepted_changes[len(run.saved_manifest.accepted_changes) :]
    if run.is_outdated or not all(answer["keeps_values"] for answer in answers):
        # The unfinished step will have other candidates. What it has found and spent still counts.
        state["progress"] = run.saved_progress().state()
    if run.is_outdated:
        state |= {"finalists": {}, "is_founding": True, "arrivals": {}}
    if not (lacking and len(run.checkpoint.population) != size):
        return Resumption(state, run.facts, bool(answers or run.is_outdated), {})
    if state.get("tickets"):
        return Resumption(state, run.facts, True, {})
    unused = run.whole_evaluations(lacking)
    if state["steps"]:
        state["progress"] = run.progress_with(lacking).state()
        state["steps"] = max(state["steps"], unused["step"].max(initial=0) + 1)
    else:  # The first population is asked for again, and finds those of its slots in the record.
        unused = taken(unused, (unused["slot"] >= size) | (unused["step"] > 0))
        progress = Progress.from_state(run.state["progress"])
        state["progress"] = (
            progress.including(Update.of(unused, run.ranking)) if len(unused["slot"]) else progress
        ).state()
    return Resumption(state, run.facts, True, unused)


def check_names(search: LocalPopulation, stored: Mapping[int, Table]) -> None:
    """The stored states of this owner's strategies must have the names that they declare."""
    for island, declared in search.strategy_states().items():
        names = without_proposals(stored.get(island, {})).keys()
        for name in sorted(names ^ declared.keys()):
            problem = "lacks" if name in declared else "has the unknown name"
            raise InputError(
                f"the stored state of the algorithm {problem} {name!r}; to go on anyway, accept the change"
            )


def cache_entries(run: StoredRun, size: int) -> Entries:
    """Those of the latest evaluations. They are read in stripes, since only the genomes' hashes need to be held."""
    record = run.record
    spent = int(run.saved_progress().evaluations)
    stripe = _STRIPES_AT_ONCE * stripe_rows(row_type(record.layout).itemsize)
    starts = range(max(spent - size, 0) if len(record) > size else 0, spent + 1, stripe)
    entries: Entries = {}
    for start in starts:
        rows = record.since(start, None if start == starts[-1] else start + stripe)
        rows = run.whole_evaluations(rows)
        rows = taken(rows, run.ranking.has_failed(rows["values"]) == rows["has_failed"])
        entries |= entries_of(rows["genes"], rows["values"])
    return entries


def share_known_calls(
    run: StoredRun | None, lacking: Table | None, returns: Returns, search: LocalPopulation
) -> KnownCalls:
    """On all owners together. Only rank 0 has the rows, and each owner gets those of its own slots."""
    owners = search.owners
    if not owners.broadcast(bool(run and lacking and len(lacking["slot"]))):
        return KnownCalls()
    if not (run and lacking):
        return KnownCalls(owners.scatter(lambda _: {}))
    table = lacking | {"results": returns.results_of(lacking, run.record.layout.constraints)}
    table = {name: table[name] for name in COLUMNS}
    is_common = (lacking["purpose"] == Purpose.FINAL) | (lacking["step"] >= FIRST_TICKET)
    common = np.flatnonzero(is_common)
    # A row does not say whether its step refills the population, so it goes to its owner in either case.
    ranks = np.concatenate([search.owner_of(table["slot"], is_refill=is_refill) for is_refill in (False, True)])
    # Each distinct pair of a rank and a row is one number, so that sorting groups the rows by rank.
    pairs = np.unique((ranks * len(is_common) + np.tile(np.arange(len(is_common)), 2))[~np.tile(is_common, 2)])
    limits = pairs.searchsorted(np.arange(owners.size + 1) * len(is_common))

    def share_of(rank: int) -> Table:
        return taken(table, np.concatenate([pairs[limits[rank] : limits[rank + 1]] % len(is_common), common]))

    return KnownCalls(owners.scatter(share_of))
