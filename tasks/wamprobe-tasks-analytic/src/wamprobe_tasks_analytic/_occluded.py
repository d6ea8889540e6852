"""`occluded-object`: a ball rolls under a screen, where the newest frame does not show it."""

import numpy as np

from wamprobe_core import Array, Control, StateGroup

from ._canvas import EFFECTOR_COLOUR, OBJECT_COLOUR, SCENERY_COLOUR, Canvas
from ._geometry import between, coin, follow, length, polar, pushing_paths, unit
from ._planar import EFFECTOR, OBJECT, SUBSTEPS, VELOCITY, VELOCITY_GROUP, PlanarTask, numbered

STEP = 0.25
PADDLE_RADIUS, BALL_RADIUS = 0.1, 0.13
TOUCH = PADDLE_RADIUS + BALL_RADIUS
EDGE = 1.1
"""The ball stops rolling here, so that it stays in view."""
SCREEN_X, SCREEN_HALF_WIDTH = 6, 7


class OccludedObject(PlanarTask):
    """The paddle stops the ball on contact, and can then push it. The screen touches neither."""

    reach = 1.3
    roams = True
    instruction = "stop the ball and push it to the goal"

    def __init__(self, horizon: int = 6, branches: int = 6, size: int = 64) -> None:
        super().__init__(
            size,
            others=(VELOCITY_GROUP, StateGroup("screen", (6, 7), "m", kind="other")),
            limits=(STEP, STEP),
            name="occluded-object",
            horizon=horizon,
            branches=branches,
            typical_motion=0.7,
            noop="zeros",
            control=Control(steps=24, prefix=4, tolerance=0.05),
        )

    def start(self, seeds: Array) -> Array:
        # What the newest frame shows is drawn independently of where the ball is heading.
        screen = between(seeds, "screen", -0.15, 0.15)
        speed = coin(seeds, "heading") * between(seeds, "speed", 0.11, 0.15)
        return np.column_stack(
            [
                screen + between(seeds, "paddle x", -0.25, 0.25),
                coin(seeds, "paddle side") * between(seeds, "paddle y", 0.6, 0.72),
                screen + between(seeds, "ball x", -0.01, 0.01),
                between(seeds, "ball y", -0.22, 0.22),
                polar(speed, between(seeds, "slant", -0.35, 0.35)),
                screen,
                BALL_RADIUS + between(seeds, "cover", 0.052, 0.075),
            ]
        )

    def draw_goals(self, state: Array, seeds: Array) -> Array:
        aside = coin(seeds, "goal side") * between(seeds, "goal x", 0.36, 0.6)
        return np.column_stack([state[:, SCREEN_X] + aside, between(seeds, "goal y", -0.5, 0.5)])

    def step(self, state: Array, action: Array) -> None:
        paddle, ball, velocity = state[..., EFFECTOR], state[..., OBJECT], state[..., VELOCITY]
        for _ in range(SUBSTEPS):
            paddle += action / SUBSTEPS
            ball += velocity / SUBSTEPS
            depth = np.maximum(TOUCH - length(ball - paddle), 0)
            ball += depth[..., None] * unit(ball - paddle)
            velocity[(depth > 0) | (np.sign(velocity[..., 0]) * ball[..., 0] >= EDGE)] = 0

    def rewind(self, states: Array, steps: Array) -> None:
        states[..., OBJECT] -= steps * states[..., VELOCITY]

    def moves(self, state: Array, seeds: Array, count: int) -> tuple[Array, Array]:
        """Half aim where the ball would be if it rolled the other way, so actions give no hint."""
        _, names = numbered(("sweep",), count)
        way = np.resize([1, -1], count) * coin(seeds, "first way")[:, None]
        lead = way * between(seeds, "lead", 2.5, 4.5, count)
        target = state[:, None, OBJECT] + lead[..., None] * state[:, None, VELOCITY]
        paddle = state[:, EFFECTOR]
        paths = pushing_paths(seeds, paddle, target, np.full(len(state), TOUCH + 0.05))
        return follow(seeds, paddle, paths, STEP, self.spec.horizon), names

    def solved(self, state: Array, goal: Array) -> Array:
        solved = state.copy()
        solved[:, EFFECTOR] = goal + TOUCH * unit(state[:, EFFECTOR] - goal)
        solved[:, OBJECT], solved[:, VELOCITY] = goal, 0
        return solved

    def paint(self, canvas: Canvas, states: Array) -> None:
        canvas.disc(states[:, OBJECT], BALL_RADIUS, OBJECT_COLOUR)
        centre = states[:, SCREEN_X, None] * (1, 0)
        half = np.column_stack([states[:, SCREEN_HALF_WIDTH], np.full(len(states), 0.5)])
        canvas.box(centre, half, SCENERY_COLOUR)
        canvas.disc(states[:, EFFECTOR], PADDLE_RADIUS, EFFECTOR_COLOUR)
