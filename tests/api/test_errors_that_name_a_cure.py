"""What users of other libraries try first: it works, or the error names the way."""

import pkgutil

import numpy as np
import pytest
from scipy import optimize
from typer.main import get_command

import mpiga
from mpiga.cli import app
from mpiga.job.catalog import entries

BOX = [(-5, 5)] * 2


def test_scipys_bounds_are_a_space():
    assert mpiga.Reals(optimize.Bounds([0, 1], [2, 3])) == mpiga.Reals([(0, 2), (1, 3)])


@pytest.mark.parametrize(
    ("keywords", "cure"),
    [
        ({"maxiter": 10}, r"Stop\(generations"),
        ({"workers": 4}, "mpiexec"),
        ({"stop": 100}, r"Stop\(key=value\)"),
        ({"algorithm": {"crossover": 0.7}}, "one of these.*sbx"),
        ({"constraints": lambda x: x[0] <= 1}, "return a - b"),
        ({"constraints": lambda X: X[:, 0] <= 1, "batch": True, "objective": lambda X: X[:, 0]}, "return a - b"),
        ({"constraints": 1, "objective": lambda x: (x[0], x[1] <= 1)}, "return a - b"),
        ({"constraints": {"type": "ineq", "fun": sum}}, "write NonlinearConstraint"),
        ({"space": (np.zeros(2), np.array([3, 5]))}, r"zip\(lows, highs\)"),
        ({"space": [[0, 0], [5, 5]]}, r"zip\(lows, highs\)"),
        ({"space": {"a": (0, 1), "b": (0, 1)}, "x0": {"a": [0, 1], "b": [0]}}, "equally long"),
        ({"space": {"a": (0, 1), "b": (0, 1)}, "objective": mpiga.Command(["echo", "{{a}}"])}, "never gets b"),
    ],
)
def test_the_error_names_the_cure(keywords, cure):
    with pytest.raises(mpiga.InputError, match=cure):
        mpiga.minimize(**{"objective": sum, "space": BOX} | keywords)


def test_one_candidate_is_told_as_an_objective_would_return_it():
    optimizer = mpiga.Optimizer(BOX, objectives=["a", "b"])
    optimizer.tell(0, {"b": 2, "a": 1})
    optimizer.tell(1, None)
    assert (optimizer.result.fun.tolist(), optimizer.result.failures) == ([[1, 2]], 1)


def test_each_name_in_the_reference_exists():
    for entry in entries():
        module, _, name = entry.python.rpartition(".")
        assert getattr(pkgutil.resolve_name(module), name).kind == entry.kind


def test_a_kind_of_the_library_cannot_be_replaced_by_accident():
    with pytest.raises(mpiga.InputError, match="is that of Gaussian"):

        class Mine(mpiga.mutation.Reset):
            kind = "gaussian"


def test_every_command_and_option_has_help():
    commands = [get_command(app)]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        assert command.help
        assert [option.name for option in command.params if not option.help] == []
    assert "predict" in [command.name for command in commands]
