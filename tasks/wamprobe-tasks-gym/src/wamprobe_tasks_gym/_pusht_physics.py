"""The physics of gym-pusht's PushT-v0, bit for bit, but faster.

The environment computes a polygon overlap after every action and calls back into Python at every
contact. It also needs OpenCV, and so OpenGL, merely to be imported.
"""

import math
from collections.abc import Sequence

import pymunk
import shapely  # type: ignore[import-untyped]

from wamprobe_core import Array

from .t_block import AGENT_RADIUS

GOAL_POSE = (256.0, 256.0, math.pi / 4)
BAR = ((-60.0, 30.0), (60.0, 30.0), (60.0, 0.0), (-60.0, 0.0))
STEM = ((-15.0, 30.0), (-15.0, 120.0), (15.0, 120.0), (15.0, 30.0))

_CORNERS = ((5, 506), (5, 5), (506, 5), (506, 506))
_WALLS = ((0, 1), (1, 2), (2, 3), (0, 3))
_MOMENT = 2 * pymunk.moment_for_poly(1, BAR)  # The environment counts the bar twice.
_STIFFNESS, _DAMPING = 100, 20
_SUBSTEPS, _SUBSTEP_SECONDS = 10, 0.01
_SOLVED_COVERAGE = 0.95
_NEVER_SOLVED_BEYOND = 30.0


class World:
    """The scene after `reset(options={"reset_to_state": start})`."""

    def __init__(self, start: Sequence[float]) -> None:
        self.space = space = pymunk.Space()
        space.damping = 0.0
        ground = space.static_body
        space.add(*(pymunk.Segment(ground, _CORNERS[a], _CORNERS[b], 2) for a, b in _WALLS))
        self.agent = pymunk.Body(body_type=pymunk.Body.KINEMATIC)
        self.agent.position = (256, 400)
        space.add(self.agent, pymunk.Circle(self.agent, AGENT_RADIUS))
        self.block = pymunk.Body(1, _MOMENT)
        bar, stem = pymunk.Poly(self.block, BAR), pymunk.Poly(self.block, STEM)
        self.block.center_of_gravity = (bar.center_of_gravity + stem.center_of_gravity) / 2
        self.block.position = (256, 300)
        space.add(self.block, bar, stem)
        # Moved only now: the order in which contacts are solved depends on where shapes entered.
        self.agent.position = (start[0], start[1])
        self.block.position = (start[2], start[3])
        self.block.angle = start[4]
        space.step(_SUBSTEP_SECONDS)

    def step(self, target_x: float, target_y: float) -> None:
        agent, step = self.agent, self.space.step
        speed_x, speed_y = agent.velocity
        for _ in range(_SUBSTEPS):
            x, y = agent.position
            speed_x += (_STIFFNESS * (target_x - x) - _DAMPING * speed_x) * _SUBSTEP_SECONDS
            speed_y += (_STIFFNESS * (target_y - y) - _DAMPING * speed_y) * _SUBSTEP_SECONDS
            agent.velocity = (speed_x, speed_y)
            step(_SUBSTEP_SECONDS)

    def gap(self) -> float:
        """The distance from the agent's rim to the block."""
        x, y = self.block.world_to_local(self.agent.position)
        to_bar = math.hypot(max(abs(x) - 60, 0), max(abs(y - 15) - 15, 0))
        to_stem = math.hypot(max(abs(x) - 15, 0), max(abs(y - 75) - 45, 0))
        return min(to_bar, to_stem) - AGENT_RADIUS


def place(points: Sequence[tuple[float, float]], pose: Sequence[float] | Array) -> list[float]:
    """Points of the block, as x, y, x, y..., when its pose is (x, y, angle)."""
    x, y, angle = pose
    cos, sin = math.cos(angle), math.sin(angle)
    return [value for u, v in points for value in (x + cos * u - sin * v, y + sin * u + cos * v)]


def is_solved(pose: Sequence[float]) -> bool:
    """The environment's test: the block covers more than 95% of its goal."""
    if math.dist(pose[:2], GOAL_POSE[:2]) > _NEVER_SOLVED_BEYOND:
        return False
    goal = _outline(GOAL_POSE)
    return bool(goal.intersection(_outline(pose)).area / goal.area > _SOLVED_COVERAGE)


def _outline(pose: Sequence[float]) -> shapely.Polygon:
    flat = place((BAR[0], *STEM, *BAR[1:]), pose)
    return shapely.Polygon(list(zip(flat[::2], flat[1::2], strict=True)))
