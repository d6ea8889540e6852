"""Gymnasium-Robotics' FetchPush-v4."""

from collections.abc import Iterator

import numpy as np

from wamprobe_core import Array, Candidates, Contexts

from ._fetch import CUBE, GRIPPER, REACH, Fetch, fetch_spec, follow
from .ready_made import LEAD_IN, bearing, between, heading, length, travel, unit, wander

_BEHIND = 0.05
_CLEAR = 0.075  # At this distance from the cube's centre, the gripper does not touch it.
_ABOVE = np.array([0, 0, 0.06])
_CONTROL_SCALE = np.array([1, 1, 0.25, 0])  # The work lies in the plane, and the fingers are fixed.


class FetchPush(Fetch):
    environment = ("gymnasium_robotics.envs.fetch.push", "MujocoFetchPushEnv")
    template = fetch_spec("fetch-push", flag="contact", noop="zeros: the gripper holds its place")
    fingers_needed = 1

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        self.reset(rng)
        cube = self.position(CUBE)
        offset = rng.normal(0, 0.5) if rng.random() < 0.7 else rng.uniform(-np.pi, np.pi)
        side = _flat(bearing(cube - self.env.goal) + offset)
        stand = cube + _CLEAR * side
        yield from self.move_to(self.position(GRIPPER) + _ABOVE, 0, within=0.0, steps=2)
        yield from self.move_to(stand + _ABOVE, 0, within=0.0, steps=LEAD_IN - 4)
        yield from self.move_to(stand + _ABOVE, 0, within=0.015, steps=8)
        yield from self.move_to(stand, 0, within=0.0, steps=2)
        distance = rng.uniform(0.015, 0.035) if rng.random() < 0.6 else rng.uniform(0.05, 0.07)
        yield from self.move_to(cube + distance * side, 0, within=0.0, steps=2)

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        horizon = self.spec.horizon
        gripper, cube = contexts.state[:, GRIPPER], contexts.state[:, CUBE]
        to_goal, side = contexts.goal - cube, bearing(gripper - cube)[:, None]
        # Move around the cube to the side that faces away from the goal, then push it there.
        course = bearing(to_goal)[:, None] + between(seeds, "course", -0.4, 0.4, count)
        turn = (course - side) % (2 * np.pi) - np.pi
        radius = np.where(np.abs(turn) > 0.6, _CLEAR, _BEHIND)[..., None]
        arc = [cube[:, None] + radius * _flat(side + share * turn) for share in (0.25, 0.6, 1)]
        depth = length(to_goal)[:, None, None] * between(seeds, "depth", 0.5, 1.2, count, 1)
        home = cube[:, None] + (depth - 0.04) * _flat(course)
        through = side + np.pi + between(seeds, "glance", -0.6, 0.6, count)
        beyond = cube[:, None] + between(seeds, "shove", 0, 0.08, count, 1) * _flat(through)
        speed = REACH * between(seeds, "speed", 0.6, 1, count)
        kinds = {
            "push": follow(gripper, travel(gripper, [*arc, home], speed, horizon), 0),
            "wander": 0.6 * _CONTROL_SCALE * wander(seeds, count, horizon, 4),
            "shove": follow(gripper, travel(gripper, [beyond], 0.7 * speed, horizon), 0),
        }
        return self.mix(np.zeros((len(seeds), 4)), kinds)

    def actions_from_controls(self, contexts: Contexts, controls: Array) -> Array:
        return np.asarray(controls * _CONTROL_SCALE)

    def score(self, states: Array, goal: Array) -> Array:
        gripper, cube = states[:, :, -1, GRIPPER], states[:, :, -1, CUBE]
        to_goal = goal[:, None] - cube
        return -length(to_goal) - 0.5 * length(cube - _BEHIND * unit(to_goal) - gripper)

    def pose_at_goal(self, state: Array, goal: Array) -> None:
        self.pose(goal + _BEHIND * _flat(bearing(state[CUBE] - goal)), goal)


def _flat(angles: Array) -> Array:
    """Horizontal unit vectors [...,3]."""
    return np.concatenate([heading(angles), np.zeros((*np.shape(angles), 1))], axis=-1)
