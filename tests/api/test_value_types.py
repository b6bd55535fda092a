"""Booleans, NumPy's scalars and other libraries' spellings are taken as they are meant, or refused."""

import re
from fractions import Fraction

import numpy as np
import pytest

import mpiga
from mpiga import InputError, Parameters, Stop

BOX = [(-2, 2)] * 2


def parameter(given):
    return Parameters({"k": given}).parameters["k"]


@pytest.mark.parametrize("pair", [[False, True], (True, False), np.array([False, True]), [np.False_, np.True_]])
def test_false_and_true_are_two_choices(pair):
    result = mpiga.minimize(lambda p: p["on"], {"on": pair}, seed=1, stop=Stop(evaluations=50))
    assert result.x["on"] is False


@pytest.mark.parametrize(
    ("given", "options"),
    [
        ([0, True], (0, True)),
        ([2, 4, "auto"], (2, 4, "auto")),
        ([0.3, 0.5, "log2"], (0.3, 0.5, "log2")),
        (["linear", "log"], ("linear", "log")),
        ({"choices": [1, 100, "log"]}, (1, 100, "log")),
        (range(2), (0, 1)),
        (np.arange(3), (0, 1, 2)),
        (np.array(["a", "b"]), ("a", "b")),
        ({"choices": np.arange(2)}, (0, 1)),
        ({"choices": [np.int8(1), np.float32(0.5), np.True_, np.longdouble(2)]}, (1, 0.5, True, 2.0)),
        (np.int64(7), (7,)),
        (np.array(7), (7,)),
        ({"value": np.False_}, (False,)),
    ],
)
def test_choices_and_values_are_pythons(given, options):
    assert repr(parameter(given).options) == repr(options)


@pytest.mark.parametrize("pair", [(np.int8(1), np.float32(2)), np.array([1, 2]), (Fraction(1), 2)])
def test_two_numbers_of_any_type_are_a_range(pair):
    assert (parameter(pair).low, parameter(pair).high) == (1, 2)


def test_numpy_choices_are_searched_and_stored():
    space = {"width": {"choices": list(np.arange(0, 101, 10))}}
    mpiga.minimize(lambda p: abs(p["width"] - 30), space, seed=np.int64(1), stop=Stop(np.int32(10)), output="run")
    assert repr(mpiga.load("run").x) == "{'width': 30}"


@pytest.mark.parametrize("value", [0, False, 1, True, 1.0])
def test_equal_choices_of_different_types_are_told_apart(value):
    space = Parameters({"k": [0, False, 1, True, 1.0]})
    assert repr(space.decode(space.encode({"k": value}), batch=False)[0]["k"]) == repr(value)


@pytest.mark.parametrize(
    ("given", "table"),
    [
        ((1, 100, "log-uniform"), "{'low': 1, 'high': 100, 'log': True}"),
        ((1, 100, "log-uniform", 2), "{'low': 1, 'high': 100, 'log': True}"),
        (["LogUniform", 0.1, np.float64(1)], "{'low': 0.1, 'high': 1.0, 'log': True}"),
        ((1, 100, "log"), "{'low': 1, 'high': 100, 'log': True}"),
        ((0, 1, "uniform"), "{'low': 0, 'high': 1}"),
        ((0, 1, "uniform", "normalize"), "{'low': 0, 'high': 1}"),
        ((1, 9, "int"), "{'low': 1, 'high': 9, 'integer': True}"),
    ],
)
def test_a_range_with_a_word_is_refused_with_its_table(given, table):
    with pytest.raises(InputError, match=rf"parameters\.k: .* write {re.escape(table)}"):
        parameter(given)


@pytest.mark.parametrize(
    ("space", "cure"),
    [
        ([(1, 100, "log-uniform")], "named parameters"),
        ([(0, 5), (False, True)], "use Bits"),
        ({"k": {"low": False, "high": True}}, r"choices \[False, True\]"),
        ({"k": range(10**30)}, "low, high and integer"),
    ],
)
def test_other_misspelled_spaces_are_refused(space, cure):
    with pytest.raises(InputError, match=cure):
        mpiga.minimize(sum, space)


@pytest.mark.parametrize("huge", [10**400, -(10**400), 10**5000], ids=["1e400", "-1e400", "1e5000"])
@pytest.mark.parametrize(
    "make",
    [
        lambda huge: mpiga.Reals([(0, huge)]),
        lambda huge: mpiga.Reals((0, 1), 2, start=(0, huge)),
        lambda huge: mpiga.Integers((0, huge), 2),
        lambda huge: mpiga.BinaryCoded([(0, huge)]),
        lambda huge: mpiga.BinaryCoded(values=[0, huge]),
        lambda huge: parameter((0, huge)),
        lambda huge: parameter({"low": huge, "high": 1, "log": True}),
        lambda huge: parameter({"low": 1, "high": huge, "integer": True}),
    ],
)
def test_a_bound_beyond_the_floats_is_refused(make, huge):
    with pytest.raises(InputError, match=r"^.{,100}finite.{,50}$"):
        make(huge)


def test_a_start_beyond_the_floats_is_refused():
    with pytest.raises(InputError, match=r"k: 1000.{,50} is not a number within"):
        mpiga.minimize(len, {"k": (0, 1)}, x0={"k": 10**400})


def test_numpy_settings_mean_what_pythons_do():
    def settings(**keywords):
        return mpiga.minimize(lambda x: [x[0], x[1], -1], BOX, stop=Stop(0), **keywords).settings

    given = settings(
        seed=np.uint64(2**62 + 1), cache=np.int64(1), objectives=np.array(["a", "b"]), constraints=np.int8(1)
    )
    assert repr(given) == repr(settings(seed=2**62 + 1, cache=1, objectives=["a", "b"], constraints=1))
    assert mpiga.BinaryCoded(BOX, bits=np.array([3, 4])).genes == 7


@pytest.mark.parametrize(
    "constraint",
    [
        lambda x: [1 - x[0], x[1] >= 1],
        lambda x: (bool(x[1] >= 1), 0.5),
        lambda x: [[0.5, 1], [x[1] >= 1, 2]],
        lambda x: [x, x > 0],
        lambda x: [None, True],
        lambda x: [0.5, np.array(True)],
        lambda x: np.array([0.5, True], object),
        lambda x: np.ma.masked_array(x > 0, [True, False]),
    ],
)
def test_a_boolean_among_a_functions_constraints_is_refused(constraint):
    with pytest.raises(InputError, match="return a - b"):
        mpiga.minimize(sum, BOX, constraints=constraint)


def test_a_boolean_in_a_batch_functions_constraints_is_refused():
    with pytest.raises(InputError, match="return a - b"):
        mpiga.minimize(lambda X: X[:, 0], BOX, batch=True, constraints=lambda X: [(a, b > 0) for a, b in X])


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize(
    ("batch", "objective"),
    [
        (False, lambda x: (x[0], x[1] >= 1)),
        (False, lambda x: {"size": x[0], "tall": x[1] >= 1}),
        (False, lambda x: np.array([x[0], x[1] >= 1], object)),
        (False, lambda x: x > 0),
        (True, lambda X: {"size": X[:, 0], "tall": X[:, 1] >= 1}),
        (True, lambda X: {"size": X[:, 0], "tall": [b >= 1 for b in X[:, 1]]}),
        (True, lambda X: [(a, b >= 1) for a, b in X]),
        (True, lambda X: X > 0),
    ],
)
def test_a_boolean_constraint_from_the_objective_is_refused(batch, objective, isolate):
    with pytest.raises(InputError, match="return a - b"):
        mpiga.minimize(objective, BOX, batch=batch, objectives=["size"], constraints=["tall"], isolate=isolate)


@pytest.mark.parametrize(
    ("batch", "objective"),
    [
        (False, lambda x: (x[0] > 5, -1.0)),
        (True, lambda X: {"hit": X[:, 0] > 5, "room": X[:, 1] - 9}),
    ],
)
def test_an_objectives_value_may_be_boolean(batch, objective):
    result = mpiga.minimize(objective, BOX, batch=batch, objectives=["hit"], constraints=["room"], stop=Stop(1))
    assert (result.fun, result.feasible) == (0, True)


def test_a_second_objective_may_be_boolean_but_not_a_constraint():
    optimizer = mpiga.Optimizer(BOX, objectives=2, constraints=1)
    optimizer.tell(0, (0.5, True, -1))
    optimizer.tell([1], [(0.25, np.True_, -1)])
    assert optimizer.result.fun.tolist() == [[0.25, 1]]
    with pytest.raises(InputError, match="return a - b"):
        optimizer.tell(2, (0.5, 1, True))
