"""`gripper-catch`: a falling ball attaches only to a gripper that is aligned with it and closed."""

import numpy as np

from wamprobe_core import Array, Contexts, Control, StateGroup

from ._canvas import EFFECTOR_COLOUR, OBJECT_COLOUR, SCENERY_COLOUR, Canvas
from ._geometry import between, coin, length, polar, spread
from ._planar import EFFECTOR, OBJECT, SUBSTEPS, VELOCITY, VELOCITY_GROUP, PlanarTask, numbered

STEP = 0.2
GRAVITY = 0.05
RADIUS = 0.11
GRASP = 0.1
"""Aligned means that the centres are nearer than this."""
FLOOR = -0.95
"""The height at which the ball comes to rest, out of the gripper's reach."""
WORKSPACE = (-1.0, -0.55), (1.0, 1.0)
CLOSED, ATTACHED = 6, 7


class GripperCatch(PlanarTask):
    """The third action closes the gripper when above 0, and opens it otherwise."""

    reach = 1.2
    instruction = "catch the ball and carry it to the goal"

    def __init__(self, horizon: int = 8, branches: int = 6, size: int = 64) -> None:
        super().__init__(
            size,
            others=(
                VELOCITY_GROUP,
                StateGroup("closed", [CLOSED], kind="flag"),
                StateGroup("attached", [ATTACHED], kind="flag"),
            ),
            limits=(STEP, STEP, 1.0),
            name="gripper-catch",
            horizon=horizon,
            branches=branches,
            gripper_actions=[2],
            typical_motion=0.8,
            noop="no move, and the gripper stays as it is",
            control=Control(steps=16, prefix=2, tolerance=0.05),
        )

    def start(self, seeds: Array) -> Array:
        x = between(seeds, "ball x", -0.35, 0.35)
        return np.column_stack(
            [
                x + coin(seeds, "side") * between(seeds, "gap", 0.2, 0.45),
                between(seeds, "gripper y", -0.1, 0.3),
                x,
                between(seeds, "ball y", 0.65, 0.95),
                between(seeds, "drift", -0.04, 0.04),
                between(seeds, "fall", -0.08, -0.02),
                np.zeros((len(seeds), 2)),
            ]
        )

    def draw_goals(self, state: Array, seeds: Array) -> Array:
        # To the side of where the ball will fall, so that it never passes the goal by itself.
        x = state[:, 2] + 4 * state[:, 4]
        x = x + coin(seeds, "goal side") * between(seeds, "goal x", 0.25, 0.45)
        return np.column_stack([x, between(seeds, "goal y", -0.2, 0.5)])

    def step(self, state: Array, action: Array) -> None:
        gripper, ball, velocity = state[..., EFFECTOR], state[..., OBJECT], state[..., VELOCITY]
        closed = action[..., 2] > 0
        attached = closed & (state[..., ATTACHED] > 0)
        for _ in range(SUBSTEPS):
            gripper[:] = (gripper + action[..., :2] / SUBSTEPS).clip(*WORKSPACE)
            ball[:] = _flight(ball, velocity, 1 / SUBSTEPS)
            velocity[..., 1] -= GRAVITY / SUBSTEPS
            attached |= closed & (length(ball - gripper) < GRASP)
            velocity[attached | (ball[..., 1] <= FLOOR)] = 0
            ball[..., 1] = np.maximum(ball[..., 1], FLOOR)
            ball[attached] = gripper[attached]
        state[..., CLOSED], state[..., ATTACHED] = closed, attached

    def rest(self, state: Array) -> Array:
        return np.column_stack([np.zeros((len(state), 2)), 2 * state[:, CLOSED] - 1])

    def rewind(self, states: Array, steps: Array) -> None:
        states[..., OBJECT] = _flight(states[..., OBJECT], states[..., VELOCITY], -steps)
        states[..., VELOCITY] += steps * np.array([0, GRAVITY])

    def proprio(self, state: Array) -> Array:
        return state[..., [0, 1, CLOSED]]

    def moves(self, state: Array, seeds: Array, count: int) -> tuple[Array, Array]:
        """Every move reaches for the ball, then carries it. Some miss it or close too late."""
        kind, names = numbered(("catch", "beside", "catch", "late", "beside"), count)
        gripper, held = state[:, None, EFFECTOR], state[:, None, ATTACHED] > 0
        meeting = np.where(held, 0, _meeting_step(state, seeds, count))
        target = _flight(state[:, None, OBJECT], state[:, None, VELOCITY], meeting[..., None])
        miss = np.where(kind == "beside", 0.3, 0.06) * between(seeds, "miss", 0.4, 1, count)
        target[..., 0] += miss * np.sign(between(seeds, "miss side", -1, 1, count))
        approach = (target - gripper) / np.maximum(meeting, 1)[..., None]
        speed = between(seeds, "speed", 0.02, 0.12, count)
        carry = polar(speed, spread(seeds, "carry", 0, 2 * np.pi, count))
        step = np.arange(1, self.spec.horizon + 1)
        reaching = (step <= meeting[..., None])[..., None]
        move = np.where(reaching, approach[:, :, None], carry[:, :, None])
        closing = meeting + np.where(kind == "late", 2, 0)
        return np.concatenate([move, _grip(step >= closing[..., None])[..., None]], -1), names

    def actions_from_controls(self, contexts: Contexts, controls: Array) -> Array:
        actions = super().actions_from_controls(contexts, controls)
        lean = _grip(contexts.state[:, CLOSED] > 0)[:, None, None] / 4
        actions[..., 2] = _grip(controls[..., 2] + lean > 0)
        return actions

    def score_actions(self, contexts: Contexts, actions: Array) -> Array:
        needed = contexts.goal - contexts.state[:, EFFECTOR]
        left_open = (actions[..., 2] <= 0).mean(axis=2)
        return np.asarray(-length(actions[..., :2].sum(axis=2) - needed[:, None]) - left_open)

    def solved(self, state: Array, goal: Array) -> Array:
        return np.column_stack([goal, goal, np.zeros_like(goal), np.ones_like(goal)])

    def paint(self, canvas: Canvas, states: Array) -> None:
        ground = np.broadcast_to([0, FLOOR - RADIUS - 0.07], (len(states), 2))
        canvas.box(ground, (self.reach, 0.07), SCENERY_COLOUR)
        canvas.disc(states[:, OBJECT], RADIUS, OBJECT_COLOUR)
        gripper = states[:, EFFECTOR]
        canvas.box(gripper - (0, RADIUS + 0.03), (0.2, 0.03), EFFECTOR_COLOUR)
        finger = np.where(states[:, CLOSED, None] > 0.5, 0.1, 0.2) * (1, 0)
        for side in (-1, 1):
            canvas.box(gripper + side * finger, (0.03, RADIUS), EFFECTOR_COLOUR)


def _flight(ball: Array, velocity: Array, steps: Array | float) -> Array:
    """Where a free ball is after `steps` steps."""
    return np.asarray(ball + velocity * steps - np.array([0, GRAVITY / 2]) * steps * steps)


def _meeting_step(state: Array, seeds: Array, count: int) -> Array:
    """A step [C,count] at which the gripper can be at the ball, if there is any."""
    steps = np.arange(1, 7)
    ball = _flight(state[:, None, OBJECT], state[:, None, VELOCITY], steps[:, None])
    near = np.abs(ball - state[:, None, EFFECTOR]).max(axis=-1) <= STEP * steps
    possible = near & (ball[..., 1] >= WORKSPACE[0][1])
    lots = between(seeds, "meeting", 0, 1, count, len(steps)) + possible[:, None]
    return np.asarray(steps[lots.argmax(axis=-1)])


def _grip(closed: Array) -> Array:
    return np.where(closed, 1.0, -1.0)
