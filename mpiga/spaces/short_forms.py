"""Named parameters that are given as a bare pair, list or value."""

import re
import reprlib
from collections.abc import Sequence
from typing import Any

from mpiga.core.scalars import is_number, native
from mpiga.core.settings import SettingError

# What other libraries write beside two bounds, as in skopt's (1, 100, "log-uniform"), without the punctuation.
_RANGE_WORD = re.compile(
    r"(q?log(10)?|ln|logarithmic|uniform|int(eger)?|randint|discrete|real|float|continuous|lin(ear)?)"
    r"(q?log|uniform|scale|int(eger)?|randint)*|quniform"
)


def as_table(name: str, given: Any) -> dict[str, Any]:
    given = native(given)
    if isinstance(given, range):
        return {"choices": given}
    if not isinstance(given, list | tuple):
        return {"value": given}
    if len(given) == 2 and all(is_number(native(end)) for end in given):
        return {"low": given[0], "high": given[1]}
    _refuse_labeled_range(name, given)
    return {"choices": given}


def _refuse_labeled_range(name: str, given: Sequence[Any]) -> None:
    """It could be a range or a list of choices, so neither is assumed."""
    numbers = [native(item) for item in given if is_number(item)]
    words = [re.sub(r"[-_ ]", "", item.lower()) for item in given if isinstance(item, str)]
    labels = " ".join(word for word in words if _RANGE_WORD.fullmatch(word))
    if len(numbers) not in (2, 3) or not labels:  # a third number is a base or a step
        return
    table = {"low": numbers[0], "high": numbers[1]}
    if re.search("log|ln", labels):
        table["log"] = True
    if re.search(r"int|discrete", labels):
        table["integer"] = True
    raise SettingError(
        f"{reprlib.repr(given)} looks like a range; write {table}, or put the list under 'choices'", (str(name),)
    )
