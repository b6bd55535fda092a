"""`mpiga show`"""

import contextlib
import sys
from pathlib import Path

from mpiga.api import watching
from mpiga.api.status import status_of
from mpiga.cli.sweep import show_study
from mpiga.core.display import print_json, print_rows
from mpiga.storage import folder


def show(path: Path, *, as_json: bool, follow: bool) -> None:
    if follow:
        with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout), contextlib.suppress(KeyboardInterrupt):
            watching.follow(path, lambda: folder.is_live(path))
    if folder.holds_study(path):
        show_study(path, as_json=as_json)
        return
    status = status_of(path)
    if as_json:
        print_json(status)
        return
    print_rows(watching.status_rows(status) | watching.setting_rows(status))
    if status["error"]:
        print(f"\n{status['error']}")
