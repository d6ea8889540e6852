import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from wamprobe_core import StateGroup, UsageError
from wamprobe_core.plugin import find_rotations

rng = np.random.default_rng(0)
WALK = rng.normal(0, 0.05, (20, 9, 3)).cumsum(axis=1)
# A gripper that points down is half a turn from rest, where every notation wraps.
DOWN = Rotation.from_rotvec(WALK.reshape(-1, 3)) * Rotation.from_euler("xz", [np.pi, 0.7])


@pytest.mark.parametrize(
    ("width", "fields", "message"),
    [
        (3, {"kind": "quaternion"}, "4 columns"),
        (4, {"kind": "quaternion", "axes": "xyzz"}, "xyzw or wxyz"),
        (3, {"kind": "euler", "axes": "xYz"}, "upper case"),
        (3, {"kind": "euler", "axes": "xxz"}, "upper case"),
        (3, {"kind": "axis-angle", "axes": "rpy"}, "x, y and z"),
        (2, {"kind": "angle", "axes": ["cos", "cos"]}, "cos and sin"),
        (1, {"kind": "angle", "unit": "m"}, "rad or deg"),
        (1, {"kind": "rotation"}, "axis-angle"),
    ],
)
def test_a_rotation_that_cannot_be_read_is_refused(width, fields, message):
    with pytest.raises(UsageError, match=message):
        StateGroup("hand", range(width), **fields)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (DOWN.as_quat().astype(np.float16), [("quaternion", (3, 4, 5, 6), "")]),
        (DOWN.as_rotvec(), [("axis-angle", (3, 4, 5), "rad")]),
        (DOWN.as_euler("xyz"), [("angle", (3,), "rad")]),
        (DOWN.as_euler("xyz", degrees=True), [("angle", (3,), "deg")]),
        (WALK[..., 0] % (2 * np.pi), [("angle", (3,), "rad")]),
        (np.eye(4)[rng.integers(4, size=180)], []),
        (np.full((180, 4), 0.5), []),
        (rng.uniform(-np.pi, np.pi, 180), []),
        (np.c_[np.cos(WALK[..., 0].ravel()), np.sin(WALK[..., 0].ravel())], []),
    ],
)
def test_only_plain_rotations_are_found_among_positions(columns, expected):
    paths = np.concatenate([WALK, columns.reshape(20, 9, -1), 1 + WALK], axis=-1)
    found = find_rotations(paths, range(paths.shape[-1]))
    assert [(group.kind, group.indices, group.unit) for group in found] == expected
    assert find_rotations(paths, range(3)) == ()
