"""`pointmass`: `state += action`."""

import numpy as np

from wamprobe_core import Array, Contexts, Control

from ._canvas import EFFECTOR_COLOUR, Canvas
from ._geometry import between, length, polar, spread
from ._planar import EFFECTOR, PlanarTask

STEP = 0.25
_COMPASS = ("east", "north", "west", "south")


class PointMass(PlanarTask):
    reach = 1.5
    subject = EFFECTOR
    instruction = "move to the goal"

    def __init__(self, horizon: int = 4, branches: int = 5, size: int = 64) -> None:
        super().__init__(
            size,
            limits=(STEP, STEP),
            name="pointmass",
            horizon=horizon,
            branches=branches,
            typical_motion=STEP * horizon / 2,
            noop="zeros",
            control=Control(steps=12, prefix=2, tolerance=0.05),
        )

    def start(self, seeds: Array) -> Array:
        return between(seeds, "start", -0.3, 0.3, 2)

    def draw_goals(self, state: Array, seeds: Array) -> Array:
        distance = between(seeds, "goal distance", 0.35, 0.95)
        return np.asarray(state + polar(distance, between(seeds, "goal angle", 0, 2 * np.pi)))

    def step(self, state: Array, action: Array) -> None:
        state += action

    def moves(self, state: Array, seeds: Array, count: int) -> tuple[Array, Array]:
        angle = spread(seeds, "angle", 0, 2 * np.pi, count) + between(seeds, "turn", 0, np.pi, 1)
        step = polar(between(seeds, "speed", 0.04, STEP, count), angle)
        names = np.array([[f"{side}-{n}" for n in range(1, count + 1)] for side in _COMPASS])
        heading = np.rint(angle / (np.pi / 2)).astype(int) % len(_COMPASS)
        return step[:, :, None].repeat(self.spec.horizon, axis=2), names[heading, np.arange(count)]

    def actions_from_controls(self, contexts: Contexts, controls: Array) -> Array:
        return np.asarray(STEP * controls / np.maximum(1, length(controls))[..., None])

    def solved(self, state: Array, goal: Array) -> Array:
        return goal

    def paint(self, canvas: Canvas, states: Array) -> None:
        canvas.disc(states[:, EFFECTOR], 0.2, EFFECTOR_COLOUR)
