"""Making those runs of a study that are missing, each on one rank."""

import json
import operator
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from mpiga.core.errors import InputError, explain, local_notices, notices
from mpiga.core.files import replace_text, writing_to
from mpiga.parallel.joining import open_world
from mpiga.parallel.placement import limited_threads, place
from mpiga.parallel.tickets import Tickets
from mpiga.parallel.world import World
from mpiga.run.options import Options
from mpiga.run.session import solve
from mpiga.storage import folder, stop_request
from mpiga.storage.lock import Lock
from mpiga.study.design import Group, read_groups
from mpiga.study.homes import continued, earlier_entries, trusted_home


def sweep(
    path: Path, overrides: Sequence[str], home: Path, watcher: Callable[[int, int], None], *, keep_values: bool
) -> Counter[str]:
    """On all ranks together. Returns how many runs were kept, finished, stopped and failed."""
    with open_world() as world:
        groups = world.together(lambda: read_groups(path, overrides))
        lock = world.together(lambda: _open(home) if world.is_root else None)
        with world.guarded(), limited_threads(place(world)):
            groups = _in_trusted_homes(world, home, groups, keep_values=keep_values)
        world.together(lambda: _announce(home, groups) if world.is_root else None)
        # Seed by seed, so that a study that is cut short has some of everything.
        runs = [(group, seed) for seed in groups[0].seeds for group in groups]
        outcomes, tickets, start = Counter[str](), Tickets(world, len(runs)), time.perf_counter()
        with world.guarded(), limited_threads(place(world)):
            for ticket in tickets:
                outcomes[outcome := _run(*runs[ticket], home)] += 1
                if outcome == "stopped":
                    tickets.call_off()
                if world.is_root:
                    watcher(ticket + 1, len(runs))
            outcomes = world.agree(outcomes, Counter.__add__)
            outcomes["stopped"] += len(runs) - outcomes.total()
            if lock:
                _write_index(home, groups, outcomes, time.perf_counter() - start)
                lock.release()
        return outcomes


def _in_trusted_homes(world: World, study: Path, groups: list[Group], *, keep_values: bool) -> list[Group]:
    """Each rank checks some of the groups."""
    entries = world.broadcast(earlier_entries(study, groups) if world.is_root else None)
    groups, earlier = map(list, zip(*map(continued, groups, entries, strict=True), strict=True))
    mine = range(world.rank, len(groups), world.size)
    homes = {place: trusted_home(study, groups[place], earlier[place], keep_values=keep_values) for place in mine}
    homes = world.agree(homes, operator.or_)
    return [replace(group, home=homes[place]) for place, group in enumerate(groups)]


def _open(home: Path) -> Lock:
    if folder.holds_run(home):
        raise InputError(f"{home} holds a single run; name another folder for the study")
    try:
        home.mkdir(parents=True, exist_ok=True)
        return Lock(home / folder.LOCK)
    except BlockingIOError:
        raise InputError(f"another sweep is writing to {home}") from None
    except OSError as error:
        raise InputError(f"cannot use {home} as a study's folder: {error.strerror}") from None


def _announce(home: Path, groups: list[Group]) -> None:
    with writing_to(home):
        _write_index(home, groups, Counter(), 0.0)
    notices.warning("%d runs, in %s", len(groups) * len(groups[0].seeds), home)


def _write_index(home: Path, groups: list[Group], outcomes: Counter[str], seconds: float) -> None:
    listed = [
        {"problem": g.problem, "setting": g.setting, "folder": g.home.as_posix(), "job": _job_of(g)} for g in groups
    ]
    status = next((name for name in ("stopped", "failed") if outcomes[name]), "finished" if outcomes else "running")
    index = {"format_version": 1, "status": status, "saved": time.time(), "seconds": seconds}
    text = json.dumps(index | {"seeds": groups[0].seeds, "groups": listed}, default=str)
    replace_text(home / folder.STUDY, text)


def _job_of(group: Group) -> dict[str, Any]:
    return group.task.plan.describe() | {"has_default_algorithm": group.task.plan.has_default_algorithm}


def _run(group: Group, seed: int, home: Path) -> str:
    task, place = group.run(seed)
    try:
        if folder.holds_checkpoint(home / place):
            with closing(folder.read(home / place, groups=())) as stored:
                if stored.facts["status"] == "finished":
                    return "kept"
        if stop_request.is_pending(home):  # A short run would end before it looked.
            return "stopped"
        # The group's folder has been trusted, perhaps with an edit that an earlier sweep has declared harmless.
        options = Options(
            home / place, resume=True, keep_values=True, is_alone=True, study=home, wants_population=False
        )
        solve(lambda: task, options)
    except KeyboardInterrupt:
        return "stopped"
    except (Exception, SystemExit) as error:  # the other runs may still succeed
        local_notices.warning("%s has failed: %s", home / place, explain(error).removeprefix("mpiga: ").strip())
        return "failed"
    return "finished"
