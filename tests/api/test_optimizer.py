import pickle

import numpy as np
import pytest
from helpers import SPACES, assert_same, each_model, each_space, every_search, rugged, with_model

import mpiga


@each_model
@each_space
def test_ask_and_tell_in_any_order_equals_minimize(model, space):
    optimizer, rng = mpiga.Optimizer(space, **with_model(model), seed=3), np.random.default_rng(0)
    while optimizer.result.nit < 7:
        ids, points = optimizer.ask()
        some = rng.permutation(len(ids))[:6]
        optimizer.tell(ids[some], [rugged(x) for x in points[some]])
    expected = mpiga.minimize(rugged, space, **with_model(model), seed=3, stop=mpiga.Stop(generations=7))
    expected.message = ""
    assert_same(optimizer.result, expected)


def test_a_single_value_counts_at_once():
    optimizer = mpiga.Optimizer([(0, 1)], goal="maximize")
    ids, points = optimizer.ask()
    optimizer.tell(ids[4], 2.5)
    optimizer.tell(ids[5], None)
    result = optimizer.result
    assert (result.x, result.fun, result.nfev, result.failures) == (points[4], 2.5, 2, 1)
    assert list(optimizer.ask()[0]) == [*ids[:4], *ids[6:]]


@pytest.mark.parametrize(
    ("ids", "values", "message"),
    [
        ([0], [1], "id 0 is not waiting"),
        ([100], [1], "id 100 is not waiting"),
        ([-1], [1], "id -1 is not waiting"),
        ([1, 1], [1, 1], "twice"),
        ([1, 2], [1], "shape"),
        ([0.5], [1], "whole numbers"),
    ],
)
def test_a_bad_tell_changes_nothing(ids, values, message):
    optimizer = mpiga.Optimizer(SPACES["bits"])
    optimizer.tell(0, 1.0)
    with pytest.raises(mpiga.InputError, match=message):
        optimizer.tell(ids, values)
    assert (optimizer.result.nfev, len(optimizer.ask()[0])) == (1, 15)


@pytest.mark.parametrize(
    "keywords",
    [
        case
        for case in every_search()
        if not case.id.startswith(("eax", "spare-codes")) and case.id != "mixed" and "constraints" not in case.values[0]
    ],
)
def test_every_search_without_local_search_can_be_driven_from_outside(keywords):
    keywords = dict(keywords)
    objective = keywords.pop("objective", rugged)
    optimizer = mpiga.Optimizer(**keywords)
    while optimizer.result.nit < 11:
        ids, points = optimizer.ask()
        if isinstance(points, dict):
            points = [dict(zip(points, row, strict=True)) for row in zip(*points.values(), strict=True)]
        optimizer.tell(ids[::-2], [objective(x) for x in points[::-2]])
    expected = mpiga.minimize(objective, **keywords, stop=mpiga.Stop(optimizer.result.nit))
    expected.message = ""
    assert_same(optimizer.result, expected)


def test_spare_codes_are_never_asked():
    optimizer = mpiga.Optimizer(
        mpiga.BinaryCoded(values=range(5), size=9, spare="worst"), algorithm="generational", seed=1
    )
    ids, points = optimizer.ask()
    optimizer.tell(ids, points.sum(axis=1))
    assert 0 < optimizer.result.failures == 99 - len(optimizer.ask()[0])


def test_constraints_are_told_after_the_objective():
    optimizer = mpiga.Optimizer([(0, 1)], constraints=2)
    ids, points = optimizer.ask()
    optimizer.tell(ids[:3], [[1, 0.5, -1], [5, -1, 0], [0, 1, 1]])
    assert (optimizer.result.x, optimizer.result.fun) == (points[1], 5)
    with pytest.raises(mpiga.InputError, match="makes no evaluations itself"):
        mpiga.Optimizer([(0, 1)], constraints=sum)


@pytest.mark.parametrize("model", ["global", "islands", "cellular", mpiga.Global(asynchronous=True)], ids=str)
@pytest.mark.parametrize("rounds", [0, 3, 120])
def test_a_pickled_copy_goes_on_in_the_same_way(model, rounds):
    def go_on(optimizer, rounds):
        for _ in range(rounds):
            ids, points = optimizer.ask()
            optimizer.tell(ids[:70], points[:70].sum(axis=1))
        return optimizer.ask()

    optimizer = mpiga.Optimizer([(-5, 5)] * 3, model=model, seed=1)
    go_on(optimizer, rounds)
    copy = pickle.loads(pickle.dumps(optimizer))
    np.testing.assert_equal(go_on(copy, 120), go_on(optimizer, 120))
