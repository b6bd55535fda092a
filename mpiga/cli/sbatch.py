"""`mpiga sbatch`"""

import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil

from mpiga.core.display import duration
from mpiga.core.errors import InputError, RunError, notices
from mpiga.evaluation.callers import Context
from mpiga.job import load_job
from mpiga.parallel import slurm
from mpiga.parallel.launch import launcher
from mpiga.run import advice
from mpiga.run.evaluators import make_caller
from mpiga.run.plan import Plan
from mpiga.run.stored_run import reading
from mpiga.storage import folder

_LEAST_GENERATIONS = 10
_NAME = re.compile(r"[\w.-]+", re.ASCII)  # what needs no quotes in a line for sbatch
_SEEDS = re.compile(r"\d+(-\d+(:\d+)?)?(,\d+(-\d+(:\d+)?)?)*(%\d+)?", re.ASCII)


@dataclass(frozen=True)
class Allocation:
    nodes: int
    time: str
    ranks_per_node: int | None
    cores_per_rank: int
    partition: str | None
    account: str | None
    seeds: str | None

    def directives(self) -> dict[str, object]:
        if not (seconds := slurm.parse_time(self.time)):
            raise InputError(f"--time should be MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS (got {self.time!r})")
        for option, name in (("partition", self.partition), ("account", self.account)):
            if name is not None and not _NAME.fullmatch(name):
                raise InputError(f"--{option} should be one name, of letters, digits, '.', '-' and '_' (got {name!r})")
        if self.seeds is not None and not _SEEDS.fullmatch(self.seeds):
            raise InputError(f"--seeds should be like 1-30 or 1,5,9 (got {self.seeds!r})")
        ranks = self.ranks_per_node or max(1, self._cores() // self.cores_per_rank)
        notices.warning("%d x %d ranks, for %s at a time", self.nodes, ranks, duration(seconds))
        return {
            "nodes": self.nodes,
            "ntasks-per-node": ranks,
            # Some versions would hold a launcher's helper, and so all ranks of its node, to that many.
            "cpus-per-task": self.cores_per_rank if self.cores_per_rank > 1 else None,
            "time": self.time,
            "partition": self.partition,
            "account": self.account,
            "array": self.seeds,
        }

    def _cores(self) -> int:
        try:
            return slurm.cores_per_node(self.partition)
        except RunError as error:
            notices.warning("taking a node to have this machine's cores, unless --ranks-per-node is given: %s", error)
            return psutil.cpu_count(logical=False) or 1


def batch_script(
    job: Path, overrides: list[str], output: Path | None, allocation: Allocation, srun: str | None, fault_tolerant: bool
) -> str:
    task = load_job(job, overrides)
    make_caller(task, Context())
    name = "-".join(_NAME.findall(job.absolute().parent.name if job.stem == "job" else job.stem)).strip(".-") or "mpiga"
    directives = {"job-name": name} | allocation.directives()
    directives |= {"output": f"{name}-{'%A_%a' if allocation.seeds else '%j'}.log", "open-mode": "append"}
    size = allocation.nodes * int(str(directives["ntasks-per-node"]))
    if size < task.plan.ranks_per_evaluation and callable(task.function):
        raise InputError(f"ranks_per_evaluation is {task.plan.ranks_per_evaluation}, but there would be {size} ranks")
    output = output or Path("runs", name)
    changes, note = _filling(task.plan, job, overrides, size, output)

    start = ['"${mpiga[@]}"', "run", shlex.quote(str(job.absolute())), '-o "$folder"', "--resume"]
    if srun:
        if fault_tolerant:
            raise InputError("--fault-tolerant needs Open MPI's own launcher, so leave out --srun")
        cores = f"--cpus-per-task={allocation.cores_per_rank}"  # some versions do not take it from the job
        start = ["srun", shlex.quote(f"--mpi={srun}"), "--kill-on-bad-exit", cores, *start]
    else:
        if size > 1:
            launcher(size, fault_tolerant=fault_tolerant)  # to be refused now, and not after a night in the queue
        start += ['-n "$SLURM_NTASKS"', *["--fault-tolerant"] * fault_tolerant]
    start += [shlex.quote(f"--set={override}") for override in (*overrides, *changes)]
    start += ['--seed "$SLURM_ARRAY_TASK_ID"'] * bool(allocation.seeds)
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH --{key}={value}" for key, value in directives.items() if value is not None),
        "#SBATCH --requeue",
        "set -eu",
        "",
        "# sbatch passes on your environment. Any further `module load` lines go here.",
        f"cd {shlex.quote(str(Path.cwd()))}",
        f"mpiga=({shlex.quote(sys.executable)} -P -m mpiga)",
        f"folder={shlex.quote(str(output.absolute()))}" + '/seed-"$SLURM_ARRAY_TASK_ID"' * bool(allocation.seeds),
        "",
        "# The run saves before the time limit, and the job is requeued until the search ends.",
        *[f"# {note[:1].upper()}{note[1:]}."] * bool(note),
        'exec "${mpiga[@]}" requeue "$folder" -- \\',
        f"    {' '.join(start)}",
    ]
    if note:
        notices.warning("%s", note)
    return "\n".join(lines)


def _filling(plan: Plan, job: Path, overrides: list[str], size: int, output: Path) -> tuple[list[str], str]:
    """Settings that keep most of the ranks from standing idle, and what to tell the user."""
    ranks = max(1, size // plan.ranks_per_evaluation)
    then = None
    if begun := next(filter(folder.holds_run, (output, *sorted(output.glob("seed-*")))), None):
        with reading(begun) as run:
            then = run.job
    plan = plan.completed(ranks, then)
    share, wanted = advice.busy_share(plan, ranks), advice.filling(plan, ranks)
    given = {override.partition("=")[0].strip().lower() for override in overrides}
    wanted = {keys: value for keys, value in wanted.items() if ".".join(keys) not in given}
    if then:  # An earlier script may have set its size, which must stay.
        now = plan.describe()
        kept = {(table, key): then[table][key] for table, key in wanted if key in then[table]}
        changes = [f"{table}.{key}={value}" for (table, key), value in kept.items() if value != now[table][key]]
        return changes, "the folder holds a run, which the script resumes" + "".join(f" with {c}" for c in changes)
    if share >= 0.5 or not wanted:
        return [], advice.idle_ranks(plan, size) or ""
    changes = [f"{table}.{key}={value}" for (table, key), value in wanted.items()]
    enlarged = load_job(job, [*overrides, *changes]).plan
    if (budget := plan.stop.evaluations) and budget < _LEAST_GENERATIONS * enlarged.tiling(1).size:
        return [], (
            f"the job keeps {size} ranks {share:.0%} busy, and a population that fills them would spend its "
            f"{budget:,} evaluations in under {_LEAST_GENERATIONS} generations; ask for fewer ranks, or raise "
            "stop.evaluations"
        )
    filled = advice.busy_share(enlarged, ranks)
    return changes, (
        f"the job's own settings would keep {size} ranks {share:.0%} busy, so the script sets "
        f"{', '.join(changes)}, for {filled:.0%}"
    )
