"""Gymnasium-Robotics' FetchPickAndPlace-v4."""

from collections.abc import Iterator

import numpy as np

from wamprobe_core import Array, Candidates, Contexts

from ._fetch import COMMAND, CUBE, GRIPPER, REACH, Fetch, fetch_spec, follow
from .ready_made import LEAD_IN, between, length, travel, wander

_OPEN, _CLOSE = 1.0, -1.0
_CLOSING_STEPS = 2
_IN_HAND = 0.02
_UP = np.array([0.0, 0.0, 1.0])


class FetchPick(Fetch):
    environment = ("gymnasium_robotics.envs.fetch.pick_and_place", "MujocoFetchPickAndPlaceEnv")
    template = fetch_spec(
        "fetch-pick",
        flag="grasped",
        noop="no motion, and the previous gripper command, as 0 would drop a held cube",
    )
    fingers_needed = 2

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        self.reset(rng)
        grip = self.position(CUBE) + rng.uniform(-0.008, 0.008, 3) * (1, 1, 0.5)
        stage = rng.choice(["above", "around", "closed", "carrying"], p=[0.25, 0.25, 0.2, 0.3])
        hover = grip + rng.uniform(0.05, 0.08) * _UP
        yield from self.move_to(hover, _OPEN, within=0.0, steps=LEAD_IN)
        if stage == "above":
            return
        yield from self.move_to(grip, _OPEN, within=0.005, steps=4)
        if stage == "around":
            return
        yield from self.move_to(grip, _CLOSE, within=0.0, steps=_CLOSING_STEPS)
        if stage == "carrying":
            lifted = grip + rng.uniform((-0.05, -0.05, 0.04), (0.05, 0.05, 0.15))
            yield from self.move_to(lifted, _CLOSE, within=0.005, steps=4)

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        horizon, state = self.spec.horizon, contexts.state
        gripper, cube, steps = state[:, GRIPPER], state[:, CUBE], np.arange(horizon)
        roam = wander(seeds, count, horizon, 4)
        drift = 0.6 * roam * (1, 1, 1, 0)
        miss = between(seeds, "miss", -0.03, 0.03, count, 3)
        elsewhere = cube[:, None] + between(seeds, "place", -0.1, 0.1, count, 3) + 0.12 * _UP
        release_at = between(seeds, "release", 0, horizon / 2, count, 1)
        kinds = {
            "carry": self._carry(contexts, seeds, contexts.goal[:, None] + miss * (1, 1, 0)),
            "wander": self.actions_from_controls(contexts, drift),
            "lift": self._carry(contexts, seeds, elsewhere),
            "toggle": drift,
        }
        flipped = np.where(state[:, COMMAND] < 0, _OPEN, _CLOSE)[:, None, None]
        kinds["toggle"][..., 3] = np.where(steps > release_at, flipped, -flipped)
        noop = np.zeros((len(gripper), 4))
        noop[:, 3] = state[:, COMMAND]
        return self.mix(noop, kinds)

    def _carry(self, contexts: Contexts, seeds: Array, places: Array) -> Array:
        """Actions [C,K,T,4] that reach the cube, close on it and take it to `places[C,K,3]`."""
        state, count, horizon = contexts.state, places.shape[1], self.spec.horizon
        gripper, cube, steps = state[:, GRIPPER], state[:, CUBE], np.arange(horizon)
        speed = REACH * between(seeds, "speed", 0.7, 1, count)
        around = (length(cube - gripper) < _IN_HAND)[:, None]
        grip = np.where(around, gripper, cube)[:, None].repeat(count, axis=1)
        arrive = np.ceil(length(grip - gripper[:, None]) / speed)[..., None]
        held = around & (state[:, [COMMAND]] < 0)
        leave = arrive + np.where(held, 0, _CLOSING_STEPS)[..., None]
        distance = length(places - grip)[..., None]
        carried = np.clip(speed[..., None] * (steps + 1 - leave) / np.maximum(distance, 1e-9), 0, 1)
        points = travel(gripper, [grip], speed, horizon)
        points = points + carried[..., None] * (places - grip)[:, :, None]
        return follow(gripper, points, np.where(steps < arrive, _OPEN, _CLOSE))

    def actions_from_controls(self, contexts: Contexts, controls: Array) -> Array:
        command = contexts.state[:, None, None, [COMMAND]] + 2 * controls[..., 3:]
        return np.concatenate([controls[..., :3], np.clip(command, -1, 1)], axis=-1)

    def score(self, states: Array, goal: Array) -> Array:
        gripper, cube = states[:, :, -1, GRIPPER], states[:, :, -1, CUBE]
        return -length(goal[:, None] - cube) - 0.5 * length(cube - gripper)

    def pose_at_goal(self, state: Array, goal: Array) -> None:
        self.pose(goal, goal)
