"""Runs the pytest-mpi tests in tests/mpi."""

import re

import pytest
from helpers import ROOT, python


@pytest.mark.timeout(1260)
def test_on_seven_ranks():
    options = ["-x", "-q", "--with-mpi", "-p", "no:cacheprovider", "--color=no"]
    options += ["-o", "tmp_path_retention_count=10000"]  # The ranks would race each other to remove old folders.
    done = python("-m", "mpi4py", "-m", "pytest", *options, ROOT / "tests/mpi", ranks=7, timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(re.findall(r"\d+ passed(?:, \d+ warnings?)? in", done.stdout)) == 7, done.stdout
