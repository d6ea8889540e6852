"""gym-pusht's PushT-v0. Lengths are pixels of its 512×512 table, and y points down."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from wamprobe_core import (
    Array,
    Candidates,
    Contexts,
    Control,
    Reading,
    StateGroup,
    UsageError,
    View,
)

from . import t_block
from ._pusht_physics import GOAL_POSE, World, is_solved, place
from .ready_made import (
    LEAD_IN,
    ReadyMadeTask,
    bearing,
    between,
    heading,
    length,
    spec_template,
    travel,
    unit,
    wander,
)
from .t_block import CLEAR, ENDS

_GOAL = np.array(place(ENDS, GOAL_POSE))
_GOAL.flags.writeable = False
_STRIDE = 30.0  # How far a full control moves the target.
_TOUCHING = 0.5


class PushT(ReadyMadeTask):
    """Restores by replaying from the reset, as pymunk's contact caches cannot be copied."""

    simulators = ("pymunk", "gym-pusht")
    environment = ("gym_pusht.envs", "PushTEnv")
    template = spec_template(
        name="pusht",
        action_low=(0, 0),
        action_high=(512, 512),
        state_groups=(
            *t_block.GROUPS,
            StateGroup("object_velocity", (12, 13, 14), "px/s, rad/s", kind="other"),
            StateGroup("contact", (15,), kind="flag"),
        ),
        typical_motion=100.0,
        screen={"x": "right", "y": "down"},
        image_size=(512, 512),
        scorer_groups=("object",),
        observed_groups=("effector", "object", "object_cos_sin"),
        observation_size=5,
        noop="the agent's present position as the target",
        control=Control(steps=30, prefix=3, tolerance=15.0),
        chunk_size=128,
    )

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        while True:
            block = [*rng.uniform(130, 380, 2), rng.uniform(-np.pi, np.pi)]
            self.restore(((0.0, 0.0, *block), ()))
            middle = t_block.middle(self.read().state[2:8])
            side = bearing(middle - t_block.middle(_GOAL)) + rng.normal(0, 1.2)
            target = middle + rng.uniform(CLEAR, 1.3 * CLEAR) * heading(side)
            if (np.abs(target - 256) < 230).all() and (np.abs(middle - 256) < 160).all():
                break
        self.restore(((*target.tolist(), *block), ()))
        stride = unit(middle + rng.uniform(-20, 20, 2) - target) * rng.uniform(12, 20)
        # Four in ten stop short of the block; the others end up pushing it.
        stop_at = rng.uniform(20, 60) if rng.random() < 0.4 else -math.inf
        for _ in range(LEAD_IN):
            if self._world.gap() > stop_at:
                target = np.clip(target + stride, 0, 512)
            yield target

    def step(self, action: Array) -> None:
        x, y = action.tolist()
        self._world.step(x, y)
        self._targets += ((x, y),)

    def read(self) -> Reading:
        world = self._world
        block, agent = world.block, world.agent
        x, y, angle = pose = (*block.position, block.angle)
        position, velocity = agent.position, agent.velocity
        state = (
            *(*position, *place(ENDS, pose), math.cos(angle), math.sin(angle)),
            *(*velocity, *block.velocity, block.angular_velocity, world.gap() < _TOUCHING),
        )
        return Reading(
            np.array(state),
            np.array((*position, x, y, angle % (2 * math.pi))),
            proprio=np.array((*position, *velocity)),
            goal=_GOAL,
            success=is_solved(pose),
        )

    def resting_action(self, observation: Array) -> Array:
        return observation[:2]

    def save(self) -> Any:
        return self._origin, self._targets

    def restore(self, saved: Any) -> None:
        self._origin: tuple[float, ...] = saved[0]
        self._targets: tuple[tuple[float, float], ...] = saved[1]
        self._world = World(self._origin)
        for target in self._targets:
            self._world.step(*target)

    def render(self, camera: str, size: tuple[int, int]) -> Array:
        """The environment itself draws, so frames are those that models were trained on."""
        try:
            import cv2
        except ImportError as error:
            raise UsageError(
                f"PushT's frames need OpenCV, which cannot be loaded ({error}); install the "
                "system packages (Debian, Ubuntu: apt install libgl1 libglib2.0-0)"
            ) from None
        env, world = self.env, self._world
        import pygame  # Only now, as making `env` has imported it without its banner.

        env.agent.position = world.agent.position
        env.block.angle = world.block.angle  # Before the position, which turning would shift.
        env.block.position = world.block.position
        for body in (env.agent, env.block):
            env.space.reindex_shapes_for_body(body)
        # As `env.get_obs()`, which spends three quarters of its time on transposing the pixels.
        pixels = np.frombuffer(pygame.image.tobytes(env._draw(), "RGBX"), np.uint8)
        return np.asarray(cv2.resize(pixels.reshape(512, 512, 4), size[::-1])[..., :3])

    def segment(self, contexts: Contexts, view: View) -> Array:
        agent, block = t_block.masks(contexts.state, view)
        return np.where(block, 2, agent).astype(np.uint8)

    def state_from_observation(self, observations: Array) -> Array:
        block = t_block.ends(observations[..., 2:]), heading(observations[..., 4])
        unobserved = np.full((*observations.shape[:-1], 6), np.nan)
        return np.concatenate([observations[..., :2], *block, unobserved], axis=-1)

    def succeeds(self, states: Array, goal: Array) -> Array:
        poses = _pose(states[..., 2:8])
        solved = [is_solved(pose) for pose in poses.reshape(-1, 3).tolist()]
        return np.reshape(solved, poses.shape[:-1])

    def observe(self, states: Array) -> tuple[Array, Array]:
        observations = np.concatenate([states[..., :2], _pose(states[..., 2:8])], axis=-1)
        return observations, states[..., [0, 1, 10, 11]]

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        horizon = self.spec.horizon
        agent, middle = contexts.state[:, :2], t_block.middle(contexts.state[:, 2:8])
        aim = middle[:, None] + between(seeds, "aim", -45, 45, count, 2)
        beyond = aim + unit(aim - agent[:, None]) * between(seeds, "depth", -30, 90, count, 1)
        side = bearing(agent - middle)[:, None]
        turn = between(seeds, "turn", -2.5, 2.5, count)
        arc = [middle[:, None] + CLEAR * heading(side + share * turn) for share in (0.3, 0.65, 1)]
        kinds = {
            "push": travel(agent, [beyond], between(seeds, "speed", 8, 25, count), horizon),
            "wander": self.actions_from_controls(contexts, wander(seeds, count, horizon, 2)),
            "circle": travel(agent, [*arc, aim], between(seeds, "haste", 35, 60, count), horizon),
        }
        return self.mix(agent, kinds)

    def actions_from_controls(self, contexts: Contexts, controls: Array) -> Array:
        targets = contexts.state[:, None, None, :2] + _STRIDE * controls.cumsum(axis=2)
        return np.asarray(np.clip(targets, 0, 512))

    def score(self, states: Array, goal: Array) -> Array:
        return -t_block.mean_length(states[:, :, -1, 2:8] - goal[:, None])

    def score_actions(self, contexts: Contexts, actions: Array) -> Array:
        return -length(actions[:, :, -1] - t_block.middle(contexts.goal)[:, None])

    def pose_at_goal(self, state: Array, goal: Array) -> None:
        self._world.block.angle = GOAL_POSE[2]
        self._world.block.position = GOAL_POSE[:2]
        came_from = heading(bearing(t_block.middle(state[2:8]) - t_block.middle(goal)))
        for distance in np.arange(CLEAR, 0, -2):
            self._world.agent.position = (t_block.middle(goal) + distance * came_from).tolist()
            if self._world.gap() < 2:
                break


def _pose(ends: Array) -> Array:
    """The x, y and angle [...,3] of the block that fits `ends[...,6]` best."""
    own = np.array([complex(*point) for point in ENDS])
    seen = ends[..., ::2] + 1j * ends[..., 1::2]
    angle = np.angle((seen * np.conj(own - own.mean())).sum(axis=-1))
    origin = seen.mean(axis=-1) - np.exp(1j * angle) * own.mean()
    return np.stack([origin.real, origin.imag, angle % (2 * np.pi)], axis=-1)
