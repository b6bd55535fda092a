"""What every registered operator must do."""

import numpy as np
import pytest
from helpers import keys, suited
from hypothesis import given
from hypothesis import strategies as st

import mpiga
from mpiga.crossover import Crossover
from mpiga.mutation import Mutation
from mpiga.population import Pools
from mpiga.selection import Selection

each_crossover = pytest.mark.parametrize(("operator", "space"), suited(Crossover))
each_mutation = pytest.mark.parametrize(("operator", "space"), suited(Mutation))
sizes, counts, seeds = st.integers(1, 200), st.integers(0, 40), st.integers(0, 2**32)


def resized(space, size):
    if hasattr(space, "bounds"):
        return type(space)(np.resize(space.bounds, (size, 2)))
    return type(space)(size)


def assert_in_space(space, genes):
    space.repair(genes)
    np.testing.assert_array_equal(space.encode(space.decode(genes, batch=False)), genes)


@each_crossover
@given(size=sizes, count=counts, seed=seeds)
def test_crossover(operator, space, size, count, seed):
    space = resized(space, size)
    genes = space.sample(keys(9, seed))
    parents = np.random.default_rng(seed).integers(9, size=(count, operator.arity))
    genes_before, parents_before, streams = genes.copy(), parents.copy(), keys(count, seed + 1)

    children = operator.cross(space, genes, parents, streams)

    assert (children.shape, children.dtype) == ((count, space.width), space.dtype)
    np.testing.assert_array_equal(genes, genes_before)
    np.testing.assert_array_equal(parents, parents_before)
    # A child does not depend on what else is in its batch, and so not on the rank count.
    np.testing.assert_array_equal(operator.cross(space, genes, parents[3:], streams[3:]), children[3:])
    assert_in_space(space, children)


@each_crossover
def test_equal_parents_give_copies(operator, space):
    genes = space.sample(keys(1)).repeat(operator.arity, axis=0)
    children = operator.cross(space, genes, np.tile(np.arange(operator.arity), (200, 1)), keys(200))
    assert (children == genes[0]).all()


@each_mutation
@given(size=sizes, count=counts, seed=seeds)
def test_mutation(operator, space, size, count, seed):
    space = resized(space, size)
    children, streams = space.sample(keys(count, seed)), keys(count, seed + 1)
    some = children[3:].copy()
    operator.mutate(space, children, streams)
    operator.mutate(space, some, streams[3:])
    np.testing.assert_array_equal(some, children[3:])
    assert_in_space(space, children)


@pytest.mark.parametrize("operator", Selection.kinds.values())
@given(cost=st.lists(st.sampled_from([-1e308, -1.0, 0.0, 2.5, np.inf]), min_size=12, max_size=12), count=counts)
def test_selection_stays_within_each_pool(operator, cost, count):
    pools = Pools(np.array([1, 5, 9]), np.array([-1, 0, 2]))
    chosen = operator().select(np.array(cost), pools, keys(3), count)
    assert chosen.shape == (3, count)
    assert np.isin(chosen - pools.anchors[:, None], pools.offsets).all()
    alone = operator().select(np.array(cost), Pools(pools.anchors[2:], pools.offsets), keys(3)[2:], count)
    np.testing.assert_array_equal(alone, chosen[2:])


@pytest.mark.parametrize("limit", [1.0, 1e300])
def test_parents_on_the_bounds_have_finite_children_in_range(limit):
    seen = []
    mpiga.minimize(
        lambda x: seen.append(x) or 0.0,
        [(-limit, limit)] * 4,
        algorithm=mpiga.Generational(
            20, crossover=mpiga.crossover.SBX(eta=0, rate=1), mutation=mpiga.mutation.Polynomial(eta=0, rate=0.5)
        ),
        x0=[[-limit] * 4, [limit] * 4] * 10,
        stop=mpiga.Stop(generations=50),
        seed=1,
    )
    assert (np.abs(seen) <= limit).all()
