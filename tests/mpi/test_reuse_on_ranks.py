"""Reuse, outputs and scenarios give the same bits, and make the same calls, on any number of ranks."""

import numpy as np
import pytest
from helpers import assert_same, rugged
from mpi4py import MPI

import mpiga
from mpiga import Cellular, Generational, Global, Islands, Stop

BOX = mpiga.Reals((-3, 3), 2)
calls = []


def objective(x, shift):
    calls.append(shift)
    return rugged(x + shift), x[0] + shift, x[1] if x[0] > 0 else None


@pytest.mark.parametrize("scenarios", [[0.0, 0.5], [1.0, 0.5, 0.0]], ids=["same", "one more"])
@pytest.mark.parametrize("model", [Global(), Islands(3, interval=2), Cellular()], ids=lambda model: model.kind)
def test_reuse_with_scenarios_and_outputs_and_across_a_resume(on, mpi_tmp_path, model, scenarios):
    def run(evaluations, comm, **keywords):
        aim = {"objectives": ["f"], "constraints": {"g": "<= 2"}, "outputs": ["o"], "algorithm": Generational(9)}
        return mpiga.minimize(objective, BOX, stop=Stop(evaluations=evaluations), comm=comm, **aim, **keywords)

    for comm in on(3):
        run(40, comm, scenarios=[0.0, 0.5], seed=1, output=mpi_tmp_path / "first")
        options = {"scenarios": scenarios, "model": model, "seed": 2, "reuse": mpi_tmp_path / "first"}
        calls.clear()
        expected = run(70, MPI.COMM_SELF, output=False, **options)
        count = len(calls)
        calls.clear()
        assert_same(run(70, comm, output=False, **options), expected)
        assert comm.allreduce(len(calls)) == count
        run(4, comm, output=mpi_tmp_path / "second", **options)
        resumed = run(70, comm, output=mpi_tmp_path / "second", resume=True, **options)
        assert_same(resumed, expected)
        np.testing.assert_equal(resumed.outputs, expected.outputs)
