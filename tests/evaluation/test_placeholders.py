"""Formats in placeholders: what they erase, what they round, and how to keep one as text."""

from pathlib import Path

import numpy as np
import pytest
from helpers import command

import mpiga
from mpiga import BinaryCoded, Command, Generational, InputError, Integers, Reals, Stop

LOG = {"low": 1e-9, "high": 1e-5, "log": True}


def run(arguments, space, **keywords):
    """The value of a point is the first argument, as the program has read it."""
    options = {"algorithm": Generational(6), "stop": Stop(1), "seed": 1} | keywords
    return mpiga.minimize(Command(["sh", "-c", 'echo "$1"', "sh", *arguments]), space, **options)


@pytest.mark.parametrize(
    ("argument", "space", "message"),
    [
        ("{{k:10.4f}}", {"k": LOG}, "0.0000 for all values from 1e-09 to 1e-05, 100%"),
        ("{{k:f}}", {"k": LOG}, "0.000000 for all values from 1e-09"),
        ("{{k:.4f}}", {"k": {"low": 1e-5, "high": 1, "log": True}}, "0.0000 for 1e-05"),
        ("{{k:.3g}}", {"k": (1000, 1001)}, "1e.03 for all values"),
        ("{{k:.0%}}", {"k": (0, 0.01)}, "0% for all values"),
        ("{{k:.1e}}", {"k": {"low": 1000, "high": 1100, "integer": True}}, "1.0e.03 for all values"),
        ("{{k:.1f}}", {"k": [0.11, 0.12, 0.5]}, "0.1 for both 0.11 and 0.12"),
        ("{{k:.2f}}", {"k": [1e-6, 1, 2]}, "0.00 for 1e-06"),
        ("{{k:.2f}}", {"k": 1e-6}, "0.00 for 1e-06"),
        ("{{k:.3}}", {"k": ["implicit", "implied"]}, "imp for both"),
        ("{{k}} {{k:.4f}}", {"k": LOG}, "0.0000 for all values"),
        ("{{x0:.2f}}", [(-1e-3, 1e-3)], "-0.00 for all values"),
        ("{{x0:.2f}}", BinaryCoded([(0, 1e-3)]), "0.00 for all values"),
        ("{{x0:.0e}}", mpiga.Permutation(20), "1e.01 for both 10 and 11"),
    ],
)
def test_a_format_that_erases_values_is_refused(argument, space, message):
    with pytest.raises(InputError, match=f"writes {message}"):
        run([argument], space, output="run")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("argument", "space"),
    [
        ("{{k:12.3e}}", {"k": LOG}),
        ("{{k:.1f}}", {"k": (-1, 1)}),
        ("{{k:+08.3}}", {"k": (0, 1)}),
        ("{{k:10}}", {"k": [1, 2, 3]}),
        ("{{k:.0f}}", {"k": {"low": 1, "high": 2, "integer": True}}),
        ("{{k:.2g}}", {"k": {"low": 1, "high": 9999, "integer": True}}),
        ("{{k:.2f}}", {"k": [1 / 3, 2 / 3, 1]}),
        ("{{x0:.3f}}", Reals([(0, 1)] * 2)),
        ("{{x0:.1E}}", Integers([(0, 9999)])),
        ("{{x0:.2f}}", BinaryCoded([(0, 1)])),
        ("{{x0:.0f}}", BinaryCoded([(0, 1)], bits=1)),
        ("{{x0:.2f}}", BinaryCoded(values=[1 / 3, 2 / 3])),
    ],
)
def test_the_recorded_point_is_the_one_that_the_program_got(argument, space):
    name = "k" if isinstance(space, dict) else 0
    result = run([argument], space, output="run")
    for found in (result, mpiga.load("run")):
        assert found.x[name] == found.fun
        for title in ("population", "evaluations"):
            table = found.table(title)
            np.testing.assert_array_equal(table[name or "x0"], table["fun"])
    for x0 in (result, "run", result.population):
        again = run([argument], space, x0=x0, stop=Stop(0))
        assert again.fun == result.fun


def test_rounded_choices_can_be_reported_and_read_back():
    space = {"k": [1 / 3, 2 / 3, 1], "other": (0, 1)}
    run(["{{k:.2f}}", "{{other}}"], space, output="run")
    assert command("report", "run").returncode == 0
    Path("points.csv").write_text("k,other\n0.67,0.5\n")
    for x0 in ("points.csv", {"k": 2 / 3, "other": 0.5}):
        result = run(["{{k:.2f}}", "{{other}}"], space, x0=x0, stop=Stop(evaluations=1))
        assert result.x == {"k": 0.67, "other": 0.5}


def test_a_constraint_sees_the_rounded_point():
    seen = []
    result = run(["{{k:.2f}}"], {"k": (0, 1)}, constraints=lambda p: seen.append(p["k"]) or 0, stop=Stop(0))
    assert set(seen[1:]) == set(result.population_fun)  # The first call counts its values.


@pytest.mark.parametrize("mutation", ["gaussian", lambda x, rng: x + rng.normal(0, 0.001)])
def test_rounding_leaves_the_search_as_it_is(mutation):
    options = {"algorithm": Generational(6, mutation=mutation), "stop": Stop(8), "seed": 1}
    result = run(["{{x0:.2f}}", "{{x1}}"], [(0, 1)] * 2, **options)
    peer = mpiga.minimize(lambda x: round(float(x[0]), 2), [(0, 1)] * 2, **options)
    assert result.population.tolist() == [[round(a, 2), b] for a, b in peer.population.tolist()]


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        (["{{k:.4f}}", "{{k:.2f}}"], 0.0123),
        (["{{k:.3e}}", "{{k:.4f}}"], 0.01235),
        (["{{k}}", "{{k:.2f}}"], 0.0123456),
        (["0", "{{k:*>9.1%}}"], 0.012),
        (["0", "{{k:,.3f}}"], 0.012),
    ],
)
def test_the_most_precise_format_counts(arguments, value):
    assert run(arguments, {"k": (0, 1)}, x0={"k": 0.0123456}, stop=Stop(evaluations=1)).x == {"k": value}


@pytest.mark.parametrize(
    ("argument", "space"), [("{{k:.2f}}", {"k": (0.124, 0.876)}), ("{{x0:.2f}}", [(0.124, 0.876)])]
)
def test_a_rounded_bound_is_a_start_point(argument, space):
    def start_at(value):
        x0 = {"k": value} if isinstance(space, dict) else [value]
        return run([argument], space, x0=x0, stop=Stop(evaluations=1)).fun

    assert (start_at(0.12), start_at(0.88)) == (0.12, 0.88)
    with pytest.raises(InputError, match="within"):
        start_at(0.11)


def test_only_a_space_with_formats_describes_them():
    assert "formats" not in run(["{{x0}}"], [(0, 1)]).settings["space"]
    assert run(["{{x0:8.3F}}"], [(0, 1)]).settings["space"]["formats"] == {"x0": [".3f"]}


def test_a_run_with_formats_resumes():
    run(["{{x0:.3f}}"], [(0, 1)], output="run")
    resumed = run(["{{x0:.3f}}"], [(0, 1)], output="run", resume=True, stop=Stop(3))
    np.testing.assert_array_equal(resumed.population, run(["{{x0:.3f}}"], [(0, 1)], stop=Stop(3)).population)


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("{{a:literal}}", "{{a}}"),
        ("{{k:literal}}={{k}}", "{{k}}=0.5"),
        ("{{ a.b | c:literal }}", "{{ a.b | c }}"),
        ("{{k:.0f:literal}}", "{{k:.0f}}"),
        ("{{a:literal:literal}}", "{{a:literal}}"),
        ("{{{{k}}}} \\{{k}} {{1}} {{'a'}}", "{{0.5}} \\0.5 {{1}} {{'a'}}"),
    ],
)
def test_an_escaped_placeholder_is_text(text, filled):
    Path("deck.in").write_text(text)
    program = Command(["sh", "-c", 'printf %s "$1" > seen; echo {{k}}', "sh", text], templates={"deck": "deck.in"})
    mpiga.minimize(program, {"k": (0, 1)}, x0={"k": 0.5}, stop=Stop(evaluations=1), output="run")
    assert (Path("run/best/deck").read_text(), Path("run/best/seen").read_text()) == (filled, filled)


def test_an_unknown_placeholder_names_the_escape():
    with pytest.raises(InputError, match=r"write \{\{title:literal\}\}"):
        run(["{{x0}}", "{{title}}"], [(0, 1)])
