"""`mpiga theory`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mpiga.cli.options import Job, Overrides, reporting
from mpiga.cli.output import output_diverted
from mpiga.core.errors import notices

if TYPE_CHECKING:
    from mpiga.theory.tracking import Run

app = typer.Typer(help="Schemata of a run, and what the exact model predicts.", no_args_is_help=True)

RunFolder = Annotated[Path, typer.Argument(help="The folder of a run on bit strings.")]
Form = Annotated[Literal["text", "csv", "json"], typer.Option("--format", case_sensitive=False, help="Of the table.")]
Picture = Annotated[Path | None, typer.Option(help="Also draw it, into this PNG, SVG or PDF file.")]

_USUAL_GENERATIONS = 50


@app.command("schemata")
def schema_table(
    folder: RunFolder,
    patterns: Annotated[list[str] | None, typer.Argument(help="Schemata, in quotes: '11**'.")] = None,
    order: Annotated[int | None, typer.Option(min=0, help="Add all schemata with this many fixed bits.")] = None,
    form: Form = "text",
) -> None:
    """The schema table of a run's last population; by default of the tracked schemata, or else all of order 1."""
    from mpiga.core.spreadsheets import write_table
    from mpiga.theory import last_schemata

    with reporting():
        write_table(last_schemata(folder, patterns or (), order), form)
        _tell_unmet(folder)


@app.command("tracked")
def tracked_table(folder: RunFolder, figure: Picture = None, form: Form = "text") -> None:
    """The schemata that a job's `track` named, in each generation, with the schema theorem's bound for the next."""
    from mpiga.core.spreadsheets import write_table
    from mpiga.run.loading import load
    from mpiga.theory import tracked

    with reporting():
        table = tracked(run := load(folder))
        if figure:
            from mpiga.report import save_figure, schemata

            save_figure(lambda: schemata.against_bound(table, ()), figure)
        write_table(table, form)
        _tell_unmet(run)


@app.command()
def predict(
    job: Job,
    generations: Annotated[
        int | None, typer.Option(min=0, max=10**6, help="By default the run's; or the job's limit up to 1,000; or 50.")
    ] = None,
    against: Annotated[Path | None, typer.Option(help="A run folder of this job, to show beside it.")] = None,
    overrides: Overrides = None,
    figure: Picture = None,
    form: Form = "text",
) -> None:
    """A job's trajectory with an infinite population. It evaluates every bit string, so use 24 bits or fewer."""
    from mpiga.core.spreadsheets import write_table
    from mpiga.job import load_job
    from mpiga.run.loading import load
    from mpiga.theory.prediction import beside_run, model_of, predicted

    with reporting():
        if figure:
            from mpiga.report import save_figure, schemata
        run = load(against) if against else None
        with output_diverted():
            task = load_job(job, overrides or [])
            model = model_of(task)
        if generations is None:
            generations = run.nit if run else min(task.plan.stop.generations or _USUAL_GENERATIONS, 1000)
        table = predicted(model, generations, tracked := task.plan.track or ())
        table = beside_run(table, run, task.plan.describe()) if run else table
        if figure:
            save_figure(lambda: schemata.prediction(table, tracked), figure)
        write_table(table, form)


def _tell_unmet(run: Run) -> None:
    from mpiga.theory import unmet_assumptions

    if unmet := unmet_assumptions(run):
        notices.warning("the bound is only for comparison, as the theorem assumes %s", "; ".join(unmet))
