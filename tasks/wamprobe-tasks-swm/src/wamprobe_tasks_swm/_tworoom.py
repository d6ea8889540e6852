"""stable-worldmodel's TwoRoom-v1. Lengths are pixels of its 224×224 board, and y points down."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from wamprobe_core import Array, Contexts, Control, Reading, StateGroup, View
from wamprobe_tasks_gym.ready_made import length, pixel_centres, spec_template

from ._base import GOAL_AHEAD, LEAD_IN, SwmTask

_SUCCESS_RADIUS = 16
_DOT_RADIUS = 10
"""Within this, the blurred dot covers over a third of the background."""


class TwoRoom(SwmTask):
    """The agent is all that moves, so its position and the target's are the whole snapshot."""

    environment = "stable_worldmodel.envs.two_room.env", "TwoRoomEnv"
    side, speed, pace = 224, 5.0, 1.0
    template = spec_template(
        name="swm-tworoom",
        action_low=(-1, -1),
        action_high=(1, 1),
        state_groups=(StateGroup("effector", (0, 1), "px", 0.5, axes=("x", "y")),),
        screen={"x": "right", "y": "down"},
        scorer_groups=(),
        typical_motion=50.0,
        observed_groups=("effector",),
        observation_size=10,
        segments=("effector",),
        noop="zeros",
        control=Control(steps=50, prefix=25, tolerance=8.0, ends_at_success=True),
        chunk_size=64,
    )

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        self.env.reset(seed=int(rng.integers(2**31)))
        start, _ = self.save()
        lead_in = np.tile(rng.uniform(-1, 1, 2), (LEAD_IN, 1))
        for action in lead_in:
            self.step(action)
        here = self.read().state
        corners = here + rng.uniform(-1, 1, (2, 2)).cumsum(axis=0) * self.leg(GOAL_AHEAD)
        for action in self.through(here[None], corners, GOAL_AHEAD):
            self.step(action)
        self.restore((start, self.env.agent_position))
        yield from lead_in

    def step(self, action: Array) -> None:
        self._solved = self.env.step(np.array(action))[2]

    def read(self) -> Reading:
        observation = self.env._get_obs().numpy().astype(float)
        agent, target = observation[:2], observation[2:4]
        return Reading(agent, observation, proprio=agent, goal=target, success=self._solved)

    def save(self) -> Any:
        return self.env.agent_position, self.env.target_position  # Steps replace these tensors.

    def restore(self, saved: Any) -> None:
        self.env.agent_position, self.env.target_position = saved

    def pose_at_goal(self, state: Array, goal: Array) -> None:
        self.env.agent_position = torch.tensor(goal, dtype=torch.float32)

    def aims(self, contexts: Contexts) -> dict[str, Array]:
        return {"approach": contexts.goal}

    def state_from_observation(self, observations: Array) -> Array:
        return observations[..., :2]

    def observe(self, states: Array) -> tuple[Array, Array]:
        unknown = np.full((*states.shape[:-1], self.spec.observation_size - 2), np.nan)
        return np.concatenate([states, unknown], axis=-1), states

    def score(self, states: Array, goal: Array) -> Array:
        return -length(states[:, :, -1] - goal[:, None])

    def succeeds(self, states: Array, goal: Array) -> Array:
        return length(states - goal[:, None, None]) < _SUCCESS_RADIUS

    def segment(self, contexts: Contexts, view: View) -> Array:
        centres = pixel_centres(view, self.side) - 0.5  # Its first pixel's centre is at 0.
        return (length(centres - contexts.state[:, None, None]) < _DOT_RADIUS).astype(np.uint8)
