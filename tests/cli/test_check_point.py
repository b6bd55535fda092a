"""`mpiga check --point`"""

import pytest
from helpers import command, write

import mpiga
from mpiga.core.errors import InputError
from mpiga.run.plan import Plan
from mpiga.run.seeding import one_genome

NAMED = {"k": {"low": 0, "high": 1, "step": 0.1}, "layers": {"low": 1, "high": 6, "integer": True}, "fixed": 7}
VECTOR = [(-5, 5)] * 2
JOB = """
[problem]
objective = "design.py:design"
objectives = { cost = "minimize", life = "maximize" }
constraints = { gain = ">= 75", mass = "<= 2.5" }
[space]
k = { low = 0, high = 1, step = 0.1 }
layers = { low = 1, high = 6, integer = true }
"""


def point(space, text):
    plan = Plan(space=space)
    (found,) = plan.space.decode(one_genome(plan, text), batch=False)
    return found


def output(*arguments):
    done = command("check", "job.toml", *arguments)
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


def test_each_objective_and_constraint_is_shown_by_name():
    write("design.py", "def design(p):\n    return p['k'] + p['layers'], 9, 20 * p['layers'], 10 * p['k']\n")
    write("job.toml", JOB)
    assert (
        "read cost = 4.3, to minimize life = 9, to maximize constraints gain is 80, which meets >= 75 by 5 "
        "mass is 3, which misses <= 2.5 by 0.5 feasible no, the violation is 0.5"
    ) in output("--point", "k=0.3,layers=4")


def test_a_repair_of_the_point_is_told():
    write("total.py", "def total(x):\n    return x.sum()\n")
    problem = 'objective = "total.py:total"\nconstraints = [{ A = [[1, 1]], ub = 1 }]'
    write("job.toml", f'[problem]\n{problem}\n[space]\nkind = "reals"\nbounds = [-5, 5]\nsize = 2\n')
    text = output("--point", "-1,4")
    assert "repaired from x = [-1.0, 4.0]" in text
    assert "feasible yes" in text


@pytest.mark.parametrize("text", ["k=0.3,layers=4", "layers = 4, k = 0.3, fixed=7", "k=0.3 layers=4", "k=1.csv"])
def test_the_forms_of_a_point(text):
    write("k=1.csv", "k,layers,fun\n0.5,2,8\n0.3,4,1\n")
    assert point(NAMED, text) == {"k": 0.3, "layers": 4, "fixed": 7}


def test_a_run_folder_gives_its_best_point():
    result = mpiga.minimize(sum, VECTOR, algorithm=mpiga.Generational(), stop=mpiga.Stop(2), seed=1, output="run")
    assert point(VECTOR, "run").tolist() == result.x.tolist()


@pytest.mark.parametrize(
    ("space", "text", "message"),
    [
        (NAMED, "k=0.3", "layers: a value is missing"),
        (NAMED, "k=0.35,layers=4", "k: 0.35 is not on the grid"),
        (NAMED, "k=0.3,layer=4", "unknown parameter 'layer'"),
        (NAMED, "k=0.3,k=0.4", "k is given twice"),
        (NAMED, "0.3,4", "NAME=VALUE"),
        (VECTOR, "", r"needs 2 numbers \(got 0\)"),
        (VECTOR, "1,two", "x1 should be a number"),
        (VECTOR, "1 9", "the point is outside the space"),
        (VECTOR, "absent.csv", "absent.csv"),
    ],
)
def test_bad_points_are_refused(space, text, message):
    with pytest.raises(InputError, match=message):
        point(space, text)
