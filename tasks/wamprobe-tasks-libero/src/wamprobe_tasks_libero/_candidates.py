"""The action sequences that are tried from a context. Branch 0 is the no-op."""

import numpy as np

from wamprobe_core import Array

from ._approach import CLOSE, OPEN, still

FIXED_COUNT = 4
_KINDS = ("advance", "sweep", "lift", "release")


def fixed(gripper: float, horizon: int) -> tuple[Array, list[str]]:
    """Constant actions [4,T,7] and their names. All but the last keep the `gripper` command."""
    actions = np.tile(still(gripper), (FIXED_COUNT, horizon, 1))
    actions[1, :, 0], actions[2, :, 0] = 0.5, -0.5
    actions[3, :, 6] = OPEN if gripper == CLOSE else CLOSE
    return actions, ["no-op", "plus-x", "minus-x", "open" if gripper == CLOSE else "close"]


def varied(
    heading: Array, gripper: float, horizon: int, count: int, rng: np.random.Generator
) -> tuple[Array, list[str]]:
    """Actions [count,T,7] and their names. `heading[3]` points towards the goal."""
    actions, names = np.tile(still(gripper), (count, horizon, 1)), ["no-op"]
    for number, sequence in enumerate(actions[1:]):
        repeat, kind = number // len(_KINDS), _KINDS[number % len(_KINDS)]
        angle = rng.uniform(0, 2 * np.pi)
        sideways = np.array([np.cos(angle), np.sin(angle), 0])
        direction, command = {
            "advance": (heading + rng.normal(0, 0.15, 3), gripper),
            "sweep": (sideways, gripper),
            "lift": (0.5 * sideways + (0, 0, 1), CLOSE),
            "release": (rng.normal(0, 1, 3), OPEN),
        }[kind]
        shift = direction / np.linalg.norm(direction) * rng.uniform(0.5, 0.95)
        sequence[:] = np.clip([*shift, *rng.normal(0, (0.04, 0.04, 0.2)), command], -1, 1)
        if kind == "lift" and gripper == OPEN:  # The fingers need a moment to close.
            sequence[: min(4, horizon // 2), :6] = 0
        names.append(f"{kind}-{repeat + 1}" if repeat else kind)
    return actions, names
