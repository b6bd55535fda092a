"""The `mpiga` command. Each subcommand imports what it needs only when it runs."""

import contextlib
import signal
from pathlib import Path
from typing import Annotated, Literal

import typer

from mpiga.cli import theory
from mpiga.cli.options import (
    AcceptChange,
    AsJson,
    FaultTolerant,
    Folder,
    Job,
    KeepValues,
    Output,
    Overrides,
    Ranks,
    Resume,
    Seed,
    home_of,
    keeping_silent,
    reporting,
    with_seed,
)
from mpiga.cli.output import checked_output, output_diverted
from mpiga.cli.startup import loading_libraries
from mpiga.parallel.launch import is_first_process
from mpiga.parallel.supervisor import early_request

app = typer.Typer(
    help="Parallel genetic algorithms on MPI.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(theory.app, name="theory")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"mpiga {version('mpiga')}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def run(
    job: Job,
    ranks: Ranks = None,
    output: Output = None,
    resume: Resume = False,
    accept_change: AcceptChange = False,
    keep_values: KeepValues = False,
    seed: Seed = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    fault_tolerant: FaultTolerant = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For an interactive job's page; 0 for any.")] = 0,
) -> None:
    """Run a job. Exit status: 0 finished, 1 failed, 2 bad input, 75 stopped and ready to resume."""
    signal.signal(signal.SIGUSR1, early_request)
    from mpiga.cli.run import relaunch, run_job

    with reporting():
        if (status := relaunch(ranks, fault_tolerant=fault_tolerant)) is None:
            flags = {"resume": resume, "accept_change": accept_change, "keep_values": keep_values}
            run_job(job, with_seed(overrides, seed), output, as_json=as_json, port=port, **flags)
    raise typer.Exit(status or 0)


@app.command()
def evaluate(
    job: Job,
    points: Annotated[
        Path | None, typer.Argument(help="A CSV file of points, or a run's folder for its best point or its front.")
    ] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="Evaluate a Latin hypercube of so many points.")] = None,
    keep_files: Annotated[bool, typer.Option("--keep-files", help="Keep a command's files for each point.")] = False,
    ranks: Ranks = None,
    output: Output = None,
    resume: Resume = False,
    accept_change: AcceptChange = False,
    keep_values: KeepValues = False,
    seed: Seed = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Evaluate given points or a sample with a job's objective, into a run folder, and print their values."""
    signal.signal(signal.SIGUSR1, early_request)
    from mpiga.cli.run import load_solver, relaunch

    with reporting():
        if (status := relaunch(ranks, fault_tolerant=False)) is None:
            with loading_libraries():
                from mpiga.cli.evaluate import evaluate_job
                from mpiga.run.options import Options

                load_solver()
            options = Options(output or True, resume, accept_change, keep_values)
            changes = with_seed(overrides, seed)
            evaluate_job(job, changes, points, sample, options, keep_files=keep_files, as_json=as_json)
    raise typer.Exit(status or 0)


@app.command("sweep")
def run_study(
    study: Annotated[Path, typer.Argument(help="A job file with a sweep table.", readable=False)],
    ranks: Ranks = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The study's folder; by default runs/ and the file's name.")
    ] = None,
    overrides: Overrides = None,
    keep_values: KeepValues = False,
) -> None:
    """Run seeds times settings times problems, each on one rank. A rerun does only what is missing or has changed."""
    for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, early_request)
    from mpiga.cli.run import relaunch
    from mpiga.cli.sweep import run_sweep

    with reporting():
        if (status := relaunch(ranks, fault_tolerant=False)) is None:
            status = run_sweep(study, overrides or [], output, keep_values=keep_values)
    raise typer.Exit(status)


@app.command("stop")
def stop_live_run(
    folder: Folder,
    wait: Annotated[bool, typer.Option(help="Wait until the run has saved and ended.")] = True,
) -> None:
    """Save and stop a live run or sweep, from any host that shares its folder. A batch job is then not requeued."""
    with loading_libraries():
        from mpiga.cli.stop import stop_run

    with reporting():
        stop_run(home_of(folder), wait=wait)


@app.command("show")
def show_status(
    folder: Folder,
    as_json: AsJson = False,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Show each new checkpoint until the run ends.")
    ] = False,
) -> None:
    """Show a run's settings, progress and result so far. Safe while it runs."""
    with loading_libraries():
        from mpiga.cli.show import show

    with reporting():
        show(home_of(folder), as_json=as_json, follow=follow)


@app.command("report")
def write_page(
    folder: Folder,
    figures: Annotated[Path | None, typer.Option(help="Also save the figures in this folder, as PNG and SVG.")] = None,
) -> None:
    """Write FOLDER/report.html: one page of figures, which needs no network."""
    with reporting():
        with loading_libraries():
            from mpiga.report import write_report

        print(write_report(home_of(folder), figures))


@app.command("export")
def export_tables(
    folder: Folder,
    table: Annotated[
        str | None, typer.Argument(help="Print just history, improvements, population, evaluations, record or front.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The folder for the files; by default a new FOLDER/export.")
    ] = None,
    form: Annotated[
        Literal["csv", "json"], typer.Option("--format", case_sensitive=False, help="Of the tables.")
    ] = "csv",
) -> None:
    """Write a run's tables, or a study's, as CSV or JSON."""
    with loading_libraries():
        from mpiga.cli.export import export

    with reporting():
        export(home_of(folder), table, output, form)


@app.command()
def check(
    job: Job,
    ranks: Annotated[int | None, typer.Option("--ranks", "-n", min=1, help="Estimate for this many ranks.")] = None,
    overrides: Overrides = None,
    point: Annotated[
        str | None, typer.Option(help="Evaluate this point: k=0.3,layers=4, or 1,2,3, or a CSV file or run folder.")
    ] = None,
) -> None:
    """Try a job and the MPI launch: run one evaluation, show what it wrote and read, and estimate the whole run."""
    with loading_libraries():
        from mpiga.cli.check import check_job

    with reporting():
        check_job(job, overrides or [], ranks, point)


@app.command("sbatch")
def write_script(
    job: Job,
    time: Annotated[str, typer.Option("--time", "-t", help="The limit of each allocation, such as 24:00:00.")],
    nodes: Annotated[int, typer.Option("--nodes", "-N", min=1, help="How many nodes to ask for.")] = 1,
    ranks_per_node: Annotated[int | None, typer.Option(min=1, help="By default as many as fill a node.")] = None,
    cores_per_rank: Annotated[int, typer.Option(min=1, help="For an objective that uses threads.")] = 1,
    partition: Annotated[str | None, typer.Option("--partition", "-p", help="SLURM's partition.")] = None,
    account: Annotated[str | None, typer.Option("--account", "-A", help="The account to charge.")] = None,
    seeds: Annotated[str | None, typer.Option(help="An array of jobs, one for each of these seeds: 1-30.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The run folder; by default runs/ and the job's name.")
    ] = None,
    overrides: Overrides = None,
    srun: Annotated[
        str | None, typer.Option(metavar="PMI", help="Launch with srun --mpi=PMI (pmix, pmi2) instead of mpiexec.")
    ] = None,
    fault_tolerant: FaultTolerant = False,
) -> None:
    """Print a SLURM batch script that runs a job to its end, across time limits."""
    with loading_libraries():
        from mpiga.cli.sbatch import Allocation, batch_script

    with reporting():
        allocation = Allocation(nodes, time, ranks_per_node, cores_per_rank, partition, account, seeds)
        with output_diverted():
            script = batch_script(job, overrides or [], output, allocation, srun, fault_tolerant)
        print(script)


@app.command("requeue")
def keep_running(
    folder: Annotated[Path, typer.Argument(help="The run folder that the command resumes.")],
    command: Annotated[list[str], typer.Argument(help="The command, after `--`.")],
) -> None:
    """In a batch script: run a command, and requeue the job if its run has made progress but has not ended."""
    signal.signal(signal.SIGUSR1, early_request)
    from mpiga.cli.requeue import run_and_requeue

    with reporting():
        status = run_and_requeue(folder, command)
    raise typer.Exit(status)


@app.command("list")
def list_(
    name: Annotated[str | None, typer.Argument(help="A family, such as crossover, or one kind, such as sbx.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the whole reference page.")] = False,
) -> None:
    """List the spaces, algorithms, models, operators and built-in problems."""
    with loading_libraries():
        from mpiga.cli.listing import list_kinds

    with reporting():
        list_kinds(name, as_markdown=markdown)


def main() -> None:
    with checked_output(), contextlib.nullcontext() if is_first_process() else keeping_silent():
        app(prog_name="mpiga")
