"""External programs as objectives, with real processes."""

import json
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import ROOT, _launcher, answer, assert_same, command, python, started, wait_until, write

import mpiga
from mpiga import Command, Generational, InputError, RunError, Stop

UNIT = [(0, 1)]


def script(text, name="solver"):
    write(name, f"#!/bin/sh\n{text}\n").chmod(0o755)
    return f"./{name}"


def once(objective, space=UNIT, **keywords):
    """Evaluates the first point, and raises if that fails."""
    return mpiga.minimize(objective, space, stop=Stop(evaluations=1), on_failure="stop", **keywords)


def job(text, population=4, stop="generations = 2"):
    space = 'space = { kind = "reals", bounds = [[0, 1]] }'
    algorithm = f"algorithm = {{ kind = 'generational', population = {population} }}"
    return write("job.toml", f"seed = 1\n{space}\n{algorithm}\nstop.{stop}\n[problem]\n{text}")


def test_a_command_searches_as_the_same_function_does():
    options = {"algorithm": Generational(6), "stop": Stop(3), "seed": 1}
    result = mpiga.minimize(Command(["echo", "{{x1}}"]), UNIT * 2, **options, output="run")
    assert_same(result, mpiga.minimize(lambda x: x[1], UNIT * 2, **options))
    assert float(Path("run/best/stdout.txt").read_text()) == result.fun
    assert sorted(path.name for path in Path("run").iterdir() if path.name != "previous.h5") == [
        ".best",
        "best",
        "lock",
        "record.h5",
        "record.json",
        "run.h5",
    ]
    assert len(list(Path("run/.best").iterdir())) == 1


@pytest.mark.parametrize("text", ["a; echo b", "$(touch x) `y` > z", "{{other}}", " two  words ", "-rf", "naïve\\n"])
def test_a_value_reaches_the_program_as_that_text(text):
    write("in.txt", "<{{c}}>")
    program = Command(
        [script('printf %s "$1" > seen; echo 1'), "{{c}}", "{{other}}"], templates={"deep/input": "in.txt"}
    )
    once(program, {"c": {"choices": [text]}, "other": (0, 1)}, output="run")
    assert (Path("run/best/seen").read_text(), Path("run/best/deep/input").read_text()) == (text, f"<{text}>")


def test_templates_keep_their_bytes_and_give_full_precision_or_a_fixed_width():
    Path("t.in").write_bytes(b"\xef\xbb\xbf\xe9 {a} {{ k }}|{{k:8.3f}}|{{n:03d}}|{{on}}\r\n")
    space = {"k": (0, 99), "n": {"low": 0, "high": 9, "integer": True}, "on": {"choices": [True, False]}}
    once(Command(["echo", "1"], templates={"t": "t.in"}), space, x0={"k": 1 / 3, "n": 7, "on": True}, output="run")
    assert Path("run/best/t").read_bytes() == b"\xe9 {a} 0.3333333333333333|   0.333|007|true\r\n"


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("step 1\\r\\nstep 2\\r\\n 1.0D+03 \\r\\n\\r\\n", 1000),
        ("-.5d-1", -0.05),
        ("0.12+101", 0.12e101),
        ("\\357\\273\\2777", 7),
        ("\\377\\376 chatter\\n3.\\n", 3),
    ],
)
def test_ordinary_output(output, value):
    assert once(Command([script(f"printf -- '{output}'"), "{{x0}}"])).fun == value


@pytest.mark.parametrize(
    ("text", "results", "message"),
    [
        (
            "echo 5; echo diverged at step 120",
            {},
            "standard output: the last line should be a number, but is 'diverged at step 120'",
        ),
        ("echo 1,5", {}, "should be a number"),
        ("echo NaN", {}, "should be a number"),
        ("echo '****'", {}, "should be a number"),
        ("true", {}, "standard output: it is empty"),
        ("echo 1; echo no license >&2; exit 3", {}, "solver exited with status 3: no license"),
        ("kill -SEGV $$", {}, "solver was killed by SIGSEGV"),
        ("true", {"file": "out.json"}, "wrote no out.json"),
        ("echo '{' > out.json", {"file": "out.json"}, "cannot read the result from out.json: Expecting"),
        ("echo '{\"loss\": null}' > out.json", {"file": "out.json"}, "out.json: None is not a number"),
        ("echo '{\"loss\": 1}' > out.json", {"file": "out.json", "key": "los"}, "did you mean 'loss'"),
        ("echo x > out", {"file": "out", "pattern": r"rms=(\S+)"}, "from out: nothing matches rms="),
    ],
)
def test_what_is_not_a_result_is_a_failure_with_its_cause(text, results, message):
    with pytest.raises(RunError, match=message):
        once(Command([script(text), "{{x0}}"], results=results), output="run")
    assert "x = [0." in Path("run/failures/01/cause.txt").read_text()


@pytest.mark.parametrize(
    ("text", "results"),
    [
        ("echo 2, 3 -1", {}),
        ('echo \'{"g": -1, "b": 3, "a": 2}\' > s.json', {"file": "s.json"}),
        ('echo \'{"g": -1, "b": "3D0", "fit": {"a": 2}}\' > s', {"file": "s", "keys": {"a": "fit.a"}}),
        (
            "printf 'a=9\\r\\na=2\\r\\nb=3\\r\\ng=-1\\r\\n' > s",
            {"file": "s", "a": "^a=(.*)$", "b": "b=(.*)", "g": "g=(.*)"},
        ),
    ],
)
def test_objectives_and_constraints_by_name(text, results):
    result = once(Command([script(text), "{{x0}}"], results=results), objectives=["a", "b"], constraints=["g"])
    assert (result.fun.tolist(), result.feasible) == ([[2, 3]], True)


def test_programs_run_in_turn_with_copies_and_links():
    write("data/table", "5\n")
    write("own", "7\n")
    steps = [
        [script("echo 1 >> own; echo 99"), "{{x0}}"],
        [script("test -L data && cat data/table own | wc -l", "score")],
    ]
    result = mpiga.minimize(Command(steps, copy="own", link=["data/"]), UNIT, stop=Stop(evaluations=3))
    assert (result.fun, result.failures, Path("own").read_text()) == (3, 0, "7\n")
    with pytest.raises(RunError, match="it is empty"):
        once(Command([steps[0], ["true"]]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"command": ["./absent", "{{x0}}"]}, "the program ./absent does not exist"),
        ({"command": ["absent", "{{x0}}"]}, "the program absent is not on the PATH"),
        ({"command": ["./t.in", "{{x0}}"]}, "not executable"),
        ({"command": "echo {{x0}}"}, "list of arguments"),
        ({"command": ["echo", "{{x1}}"]}, "the argument '{{x1}}': unknown placeholder 'x1'"),
        ({"command": ["echo", "{{x0}}", "{{seed}}"]}, "needs noisy = true"),
        ({"command": ["echo", "1"]}, "never gets the point"),
        ({"command": ["echo", "{{x0:4.3f}}"]}, "0.000 overflows the 4 characters"),
        ({"command": ["echo", "{{x0:d}}"]}, "cannot format"),
        ({"templates": {"t": "t.in"}}, "t.in, line 2: unknown placeholder 'xx0'; did you mean 'x0'"),
        ({"templates": {"t": "absent"}}, "cannot read the template absent"),
        ({"templates": {"../t": "t.in"}}, "inside the evaluation's private folder"),
        ({"templates": {"data/t": "t.in"}, "link": "data"}, "lies in a link"),
        ({"link": "absent"}, "absent does not exist"),
        ({"copy": "data", "results": {"file": "data/old.json"}}, "old output could be read as new"),
        ({"results": {"pattern": "no group"}}, "exactly one group"),
    ],
)
def test_a_bad_command_is_refused_before_it_runs(settings, message):
    write("t.in", "\n{{xx0}}")
    write("data/old.json", "1")
    with pytest.raises(InputError, match=message):
        once(Command(**{"command": ["echo", "{{x0}}"]} | settings))
    assert not Path("runs").exists()


def test_failures_rank_last_and_only_twenty_are_kept(caplog):
    program = Command([script("case $1 in 0.[0-3]*) touch core; exit 1;; esac; echo $1"), "{{x0}}"])
    result = mpiga.minimize(program, UNIT, algorithm=Generational(), stop=Stop(1), seed=1, output="run")
    assert result.failures > 25
    assert result.fun >= 0.4
    assert len(list(Path("run/failures").iterdir())) == len(list(Path("run/failures").glob("*/core"))) == 20
    assert caplog.text.count("an evaluation has failed") == 1


def test_retries():
    flaky = Command(
        [script(f'echo >> "{Path.cwd()}/calls"; test $(wc -l < "{Path.cwd()}/calls") = 3 && echo 5'), "{{x0}}"]
    )
    assert mpiga.minimize(flaky, UNIT, stop=Stop(evaluations=1), on_failure="retry").fun == 5


@pytest.mark.parametrize("population", [4, 100])
def test_a_run_in_which_everything_fails_stops_with_the_first_cause_and_scores_nothing(population):
    program = Command([script(f'echo >> "{Path.cwd()}/calls"; cat "{Path.cwd()}/license" && echo $1'), "{{x0}}"])
    options = {"algorithm": Generational(population), "stop": Stop(1), "output": "run", "resume": True}
    with pytest.raises(
        RunError, match=r"The first: solver exited with status 1: cat: .*license.*kept in .*failures/01"
    ):
        mpiga.minimize(program, UNIT, **options)
    assert len(Path("calls").read_text()) == min(2 * population - 1, 20)
    write("license", "")
    assert mpiga.minimize(program, UNIT, **options).failures == 0


def test_a_full_disk_is_never_scored():
    full = f'test $(cat "{Path.cwd()}/calls" | wc -l) = 6 && {{ echo "write: Disk quota exceeded" >&2; exit 1; }}'
    script(f'echo >> "{Path.cwd()}/calls"; {full}; echo $1')
    result = answer(command("run", job('command = ["./solver", "{{x0}}"]'), "--json"))
    assert (result["failures"], result["nfev"] + 1) == (0, len(Path("calls").read_text()))


def test_a_changed_program_or_template_is_noticed():
    def run():
        return once(Command([script_name], templates={"t": "t.in"}), output="run", resume=True)

    script_name, template = script("cat t"), write("t.in", "{{x0}}")
    run()
    template.write_text("{{x0:.3f}}")
    script("cat  t")
    with pytest.raises(InputError, match=r"solver has changed; t\.in has changed"):
        run()


# A child, one that has left the session, and one that has also lost its parent.
HANGS = """
sleep 300 & echo $! >> {0}/pids
setsid sleep 300 & echo $! >> {0}/pids
(setsid sleep 300 & echo $! >> {0}/pids)
echo $$ >> {0}/pids; wait
"""


def survivors():
    alive = []
    for pid in map(int, Path("pids").read_text().split()):
        try:
            alive += [pid] * (psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            continue
    return alive


def test_a_time_out_ends_the_whole_tree():
    with pytest.raises(RunError, match=r"solver timed out after 0\.5 s"):
        once(Command([script(HANGS.format(Path.cwd())), "{{x0}}"]), timeout=0.5)
    assert len(Path("pids").read_text().split()) == 4
    wait_until(lambda: not survivors(), 2)


@pytest.mark.parametrize(("ranks", "ending"), [(1, "ctrl-c"), (2, "ctrl-c"), (1, "kill")])
def test_no_process_or_folder_is_left(ranks, ending):
    script(HANGS.format(Path.cwd()))
    Path("scratch").mkdir()
    path = job(f'command = ["./solver", "{{{{x0}}}}"]\nscratch = "{Path.cwd()}/scratch"')
    with started("-m", "mpiga", "run", path, "-n", ranks) as process:
        wait_until(lambda: Path("pids").exists() and len(Path("pids").read_text().split()) == 4 * ranks)
        process.send_signal(signal.SIGINT if ending == "ctrl-c" else signal.SIGKILL)
        assert process.wait(timeout=20) == (75 if ending == "ctrl-c" else -9)
        wait_until(lambda: not survivors() and not list(Path("scratch").iterdir()), 10)


def test_fixed_file_names_four_at_a_time_and_across_a_resume():
    script(
        f'pwd >> "{Path.cwd()}/folders"; test -e out && exit 1; echo $1 > in; sleep 0.05; '
        "case $1 in *[1-8]) cp in out;; esac"
    )
    options = ["run", job('command = ["./solver", "{{x0}}"]\nresults.file = "out"', 13), "--json"]
    command(*options, "-o", "run", "--set", "stop.generations=1", ranks=4)
    result = answer(command(*options, "-o", "run", "--resume", ranks=4))
    folders = Path("folders").read_text().split()
    assert len(set(folders)) == len(folders) >= 37
    assert all(Path(folder).is_relative_to(Path(tempfile.gettempdir()).resolve()) for folder in folders)
    assert result == answer(command(*options))
    assert (result["fun"], result["failures"] > 0) == (float(Path("run/best/out").read_text()), True)


def test_a_command_may_be_an_mpi_program():
    write(
        "inner.py",
        "import sys\nfrom mpi4py import MPI\nw = MPI.COMM_WORLD\nn = w.allreduce(1)\n"
        "w.rank or print(n + float(sys.argv[1]))",
    )
    inner = json.dumps([*_launcher(), "3", sys.executable, "inner.py", "{{x0}}"])
    result = answer(command("run", job(f"command = {inner}\ntimeout = 60", 2, "generations = 0"), "--json", ranks=2))
    assert (result["fun"], result["failures"]) == (3 + result["x"][0], 0)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_work_of_a_rank_on_which_everything_fails_goes_elsewhere(asynchronous):
    script('test "$BROKEN" = 1 && exit 1; sleep 0.02; echo $1')
    write("node.py", "import os\ndef setup(context): os.environ['BROKEN'] = str(int(context.rank in (2, 3)))")
    options = ["run", job('command = ["./solver", "{{x0}}"]\nsetup = "node.py:setup"', 12, "generations = 3"), "--json"]
    options += [
        "--set",
        f"model.asynchronous={str(asynchronous).lower()}",
        *["--set", "algorithm.kind="] * asynchronous,
    ]
    done = command(*options, ranks=4)
    assert (answer(done)["failures"], done.stderr.count("rests, and will try again")) == (0, 2)
    assert asynchronous or answer(done) == answer(command(*options))


def test_an_island_on_a_broken_rank_stops_the_run_unscored():
    script('test "$BROKEN" = 1 && exit 1; sleep 0.1; echo $1')
    write("node.py", "import os\ndef setup(context): os.environ['BROKEN'] = str(int(context.rank == 1))")
    options = ["run", job('command = ["./solver", "{{x0}}"]\nsetup = "node.py:setup"', 7, "generations = 3"), "--json"]
    options += ["--set", "model={kind='islands', count=2}", "-o", "run", "--resume"]
    impatient = "from mpiga.evaluation import policy; policy.LONGEST_OUTAGE = 0.5; from mpiga.cli import main; main()"
    done = python("-c", impatient, *options, ranks=2)
    assert (done.returncode, "known to succeed have failed" in done.stderr) == (75, True), done.stderr
    assert answer(command(*options))["failures"] == 0


def test_a_named_pipe_is_skipped_and_the_rest_is_kept(caplog):
    program = Command([script("mkfifo pipe; test $1 = 1.0 && exit 1; echo $1"), "{{x0}}"])
    result = mpiga.minimize(program, UNIT, algorithm=Generational(2), x0=[[0.5], [1]], stop=Stop(0), output="run")
    assert float(Path("run/best/stdout.txt").read_text()) == result.fun == 0.5
    assert "status 1" in Path("run/failures/01/cause.txt").read_text()
    assert Path("run/best/skipped.txt").read_text().startswith("pipe: ")
    assert "kept without pipe" in caplog.text


def test_a_noisy_command_gets_a_fresh_seed_each_time():
    program = Command([script(f'echo $2 >> "{Path.cwd()}/seeds"; echo $1'), "{{x0}}", "{{seed}}"])
    result = mpiga.minimize(
        program, UNIT, noisy=True, repeats=2, algorithm=Generational(4), stop=Stop(1), final_repeats=2
    )
    seeds = np.loadtxt("seeds")
    assert len(set(seeds)) == len(seeds) == 2 * (result.nfev + result.final_nfev)
    assert 0 < seeds.min() < seeds.max() < 2**31


def test_check_shows_one_evaluation_and_estimates():
    done = command("check", ROOT / "jobs/calibration/job.toml", "-n", 64)
    text = " ".join(done.stdout.split())
    assert done.returncode == 0, done.stderr
    for part in (
        "has started 2 ranks as one job",
        "wrote run.nml | &epidemic",
        "score.py sick.out",
        "read nse = ",
        'population = "ranks"',
    ):
        assert part in text
    assert not Path("runs").exists()


def test_check_shows_why_an_evaluation_fails():
    script("echo diverged")
    done = command("check", job('command = ["./solver", "{{x0}}"]'))
    assert (done.returncode, "| diverged" in done.stdout, "should be a number" in done.stderr) == (1, True, True)


def test_the_worked_example_recovers_the_true_parameters():
    result = answer(command("run", ROOT / "jobs/calibration/job.toml", "-n", 2, "--json"))
    assert result["message"].startswith("reached the target")
    assert (result["x"]["contact"], result["x"]["days_sick"]) == (
        pytest.approx(0.9, rel=0.2),
        pytest.approx(4, rel=0.2),
    )
