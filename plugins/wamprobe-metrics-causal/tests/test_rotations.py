import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from wamprobe import StateGroup
from wamprobe.testing import evaluate_arrays

NOTATIONS = [
    ({"kind": "quaternion", "axes": "xyzw"}, lambda turns: turns.as_quat()),
    ({"kind": "quaternion", "axes": "wxyz"}, lambda turns: -3 * np.roll(turns.as_quat(), 1, -1)),
    ({"kind": "axis-angle"}, lambda turns: turns.as_rotvec()),
    ({"kind": "axis-angle", "unit": "deg"}, lambda turns: turns.as_rotvec(degrees=True)),
    ({"kind": "euler"}, lambda turns: turns.as_euler("xyz")),
    ({"kind": "euler", "axes": "XYZ"}, lambda turns: turns.as_euler("XYZ")),
    ({"kind": "euler", "axes": "zyx"}, lambda turns: turns.as_euler("zyx")),
    ({"kind": "euler", "axes": "ZYZ", "unit": "deg"}, lambda turns: turns.as_euler("ZYZ", True)),
]


def errors(true, predicted, *groups):
    """Each context's values, from rows of one step and one branch."""
    sides = ({"states": np.array(rows, float)[:, None, None]} for rows in (true, predicted))
    record = evaluate_arrays(*sides, groups, metrics=["rotation_error"])
    return [row["metrics"] for row in record.results]


@pytest.mark.parametrize(("fields", "write"), NOTATIONS)
def test_every_notation_gives_scipys_angle(fields, write):
    true, predicted = (Rotation.random(40, seed) for seed in (0, 1))
    group = StateGroup("hand", range(write(true).shape[1]), **fields)
    found = [row["rotation_error"] for row in errors(write(true), write(predicted), group)]
    assert found == pytest.approx(np.degrees((true.inv() * predicted).magnitude()), abs=1e-6)


@pytest.mark.parametrize(
    ("fields", "true", "predicted", "degrees"),
    [
        ({"kind": "quaternion"}, [0.6, 0, 0, 0.8], [-0.6, 0, 0, -0.8], 0),
        ({"kind": "quaternion"}, [0, 0, 0, 1], [0, 0, 0, 0], 180),
        ({"kind": "angle"}, [np.pi], [-np.pi], 0),
        ({"kind": "angle", "unit": "deg"}, [359, 10], [0, 17], 5),
        ({"kind": "angle", "axes": ("cos", "sin")}, [1, 0, 0, 1], [0, 2, -1, 0], 90),
        ({"kind": "angle", "axes": ("cos", "cos", "sin", "sin")}, [1, 0, 0, 1], [1, -1, 1, 1], 45),
        ({"kind": "axis-angle"}, [0, 0, 1.5 * np.pi], [0, 0, -0.5 * np.pi], 0),
    ],
)
def test_values_worked_out_on_paper(fields, true, predicted, degrees):
    (row,) = errors([true], [predicted], StateGroup("hand", range(len(true)), **fields))
    assert row == pytest.approx({"rotation_error": degrees}, abs=1e-9)


def test_several_groups_are_given_singly_too():
    groups = [StateGroup(name, [at], "deg", kind="angle") for at, name in enumerate("ab")]
    (row,) = errors([[0, 0]], [[1, 7]], *groups)
    assert row == pytest.approx({"rotation_error": 5, "rotation_error/a": 1, "rotation_error/b": 7})
