import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Kernels index without checks. The tests turn them on, except where they measure.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
# Or OpenBLAS's threads spin for a while in each of the hundreds of processes that the tests start.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
# A shell's background job ignores Ctrl-C, and would pass that on to the runs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest.register_assert_rewrite("helpers")


def pytest_ignore_collect(collection_path, config):
    is_wanted = {"mpi": config.getoption("--with-mpi"), "cluster": "MPIGA_OPENMPI_BIN" in os.environ}
    return None if is_wanted.get(collection_path.name, True) else True


def pytest_collection_modifyitems(items):
    """The longest tests start first, so that they do not run on alone at the end."""
    items.sort(key=lambda item: (item.name != "test_on_seven_ranks", item.originalname != "test_examples_run"))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    """The public instance files, which are not part of the project."""
    folder = Path(os.environ.get("MPIGA_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no instance files at {folder}; set MPIGA_DATA")
    return folder
