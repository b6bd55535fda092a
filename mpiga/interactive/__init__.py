"""Interactive evolution: a person is the objective. It needs the extra `interactive`."""

import logging
import os
import reprlib
import secrets
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from mpiga.api.keywords import check_flag
from mpiga.core.errors import InputError, needing_extra
from mpiga.core.settings import lower_keys
from mpiga.interactive.lineage import Lineage
from mpiga.interactive.variation import VariationChoices
from mpiga.parallel.launch import launched_ranks
from mpiga.run.plan import Plan
from mpiga.run.seeding import first_genomes

_LOOPBACK, _MOST_SHOWN = "127.0.0.1", 200


def interact(
    render: Callable[[Any], Any],
    space: Any,
    *,
    algorithm: Any = None,
    seed: int | None = None,
    x0: Any = None,
    output: str | os.PathLike[str] | None = None,
    resume: bool = False,
    port: int = 0,
) -> Any:
    """Serve a page on which a person breeds what `render(x)` draws, until Ctrl-C. Returns the points on view.

    `render` returns an image (an array, a Pillow image, a matplotlib figure, PNG bytes or SVG text) or plain text.
    Of the `algorithm`, the population (12), crossover and mutation count. `port` 0 takes any free one.
    """
    with needing_extra("interactive"):
        from waitress.server import create_server

        from mpiga.interactive.page import make_app

    if launched_ranks() > 1:
        raise InputError("an interactive run has one rank; leave out -n and the launcher")
    if not callable(render):
        raise InputError(f"render should be a function (got {render!r})")
    if not isinstance(output, str | os.PathLike | None):
        raise InputError(f"output should be a path (got {reprlib.repr(output)})")
    check_flag("resume", resume)
    if resume and output is None:
        raise InputError("to resume, name the run folder (-o FOLDER, or output=)")
    if algorithm is None or isinstance(algorithm, Mapping):
        algorithm = {"kind": "generational", "population": 12} | lower_keys(algorithm or {})
    plan = Plan.of(space=space, algorithm=algorithm, seed=seed)
    if (size := plan.algorithms[0].population) > _MOST_SHOWN:
        raise InputError(f"a person can look at a population of {_MOST_SHOWN} at most, not {size:,}")
    variation, token = VariationChoices(plan), secrets.token_urlsafe(24)
    with closing(
        Lineage(plan, first_genomes(plan, x0), Path(output).expanduser() if output else None, resume=resume)
    ) as lineage:
        app = make_app(lineage, variation, render, token)
        try:  # one thread, since the user's function and the lineage need no locks then
            server: Any = create_server(app, host=_LOOPBACK, port=port, threads=1)
        except (OSError, OverflowError, ValueError) as error:
            raise InputError(f"cannot listen on port {port}: {getattr(error, 'strerror', error)}") from None
        lineage.save()
        port, shown = server.effective_port, lineage.folder.shown
        print(
            f"Open http://{_LOOPBACK}:{port}/?token={token}\n"
            f"From another machine, first run: ssh -L {port}:{_LOOPBACK}:{port} THIS_HOST\n"
            f"Each step is saved in {shown}. Ctrl-C ends this, and `-o {shown} --resume` goes on.",
            flush=True,
        )
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # pictures do wait for each other
        server.run()  # it returns at Ctrl-C
        server.close()
        return plan.space.decode(lineage.genes, batch=True)
