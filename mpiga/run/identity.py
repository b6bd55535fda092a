"""What makes a run the same run, so that a resume cannot mix two problems."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any

from mpiga.core.fingerprints import VOLATILE
from mpiga.core.settings import several
from mpiga.evaluation import handling

# A problem counts by its fingerprints, not by where its files lie.
_FREE = (
    "stop",
    "checkpoint",
    "problem",
    "limits",
    "has_default_algorithm",
    "space.formats",
    "model.sharded",
    *handling.FREE,
)
# The stored population would mean nothing after a change to these.
_FIXED = re.compile(
    r"(space|goal|objectives|outputs|scenarios|combine\.kind|penalty|seed|track|layout|algorithm(\.\d+)?\.(kind|population|members|restarts)"
    r"|model\.(kind|count|shape|groups|per_objective|asynchronous))\b"
)
# And its values would be wrong after a change to these.
_VALUES = re.compile(r"fingerprints\.(?!x0$)|constraints|combine|tolerance|repair|setup|noisy|repeats")
_OTHER_COUNT = "the count of constraints and outputs has changed"


def changes(old: Mapping[Any, Any], new: Mapping[Any, Any], prefix: str = "") -> dict[str, str]:
    """In words, by dotted key, how two descriptions of a job differ in what they search."""
    found: dict[str, str] = {}
    for name in {**old, **new}:
        key, before, after = f"{prefix}{name}", old.get(name), new.get(name)
        if key in _FREE or (before == after and _same_order(key, before, after)):
            continue
        if key == "layout":
            is_as_wide = old[name]["values"] == new[name]["values"]
            found[key] = "the new settings keep other state than the run has stored" if is_as_wide else _OTHER_COUNT
        elif prefix == "fingerprints.":
            if before not in (None, VOLATILE):  # With nothing to compare, the checks decide.
                found[key] = f"{name} has changed"
        elif before == after and key in ("objectives", "space.parameters"):
            found[key] = f"the order of {key} has changed"
        elif isinstance(before, dict) and isinstance(after, dict):
            if before.get("kind") != after.get("kind"):
                before, after = {"kind": before.get("kind")}, {"kind": after.get("kind")}
            found |= changes(before, after, f"{key}.")
        elif isinstance(before, list) and isinstance(after, list) and _are_tables(before, after):
            found |= changes(dict(enumerate(before)), dict(enumerate(after)), f"{key}.")
        elif key.endswith(("function", ".code", "constraints", "repair", "setup")) and before and after:
            found[key] = f"{key} has changed"
        else:
            found[key] = f"{key} was {reprlib.repr(before)} and is now {reprlib.repr(after)}"
    return found


def _same_order(key: str, before: Any, after: Any) -> bool:
    if key == "space":
        return list(before.get("parameters", ())) == list(after.get("parameters", ()))
    return key not in ("objectives", "space.parameters") or list(before or ()) == list(after or ())


def _are_tables(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(isinstance(item, dict) for item in first + second)


def fixed_among(found: Mapping[str, str]) -> list[str]:
    """The changes that no answer allows."""
    fixed = {key: text for key, text in found.items() if _FIXED.match(key)}
    if len(fixed) > 1:  # The layout follows from the rest.
        fixed.pop("layout", None)
    return list(fixed.values())


def may_change_width(job: Mapping[str, Any]) -> bool:
    """The default search may offer another number of candidates after a resume."""
    is_flexible = isinstance(job["algorithm"], dict) and job["algorithm"]["kind"] in ("surrogate", "front_search")
    return is_flexible and job["model"]["kind"] == "global"


def moves_limits(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """The stored violations or their columns are then wrong, however harmless the rest of an edit is."""
    before, after = old.get("limits", {}), new["limits"]
    is_reordered = any(name != now and name in after for name, now in zip(before, after, strict=False))
    pairs = zip(before.values(), after.values(), strict=False)
    return is_reordered or _matrices(old) != _matrices(new) or any(then["range"] != now["range"] for then, now in pairs)


def _matrices(job: Mapping[str, Any]) -> list[Any]:
    """Those of the linear constraints. If they change, the checks would evaluate stored points that violate them."""
    tables = (form for form in several(job.get("constraints")) if isinstance(form, dict))
    return [table["A"] for table in tables if isinstance(table.get("A"), list)]


def outdate_values(accepted: Mapping[str, str]) -> bool:
    return any(map(_VALUES.match, accepted))
