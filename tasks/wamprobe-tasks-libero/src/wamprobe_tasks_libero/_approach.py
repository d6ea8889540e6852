"""A scripted policy that takes the gripper from an initial state to an object."""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from wamprobe_core import Array

from ._parts import Part, Parts
from ._simulator import Simulator

OPEN, CLOSE = -1.0, 1.0
STAGES = {"near": 0.15, "around": 0.2, "closing": 0.25, "holding": 0.4}
"""Where the script stops, with each stage's share of the contexts."""

_METRES_PER_ACTION, _RADIANS_PER_ACTION = 0.05, 0.5
_WIDEST_PINCH = 0.07
_STANDOFF = 0.07
_UP = np.array([0.0, 0.0, 1.0])
_POINTING_DOWN = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
"""The gripper as it starts, with its fingers apart along y."""
_HAND = np.array(
    [
        *itertools.product((-0.03, 0, 0.03), np.linspace(-0.1, 0.1, 11), (0.04, 0.07, 0.1)),
        *itertools.product((0,), (-0.05, 0.05), (0, 0.01, 0.02)),
    ]
)
"""Points on that gripper's palm and open fingers, relative to the point between its tips."""


def still(gripper: float) -> Array:
    """The action [7] that holds the arm where it is."""
    return np.array([0, 0, 0, 0, 0, 0, gripper], dtype=float)


def approach(simulator: Simulator, parts: Parts, rng: np.random.Generator) -> Iterator[Array]:
    """Actions [7], each chosen after the one before it was stepped."""
    # A drawer or door that must be closed is skipped, as something must first be put in it.
    waiting = [part for part in parts.all if not parts.done(part) and part.verb != "close"]
    point, rotation, move = _plan(simulator, waiting[rng.integers(len(waiting))], rng)
    stage = rng.choice(list(STAGES), p=list(STAGES.values()))
    backwards = -rotation.apply(_UP)
    yield from _go(simulator, point + _STANDOFF * backwards, rotation, 0.015, 45)
    if stage == "near":
        offset = rng.uniform(0.03, 0.06) * backwards + rng.normal(0, 0.008, 3)
        yield from _go(simulator, point + offset, rotation, 0.005, 8)
    else:
        yield from _go(simulator, point, rotation, 0.005, 16)
    gripper = CLOSE if stage in ("closing", "holding") else OPEN
    if gripper == CLOSE:
        yield from [still(gripper)] * (7 if stage == "holding" else int(rng.integers(1, 4)))
    if stage == "holding":
        yield from [np.append(move, gripper)] * int(rng.integers(2, 7))
    yield from [still(gripper)] * 3


def _go(
    simulator: Simulator, point: Array, rotation: Rotation, within: float, steps: int
) -> Iterator[Array]:
    """Steer to a pose with the gripper open, and give up after `steps`."""
    for _ in range(steps):
        position, matrix = simulator.gripper_pose()
        shift, turn = point - position, (rotation * Rotation.from_matrix(matrix).inv()).as_rotvec()
        if np.linalg.norm(shift) < within and np.linalg.norm(turn) < 0.1:
            return
        # Twice the error, as the controller covers only a quarter of a command in one step.
        push = 2 * shift / _METRES_PER_ACTION
        descent = max(0.1, 1.6 - float(np.linalg.norm(shift[:2])) / 0.1)  # Across, then down.
        push[2] = max(push[2], -descent)
        push[:2] /= max(1, np.abs(push[:2]).max())
        yield np.clip([*push, *(turn / _RADIANS_PER_ACTION), OPEN], -1, 1)


def _plan(
    simulator: Simulator, part: Part, rng: np.random.Generator
) -> tuple[Array, Rotation, Array]:
    """The gripper's point and rotation for a grasp, and the action [6] that then moves the part."""
    model, data = simulator.model, simulator.data
    corners = part.corners(model, data)
    low, high = corners.min(axis=0), corners.max(axis=0)
    jitter = rng.normal(0, 0.002, 3)
    if part.verb == "open":  # A drawer's handle is a bar, which is pinched from the front.
        outwards = -np.array(data.xaxis[part.joint])
        tilt = Rotation.from_rotvec(np.cross(_UP, outwards) * rng.uniform(1.35, 1.5))
        pull = np.append(outwards * rng.uniform(0.5, 0.9), np.zeros(3))
        return part.position(data) + jitter, tilt * _POINTING_DOWN, pull
    if part.verb == "turnon":
        point = np.append(data.xanchor[part.joint][:2], high[2] - 0.02)
        twist = np.append(np.zeros(5), rng.uniform(0.3, 0.6))
        return point + jitter, _yawed(rng.normal(0, 0.1)), twist

    depth = min(0.03, (high[2] - low[2]) / 2)
    top = corners[corners[:, 2] >= high[2] - 2 * depth]
    pinches = _pinches(top, part.position(data), high[2] - depth)
    costs = [
        _crowding(simulator, part, point, yaw) + 0.5 * abs(yaw) + rng.uniform(0, 0.2)
        for point, yaw in pinches
    ]
    point, yaw = pinches[np.argmin(costs)]
    lift = np.array([*rng.normal(0, 0.15, 2), rng.uniform(0.5, 0.9), 0, 0, 0]).clip(-1, 1)
    return point + jitter, _yawed(yaw + rng.normal(0, 0.05)), lift


def _pinches(top: Array, origin: Array, height: float) -> list[tuple[Array, float]]:
    """The points and yaws at which an object can be held, from the corners of its `top`."""
    yaws = np.linspace(-np.pi / 2, np.pi / 2, 13)
    across = np.column_stack([-np.sin(yaws), np.cos(yaws)])
    widths = np.ptp(top[:, :2] @ across.T, axis=0)
    if widths.min() <= _WIDEST_PINCH:
        middle = np.append((top.min(axis=0) + top.max(axis=0))[:2] / 2, height)
        return [(middle, yaw) for yaw in yaws[widths <= min(widths.min() + 0.025, 0.075)]]
    radius = widths.min() / 2 - 0.008  # A bowl, mug or plate, which is held by its rim.
    return [
        (np.append(origin[:2] + side * radius * direction, height), yaw)
        for yaw, direction in zip(yaws, across, strict=True)
        for side in (-1, 1)
    ]


def _crowding(simulator: Simulator, part: Part, point: Array, yaw: float) -> int:
    """How many points of the hand would be inside other things."""
    model, data = simulator.model, simulator.data
    others = np.isin(model.body_rootid[model.geom_bodyid], list(simulator.env.obj_body_id.values()))
    others &= model.geom_contype > 0
    others[part.shapes] = False
    hand = point + Rotation.from_rotvec(yaw * _UP).apply(_HAND)
    offsets = hand - data.geom_xpos[others, None]
    local = np.einsum("gij,gpi->gpj", data.geom_xmat[others].reshape(-1, 3, 3), offsets)
    centres, halves = np.split(model.geom_aabb[others, None], 2, axis=-1)
    return int((np.abs(local - centres) < halves + 0.012).all(axis=-1).any(axis=0).sum())


def _yawed(angle: float) -> Rotation:
    return Rotation.from_rotvec(angle * _UP) * _POINTING_DOWN
