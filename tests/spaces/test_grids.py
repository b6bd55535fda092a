"""Parameters with a `step`."""

from decimal import Decimal

import numpy as np
import pytest
from helpers import fits, keys, write
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint

import mpiga
from mpiga import Parameters, Stop
from mpiga.core.errors import InputError
from mpiga.core.spreadsheets import write_csv

TWENTIETHS = {"low": 0, "high": 1, "step": 0.05}


def grid(**table):
    return Parameters({"k": table})


def values(space, genes):
    return space.decode(genes, batch=True)["k"].tolist()


@given(
    first=st.integers(-(10**6), 10**6),
    stride=st.integers(1, 1000),
    steps=st.integers(1, 40),
    exponent=st.integers(-30, 30),
    beyond=st.sampled_from(["0", "0.25", "0.75"]),
)
def test_a_grid_has_exactly_the_decimal_values(first, stride, steps, exponent, beyond):
    def at(place):
        return float((first + stride * Decimal(place)).scaleb(exponent))

    space = grid(low=at(0), high=at(steps + Decimal(beyond)), step=float(f"{stride}e{exponent}"))
    expected = [at(place) for place in range(steps + 1)]
    genes = np.linspace(space.low, space.high, 5 * steps)
    assert sorted(set(values(space, genes))) == expected
    assert space.snapped(genes)[:, 0].tolist() == values(space, genes)
    for toward in (-np.inf, np.inf):
        assert values(space, space.encode({"k": np.nextafter(expected, toward)})) == expected
    for place in (-1, "0.01", "0.5", steps + 1):
        with pytest.raises(InputError, match="is not on the grid"):
            space.encode({"k": at(place)})


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"low": 0, "high": 0.2, "step": 0.05}, [0.0, 0.05, 0.1, 0.15, 0.2]),
        ({"low": 0, "high": 1, "step": 0.3}, [0.0, 0.3, 0.6, 0.9]),
        ({"low": 0, "high": 5, "step": 5 / 3}, [0.0, 5 / 3, 10 / 3, 5.0]),
        ({"low": -3, "high": 11, "step": 4, "integer": True}, [-3, 1, 5, 9]),
    ],
)
def test_each_value_is_equally_likely(table, expected):
    space = grid(**table)
    drawn = values(space, space.sample(keys(4000)))
    assert fits([expected.index(value) for value in drawn], [1 / len(expected)] * len(expected))
    assert type(drawn[0]) is type(expected[0])


def test_each_parameter_keeps_its_own_grid():
    space = Parameters({"a": TWENTIETHS, "b": TWENTIETHS | {"low": 0.01}, "c": (0, 1), "d": TWENTIETHS | {"low": 1}})
    assert space.decode(np.full((1, 4), 0.17), batch=False) == [{"a": 0.15, "b": 0.16, "c": 0.17, "d": 1}]


def test_a_value_that_a_format_has_rounded_is_taken_back():
    space = grid(low=0.125, high=0.378, step=0.125).with_formats({"k": (".2f",)})
    genes = np.array([[0.125], [0.25], [0.375]])
    assert values(space, genes) == [0.12, 0.25, 0.38]
    assert space.encode({"k": [0.12, 0.25, 0.38]}).tolist() == genes.tolist()


@pytest.mark.parametrize("value", ["0.1", None, np.nan, np.inf, 10**400])
def test_what_is_no_finite_number_is_refused(value):
    with pytest.raises(InputError, match=r"not on the grid from 0 to 1 in steps of 0\.05"):
        grid(**TWENTIETHS).encode({"k": value})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TWENTIETHS | {"step": 0}, "step: should be greater than 0"),
        (TWENTIETHS | {"step": True}, "step: should be the distance"),
        (TWENTIETHS | {"step": np.inf}, "step: should be a finite number"),
        (TWENTIETHS | {"step": 2}, "larger than the range"),
        (TWENTIETHS | {"step": 1e-17}, "too fine"),
        (TWENTIETHS | {"integer": True}, "should be a whole number"),
        (TWENTIETHS | {"low": 0.1, "log": True}, "a log scale takes no step"),
        ({"choices": [1, 2], "step": 1}, "a step needs low and high"),
    ],
)
def test_bad_steps_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        grid(**table)


def test_only_a_step_that_is_given_is_described():
    assert "step" not in grid(low=0, high=1).describe()["parameters"]["k"]
    assert Parameters.described(grid(**TWENTIETHS).describe()).parameters["k"].step == 0.05


def test_a_linear_constraint_cannot_use_a_grid():
    with pytest.raises(InputError, match="k, which has a step"):
        mpiga.minimize(pytest.fail, {"k": TWENTIETHS}, constraints=LinearConstraint([1], ub=0.5))


@pytest.mark.parametrize("algorithm", [None, mpiga.Generational(population=20)], ids=["default", "generational"])
def test_a_search_stays_on_the_grid_and_its_table_starts_another(algorithm):
    seen = []

    def loss(point):
        seen.append(point["k"])
        return (point["k"] - 0.16) ** 2 + (point["r"] - 0.5) ** 2

    space = {"k": TWENTIETHS, "r": (0, 1)}
    result = mpiga.minimize(loss, space, algorithm=algorithm, stop=Stop(evaluations=400), seed=1)
    assert result.x["k"] == 0.15
    assert set(seen) <= {n / 20 for n in range(21)}
    with write("points.csv", "").open("w") as file:
        write_csv(result.table("population"), file)
    again = mpiga.minimize(loss, space, algorithm=algorithm, x0="points.csv", stop=Stop(generations=0), seed=2)
    assert sorted(again.population["k"]) == sorted(result.population["k"])
