import pytest
from mpi4py import MPI

from mpiga.parallel.waiting import wait_for

WORLD = MPI.COMM_WORLD


def pytest_collection_modifyitems(items):
    assert WORLD.size == 7, "these tests need 7 ranks"
    for item in items:
        item.add_marker(pytest.mark.mpi)


@pytest.fixture(scope="session")
def communicators():
    return {size: WORLD.Split(0 if WORLD.rank < size else MPI.UNDEFINED) for size in range(1, 8)}


@pytest.fixture
def on(communicators):
    """Yields the communicator of the first ranks, on those ranks, for each count. The others wait idly."""

    def each(*counts):
        for count in counts:
            if communicators[count]:
                yield communicators[count]
            wait_for(WORLD.Ibarrier().Test)

    return each
