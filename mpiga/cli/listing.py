"""`mpiga list`"""

import itertools

from mpiga.core.display import print_rows
from mpiga.core.errors import InputError, unknown
from mpiga.job.catalog import FAMILIES, entries, reference_page


def list_kinds(name: str | None, *, as_markdown: bool) -> None:
    if as_markdown:
        print(reference_page(), end="")
        return
    everything, name = list(entries()), name and name.lower().replace("-", "_")
    if name is None or name in FAMILIES:
        for family, members in itertools.groupby(everything, lambda entry: entry.family):
            if name in (None, family):
                print(f"\n{family}")
                print_rows({f"  {entry.kind}": entry.summary for entry in members}, indent=20)
        return
    matches = [entry for entry in everything if entry.kind == name]
    if not matches:
        raise InputError(unknown("family or kind", name, [*FAMILIES, *(entry.kind for entry in everything)]))
    for entry in matches:
        print(f"\n{entry.family} {entry.kind} ({entry.python})\n\n{entry.text}\n")
        print("".join(f"  {setting}\n" for setting in entry.settings), end="")
        if entry.spaces:
            print(f"\nFor: {', '.join(entry.spaces)}")
