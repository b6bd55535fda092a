"""Which folder a group's runs go into. Earlier runs are kept only if the rule for a resume trusts their values."""

import itertools
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from mpiga.core.errors import InputError, local_notices
from mpiga.core.fingerprints import without_digests
from mpiga.run.options import Options
from mpiga.run.reuse.importing import Import
from mpiga.run.session import check_stored_values
from mpiga.run.trust import Refusal
from mpiga.storage import folder
from mpiga.study.design import Group

type Entry = dict[str, Any] | None


def earlier_entries(study: Path, groups: list[Group]) -> list[Entry]:
    """What the last sweep has listed for each group."""
    try:
        listed = {(entry["problem"], entry["setting"]): entry for entry in folder.read_study(study)["groups"]}
    except InputError:  # There is none, or it is damaged and is about to be written anew.
        listed = {}
    return [listed.get((group.problem, group.setting)) for group in groups]


def continued(group: Group, entry: Entry) -> tuple[Group, Path | None]:
    """The group as its earlier runs had it, and their folder, unless its settings have changed since."""
    plan = group.task.plan
    if entry and _settings(entry["job"]) == _settings((earlier := plan.completed(1, entry["job"])).describe()):
        return replace(group, task=group.task.with_plan(earlier)), Path(entry["folder"])
    return replace(group, task=group.task.with_plan(plan.completed(1))), None


def _settings(job: dict[str, Any]) -> str:
    """The code of the user's functions is left for the trust rule to judge."""
    space = {key: value for key, value in job["space"].items() if key != "formats"}
    job = job | {"seed": None, "checkpoint": None, "has_default_algorithm": None, "space": space}
    given = {key: value for key, value in job.items() if value is not None}  # An older release has fewer keys.
    return without_digests(json.dumps(given, default=str))


def trusted_home(study: Path, group: Group, earlier: Path | None, *, keep_values: bool) -> Path:
    """The first folder that has no runs, or runs that may stay. The others are left as they are."""
    later = (group.home.with_name(f"{group.home.name}-{number}") for number in itertools.count(2))
    first_refusal = None
    homes = itertools.chain([earlier] if earlier not in (None, group.home) else [], [group.home], later)
    for home in filter(None, homes):
        if not (refusal := _refusal(study, replace(group, home=home), keep_values=keep_values)):
            break
        first_refusal = first_refusal or refusal
    if first_refusal:
        local_notices.warning("%s, so its runs go into %s; the earlier ones stay", first_refusal, study / home)
    return home


def _refusal(study: Path, group: Group, *, keep_values: bool) -> str | None:
    """One run stands for all of its group."""
    places = (place for place in sorted((study / group.home).glob("seed-*")) if folder.holds_run(place))
    seeds = (place.name.removeprefix("seed-") for place in places)
    if (seed := next(filter(str.isdecimal, seeds), None)) is None:
        if group.task.reuse is not None:  # The runs themselves take any edit as harmless.
            plan = group.task.plan.with_constraints_counted(group.task.batch, None)
            Import.before_run(group.task.with_plan(plan), keep_values=keep_values)
        return None
    task, place = group.run(int(seed))
    try:
        check_stored_values(task, Options(study / place, resume=True, keep_values=keep_values, is_alone=True))
    except Refusal as refusal:
        return f"for {group.home.parent}, {refusal.cause}"
    return None
