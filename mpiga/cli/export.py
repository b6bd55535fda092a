"""`mpiga export`"""

import contextlib
import itertools
from pathlib import Path

from mpiga.api.status import status_of
from mpiga.api.watching import is_interactive
from mpiga.core.arrays import Table
from mpiga.core.errors import InputError, notices
from mpiga.core.files import drafting, writing_to
from mpiga.core.spreadsheets import write_table
from mpiga.core.tables import of_points
from mpiga.run.loading import load
from mpiga.storage import folder
from mpiga.study.results import Study


def export(path: Path, name: str | None, output: Path | None, form: str) -> None:
    """One table goes to standard output, or all into a new folder. An edited export is never written over."""
    if folder.holds_study(path):
        if name not in (None, "runs"):
            raise InputError(f"a study has the one table runs; for {name}, export the folder of one of its runs")
        tables = {"runs": Study.read(path).table()}
    elif is_interactive(status_of(path)):
        if name not in (None, "population"):
            raise InputError(f"an interactive run has the one table population (got {name!r})")
        tables = {"population": of_points(load(path).population, {}, {})}
    else:
        result = load(path)
        usual = ["history", "population", "evaluations", *["front"] * (len(result.objectives) > 1)]
        tables = {title: result.table(title) for title in ([name] if name else usual)}
        if (count := len(next(iter(tables.get("evaluations", {"": range(result.nfev)}).values())))) < result.nfev:
            notices.warning(
                "the record has %s rows for %s evaluations; see docs/studies.md", f"{count:,}", f"{result.nfev:,}"
            )
    if name and not output:
        write_table(tables[name], form)
        return
    homes = itertools.chain([path / "export"], (path / f"export-{number}" for number in itertools.count(2)))
    home = output or next(place for place in homes if not place.exists())
    files = {home / f"{title}.{form}": table for title, table in tables.items()}
    with writing_to(home):
        _write_all(home, files, form)
    print(*files, sep="\n")


def _write_all(home: Path, files: dict[Path, Table], form: str) -> None:
    """No file gets its name until all are written, so that a part cannot be taken for the whole export."""
    for path in files:
        if path.exists(follow_symlinks=False):
            raise InputError(f"cannot write {path}: File exists")
    is_new = not home.exists()
    if not (is_new or home.is_dir()):
        raise InputError(f"cannot write into {home}, which is not a folder")
    home.mkdir(parents=True, exist_ok=True)
    try:
        with contextlib.ExitStack() as drafts:
            for path, table in files.items():
                draft = drafts.enter_context(drafting(path))
                with draft.open("w", encoding=_encoding(table, form), newline="") as file:
                    write_table(table, form, file)
    finally:
        if is_new and not any(home.iterdir()):
            home.rmdir()


def _encoding(table: Table, form: str) -> str:
    """The byte-order mark makes spreadsheets read UTF-8."""
    texts = (str(set(column)) for column in table.values() if column.dtype.kind in "UO")
    is_ascii = all(map(str.isascii, itertools.chain(table, texts)))
    return "utf-8" if is_ascii or form == "json" else "utf-8-sig"
