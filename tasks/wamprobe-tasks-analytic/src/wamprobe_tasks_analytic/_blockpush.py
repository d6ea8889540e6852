"""`blockpush`: a round pusher and a square block that slides, without turning, while pushed."""

import numpy as np

from wamprobe_core import Array, Control, StateGroup

from ._canvas import EFFECTOR_COLOUR, OBJECT_COLOUR, Canvas
from ._geometry import bearing, between, follow, length, polar, pushing_paths, unit
from ._planar import EFFECTOR, OBJECT, SUBSTEPS, PlanarTask, numbered

STEP = 0.2
RADIUS = 0.09
FRICTION = 0.5
"""The block follows the pusher sideways by at most this share of how far it is pushed."""
HALF_SIDE, CONTACT = 4, 5


class BlockPush(PlanarTask):
    reach = 1.2
    roams = True
    instruction = "push the block to the goal"

    def __init__(self, horizon: int = 6, branches: int = 6, size: int = 64) -> None:
        super().__init__(
            size,
            others=(
                StateGroup("half_side", [HALF_SIDE], "m", kind="other"),
                StateGroup("contact", [CONTACT], kind="flag"),
            ),
            limits=(STEP, STEP),
            name="blockpush",
            horizon=horizon,
            branches=branches,
            typical_motion=0.4,
            noop="zeros",
            control=Control(steps=24, prefix=4, tolerance=0.05),
        )

    def start(self, seeds: Array) -> Array:
        block = between(seeds, "block", -0.25, 0.25, 2)
        half_side = between(seeds, "size", 0.11, 0.18)
        distance = _orbit(half_side) + between(seeds, "gap", 0, 0.2)
        pusher = block + polar(distance, between(seeds, "side", 0, 2 * np.pi))
        return np.column_stack([pusher, block, half_side, np.zeros(len(seeds))])

    def draw_goals(self, state: Array, seeds: Array) -> Array:
        ahead = bearing(state[:, OBJECT] - state[:, EFFECTOR])
        angle = ahead + between(seeds, "goal angle", -2.0, 2.0)
        distance = between(seeds, "goal distance", 0.35, 0.7)
        return np.asarray(state[:, OBJECT] + polar(distance, angle))

    def step(self, state: Array, action: Array) -> None:
        pusher, block = state[..., EFFECTOR].copy(), state[..., OBJECT].copy()
        half_side = state[..., HALF_SIDE, None]
        move = action / SUBSTEPS
        for _ in range(SUBSTEPS):
            pusher += move
            to_block = _to_nearest_point(pusher, block, half_side)
            depth = np.maximum(RADIUS - length(to_block), 0)[..., None]
            normal = unit(to_block)
            tangent = normal[..., ::-1] * (-1, 1)
            slip = move[..., :1] * tangent[..., :1] + move[..., 1:] * tangent[..., 1:]
            block += depth * normal + slip.clip(-FRICTION * depth, FRICTION * depth) * tangent
        state[..., EFFECTOR], state[..., OBJECT] = pusher, block
        state[..., CONTACT] = length(_to_nearest_point(pusher, block, half_side)) < RADIUS + 1e-3

    def moves(self, state: Array, seeds: Array, count: int) -> tuple[Array, Array]:
        kind, names = numbered(("push", "push", "wander", "push", "push"), count)
        pusher = state[:, EFFECTOR]
        block = state[:, None, OBJECT].repeat(count, axis=1)
        paths = pushing_paths(seeds, pusher, block, _orbit(state[:, HALF_SIDE]))
        anywhere = pusher[:, None, None] + between(seeds, "wander", -0.35, 0.35, count, 3, 2)
        paths = np.where((kind == "wander")[:, None, None], anywhere, paths)
        return follow(seeds, pusher, paths, STEP, self.spec.horizon), names

    def solved(self, state: Array, goal: Array) -> Array:
        solved = state.copy()
        clear = _orbit(state[:, HALF_SIDE, None])
        solved[:, EFFECTOR] = goal + clear * unit(state[:, EFFECTOR] - goal)
        solved[:, OBJECT] = goal
        return solved

    def paint(self, canvas: Canvas, states: Array) -> None:
        canvas.box(states[:, OBJECT], states[:, HALF_SIDE, None], OBJECT_COLOUR)
        canvas.disc(states[:, EFFECTOR], RADIUS, EFFECTOR_COLOUR)


def _to_nearest_point(pusher: Array, block: Array, half_side: Array) -> Array:
    return np.asarray(pusher.clip(block - half_side, block + half_side) - pusher)


def _orbit(half_side: Array) -> Array:
    """The distance between centres at which the pusher just clears the block's corners."""
    return np.asarray(np.sqrt(2) * half_side + RADIUS + 0.01)
