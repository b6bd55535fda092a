"""MPICH and Open MPI, on one host and on two."""

import signal
from pathlib import Path

import pytest
from helpers import (
    NAPPING,
    ROOT,
    assert_same_files,
    calls,
    facts,
    launched,
    program,
    run_job,
    wait_until,
    write,
    write_job,
)

pytestmark = pytest.mark.xdist_group("hosts")

FLAGS = {"mpich": [], "openmpi": ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]}
each_library = pytest.mark.parametrize("library", FLAGS)
EVERY_MODEL = """
import hashlib, time, socket
import mpiga
from mpiga.testing import rugged

def slow(x):
    time.sleep(1e-4)
    return rugged(x)

for model in ("global", {"sharded": True}, {"kind": "islands", "count": 3, "interval": 2}, "cellular", "cooperative"):
    r = mpiga.minimize(slow, [(-5, 5)] * 400, model=model, algorithm=mpiga.Generational(30), stop=mpiga.Stop(6), seed=1)
    if r.is_root:
        print(hashlib.sha256(b"".join(a.tobytes() for a in (r.x, r.population, *r.history.values()))).hexdigest())
open(f"ran-on-{socket.gethostname()}", "w")
"""


@pytest.fixture(autouse=True)
def job(in_scratch_folder):
    write("model.py", NAPPING)
    write_job()


@pytest.fixture
def mpiexec(homes):
    return lambda library, *options: [homes[library] / "mpiexec", *FLAGS[library], *options, homes[library] / "python"]


@pytest.fixture
def across(on_host):
    """Each launcher's options for both hosts."""
    ssh = on_host[-1] / "ssh"
    return {
        "mpich": ["-launcher", "ssh", "-launcher-exec", ssh, "-iface", "wire", "-hosts", "10.77.0.1,10.77.0.2"],
        "openmpi": [
            *("--prtemca", "plm_ssh_agent", ssh, "--mca", "pml", "ob1", "--mca", "btl", "self,sm,tcp"),
            *("--map-by", "node", "--host", "10.77.0.1:2,10.77.0.2:2", "-x", "NUMBA_BOUNDSCHECK"),
        ],
    }


@each_library
def test_each_model_gives_the_same_bits_on_one_host_and_on_two(mpiexec, on_host, across, homes, library):
    expected = program(homes["mpich"] / "python", write("all.py", EVERY_MODEL)).stdout
    assert len(set(expected.split())) == 4  # sharding changes nothing
    assert program(*mpiexec(library, "-n", 3), "all.py").stdout == expected

    first = [*on_host, "10.77.0.1"]

    def carried():
        return int(program(*first, "cat", "/sys/class/net/wire/statistics/tx_bytes").stdout)

    before, tcp = carried(), {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}
    done = program(*first, *mpiexec(library, *across[library], "-n", 4), "all.py", env=tcp)
    assert done.stdout == expected, done.stderr
    assert Path("ran-on-host2").exists()
    assert carried() - before > 100 * 400 * 8, "the genomes have not crossed the link"


@pytest.mark.parametrize(("launcher", "library"), [("mpich", "openmpi"), ("openmpi", "mpich")])
def test_the_other_librarys_launcher_is_refused(mpiexec, homes, launcher, library):
    done = program(*mpiexec(launcher, "-n", 2)[:-1], homes[library] / "mpiga", "run", "job.toml")
    assert (done.returncode, done.stderr.count("does not belong to this MPI"), Path("runs").exists()) == (
        2,
        1,
        False,
    ), done


def test_a_refusal_is_heard_when_the_first_process_starts_last(mpiexec, homes):
    late = '[ "$PMIX_RANK" = 0 ] && sleep 0.7; exec "$@"'
    start = mpiexec("openmpi", "--prtemca", "odls_base_sigkill_timeout", 0, "-n", 2)[:-1]
    done = program(*start, "sh", "-c", late, "sh", homes["mpich"] / "mpiga", "run", "job.toml")
    assert (done.returncode, done.stderr.count("does not belong to this MPI")) == (2, 1), done.stderr


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_signals_save_under_open_mpi(mpiexec, homes, number):
    start = [*mpiexec("openmpi", "-n", 2), "-m", "mpiga"] if number == signal.SIGUSR1 else [homes["openmpi"] / "mpiga"]
    with launched(*start, "run", "job.toml", "-n", 2, "-o", "run", "--set", "stop.generations=1e9") as process:
        wait_until(Path("run/run.h5").exists)
        process.send_signal(number)
        process.communicate(timeout=60)
    assert (process.returncode, facts("run")["status"]) == (75, "stopped")


def tolerant(homes, *options, **env):
    run = ["run", "job.toml", "-o", "run", "-n", 4, "--fault-tolerant", *options]
    return program(homes["openmpi"] / "mpiga", *run, env={"NAP": "0.01", "CALLS": "calls"} | env, timeout=60)


@pytest.mark.parametrize(
    ("model", "deaths"), [("global", "1:3 2:20"), ("global", "1:1 2:2 3:30"), ("{kind='islands', count=2}", "3:9")]
)
def test_the_work_of_dead_workers_is_reissued(homes, model, deaths):
    done = tolerant(homes, "--set", f"model={model}", DIE=deaths)
    assert (done.returncode, done.stderr.count("it has died")) == (0, len(deaths.split())), done.stderr
    run_job("job.toml", "-o", "whole", "--set", f"model={model}")
    assert_same_files("run", "whole")
    assert len(set(calls("calls"))) <= facts("run")["nfev"] <= len(calls("calls"))


def test_a_script_goes_on_to_its_next_run_without_the_dead(mpiexec):
    code = """if True:
        import mpiga, model
        for asynchronous in (True, False, False):
            r = mpiga.minimize(model.loss, [(0, 1)], model={"asynchronous": asynchronous}, stop={"evaluations": 150})
            r.is_root and print(r.nfev)
    """
    done = program(*mpiexec("openmpi", "--with-ft", "ulfm", "-n", 3), "-c", code, env={"NAP": "0.01", "DIE": "1:9"})
    assert (done.returncode, done.stdout.split()) == (0, ["150"] * 3), done.stderr


@pytest.mark.parametrize(("leaving", "told"), [("exit()", "rank 2 has exited"), ("os.abort()", "rank 2 has died")])
def test_survivors_do_not_wait_for_one_that_goes_between_runs(mpiexec, leaving, told):
    code = f"""if True:
        import os, mpiga, model
        for _ in range(2):
            mpiga.minimize(model.loss, [(0, 1)], stop=mpiga.Stop(evaluations=100))
            model.rank == "2" and {leaving}
    """
    done = program(*mpiexec("openmpi", "--with-ft", "ulfm", "-n", 4), "-c", code, env={"NAP": "0.01", "DIE": "3:2"})
    assert (bool(done.returncode), done.stderr.count(told)) == (True, 1), done.stderr


def test_a_job_ends_after_its_workers_have_died_together(mpiexec):
    """Open MPI's launcher then at times loses count of the living."""
    code = """if True:
        from mpi4py import MPI
        import os, mpiga

        workers = MPI.COMM_WORLD.Split(MPI.COMM_WORLD.rank > 0)

        def loss(x):
            if MPI.COMM_WORLD.rank:
                workers.Barrier()
                os.kill(os.getpid(), 9)
            return x[0]

        print(mpiga.minimize(loss, [(0, 1)], algorithm=mpiga.Generational(50), stop={"evaluations": 150}).nfev)
    """
    done = program(*mpiexec("openmpi", "--with-ft", "ulfm", "-n", 7), "-c", code, timeout=90)
    assert (done.returncode, done.stdout.split()) == (0, ["150"]), done.stderr


def test_a_job_ends_after_a_death_on_another_host(mpiexec, on_host, across):
    options = [*across["openmpi"], "--with-ft", "ulfm", "-x", "NAP=0.01", "-x", "DIE=2:3", "-n", 4]
    done = program(*on_host, "10.77.0.1", *mpiexec("openmpi", *options), "-m", "mpiga", "run", "job.toml", "-o", "run")
    assert (done.returncode, done.stderr.count("it has died"), facts("run")["status"]) == (0, 1, "finished"), done
    assert "MPI_ERR" not in done.stderr


@pytest.mark.parametrize(("model", "death"), [("global", "0:9"), ("cellular", "2:9")])
def test_the_death_of_an_owner_ends_a_fault_tolerant_job(homes, model, death):
    done = tolerant(homes, "--set", f"model={model}", DIE=death)
    assert (done.returncode, done.stderr.count(f"rank {death[0]} has died")) == (75, 1), done.stderr
    for folder in ("run", "whole"):
        run_job("job.toml", "-o", folder, "--resume", "--set", f"model={model}")
    assert_same_files("run", "whole")


def test_an_error_ends_a_fault_tolerant_job(homes):
    done = tolerant(homes, NAP="soon")
    assert (done.returncode, done.stderr.count("Traceback")) == (1, 1), done.stderr


@pytest.mark.parametrize(
    "fault",
    [
        "run(callback=lambda r: 1 / (r.nfev < 50))",
        "run(); model.rank == '0' and 1 / 0",
        "run(); model.rank == '1' and 1 / 0; run()",
    ],
    ids=["in a run", "after the last", "between two"],
)
@pytest.mark.parametrize("death", ["", "2:2"], ids=["all alive", "after a death"])
def test_an_error_on_one_rank_ends_a_fault_tolerant_job(mpiexec, fault, death):
    code = "import mpiga, model\nrun = lambda **k: mpiga.minimize(model.loss, [(0, 1)], stop={'evaluations': 99}, **k)"
    start = mpiexec("openmpi", "--with-ft", "ulfm", "-n", 3 if death else 2)
    done = program(*start, "-c", f"{code}\n{fault}", env={"NAP": "0.01", "DIE": death})
    assert (done.returncode, done.stderr.count("ZeroDivisionError")) == (1, 1), done.stderr


def test_a_point_that_kills_its_rank_does_not_get_them_all(homes):
    write(
        "model.py",
        "import os, time\ndef loss(x):\n    time.sleep(0.1)\n    return os.kill(os.getpid(), 9) if x[0] == 1 else 0",
    )
    done = tolerant(homes, "--set", "x0=[1, 1, 1, 1]")
    assert (done.returncode, "set isolate = true" in done.stderr) == (75, True), done.stderr


@each_library
def test_messages_past_2_gib(mpiexec, library):
    code = """if True:
        import numpy as np
        from mpiga.parallel.comm import Tag
        from mpiga.parallel.joining import whole_job
        world, words = whole_job(), np.zeros(2**28 + 5, np.uint64)
        words[-1] = 7 * world.is_root
        if world.is_root:
            world.finish([world.send(words, 1, Tag.WORK)])
        else:
            words = world.await_message(np.uint64, Tag.WORK)[1]
            print(words.nbytes, words[-1])
    """
    done = program(*mpiexec(library, "-n", 2), "-c", code)
    assert done.stdout.split() == [str(2**31 + 40), "7"], done.stderr


def test_a_short_soak(homes):
    done = program(homes["mpich"] / "python", ROOT / "tools/soak.py", "--kills=8", "--per-run=2", timeout=170)
    assert (done.returncode, done.stdout.count("sound after 2 kills")) == (0, 4), done.stdout + done.stderr
