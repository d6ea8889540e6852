"""The task `libero`. Axes are as in `wamprobe.Task`."""

import functools
import math
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from wamprobe_core import (
    Array,
    Candidates,
    Contexts,
    Control,
    Reading,
    StateGroup,
    TaskSpec,
    UsageError,
)
from wamprobe_core.plugin import check_limit, suggest

from ._approach import OPEN, approach, still
from ._candidates import FIXED_COUNT, fixed, varied
from ._catalog import Problem, find_assets
from ._parts import Parts
from ._simulator import CAMERAS, Simulator

_SETTLING_STEPS = {"approach": 10, "benchmark": 10, "settled": 30}
"""The steps waited for each `start`. Objects begin in the air, and land within 10 steps."""
_EPISODE_STEPS = {"spatial": 220, "object": 280, "goal": 300, "10": 520}
"""As openpi and OpenVLA evaluate: a little more than each suite's longest demonstration."""
_LOOKS = {"data": "data", "dark": ""}
"""The spec's name for each `look`. Stored runs that name none were drawn dark."""
_CHOICES = {"start": [*_SETTLING_STEPS], "candidates": ["varied", "fixed"], "look": [*_LOOKS]}
_REACH_WEIGHT = 0.5
_WITHIN_REACH = 0.06
_VERSIONED = ("wamprobe-tasks-libero", "hf-libero", "robosuite", "mujoco")
_XYZ = ("x", "y", "z")


class Libero(Simulator):
    """One LIBERO task. Context i begins from its stored initial state i modulo 50.

    `start` is "approach", for contexts at the object, or the stored states after some waiting:
    "benchmark", as openpi and OpenVLA evaluate, or "settled", as StarWAM does. By default it is
    "approach", and "benchmark" in a closed loop of policies alone. `candidates` is "varied" or
    "fixed". `size` is the side of a frame, for models that ask for none. `look` is "data", as in
    LIBERO's demonstrations, or "dark", as MuJoCo draws the scenes since its version 3.3.3.
    """

    def __init__(
        self,
        suite: str = "spatial",
        task: int = 0,
        start: str | None = None,
        candidates: str = "varied",
        horizon: int = 8,
        branches: int | None = None,
        size: int = 128,
        assets: str | Path | None = None,
        look: str = "data",
    ) -> None:
        self._problem = problem = Problem(suite, task)
        if branches is None:
            branches = FIXED_COUNT if candidates == "fixed" else 5
        options: dict[str, Any] = {
            "suite": problem.suite,
            "task": task,
            "start": "approach" if start is None else start,
            "candidates": candidates,
            "horizon": horizon,
            "branches": branches,
            "size": size,
        }
        _check({**options, "look": look})
        folder = find_assets(assets)
        self._arguments = {**options, "start": start, "assets": folder, "look": look}
        super().__init__(problem.scene_file, folder, look)
        self._parts = Parts(self)
        self.goal = self._parts.positions()
        self._observed_columns = self._find_observed_columns()
        approaches = options["start"] == "approach"
        episode = Control(_EPISODE_STEPS[problem.suite], 5, tolerance=0.02, ends_at_success=True)
        versions = {name: metadata.version(name) for name in _VERSIONED}
        self.spec = TaskSpec(
            name="libero",
            title=f"libero {problem.suite} {task} ({problem.instruction})",
            horizon=horizon,
            branches=branches,
            action_low=[-1] * 7,
            action_high=[1] * 7,
            state_groups=_groups(len(self.goal), len(self._parts.other_positions())),
            cameras=dict.fromkeys(CAMERAS, (size, size)),
            look=_LOOKS[look],
            provides=("initial_state", "noop", "scorer", "success", "simulator"),
            options=options,
            versions={**versions, "scene": self.scene_digest()[:16]},
            typical_motion=0.007 * horizon,
            screen={"x": "down", "y": "right", "z": "up"},
            scorer_groups=("effector", "object"),
            observed_groups=["effector", *["object"] * (len(self._observed_columns) > 3)],
            observation_size=len(self.read().observation),
            gripper_actions=(6,),
            noop="no motion of the arm, and the gripper's last command again",
            control=Control(steps=24, prefix=4, tolerance=0.02) if approaches else episode,
            policy_options={} if start else {"start": "benchmark"},
            chunk_size=2,
            context_count=None if approaches else len(problem.initial_states),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._arguments), ()

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        start, stored = self.spec.options["start"], self._problem.initial_states
        self.reset(stored[index % len(stored)], seed=int(rng.integers(2**32)))
        yield from [still(OPEN)] * (_SETTLING_STEPS[start] - 1)
        self.goal = self._parts.destinations()  # Before the last step, whose reading holds it.
        yield still(OPEN)
        if start == "approach":
            yield from approach(self, self._parts, rng)

    def read(self) -> Reading:
        seen, parts, last = self.sensors(), self._parts, self.last_action
        effector, fingers = seen["robot0_eef_pos"], seen["robot0_gripper_qpos"]
        orientation = _axis_angle(seen["robot0_eef_quat"])
        command = OPEN if last is None else np.sign(last[6])
        state = (effector, parts.positions(), parts.grasped(), orientation, fingers, command)
        return Reading(
            state=np.hstack([*state, parts.other_positions()]),
            observation=np.concatenate([seen["robot0_proprio-state"], seen["object-state"]]),
            proprio=np.concatenate([effector, orientation, fingers]),
            goal=self.goal,
            instruction=self._problem.instruction,
            success=bool(self.env._check_success()),
        )

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        horizon, grippers = (
            self.spec.horizon,
            self._columns(contexts.state, "gripper_command")[:, 0],
        )
        if self.spec.options["candidates"] == "fixed":
            _check({**self._arguments, **self.spec.options, "branches": count})
            proposals = [fixed(gripper, horizon) for gripper in grippers]
        else:
            rows = zip(self._headings(contexts), grippers, seeds, strict=True)
            proposals = [
                varied(heading, gripper, horizon, count, np.random.default_rng(seed))
                for heading, gripper, seed in rows
            ]
        actions, names = zip(*proposals, strict=True)
        return Candidates(np.array(actions), np.array(names), np.zeros(len(contexts), dtype=int))

    def score(self, states: Array, goal: Array) -> Array:
        """Minus the objects' distance to the goal, minus half the hand's to the nearest object."""
        effector, objects = self._points(states[:, :, -1])
        left = np.linalg.norm(objects - goal.reshape(len(goal), 1, -1, 3), axis=-1).sum(axis=-1)
        reach = np.linalg.norm(objects - effector, axis=-1).min(axis=-1)
        return np.asarray(-left - _REACH_WEIGHT * reach)

    def score_actions(self, contexts: Contexts, actions: Array) -> Array:
        return np.asarray(np.einsum("cktx,cx->ck", actions[..., :3], self._headings(contexts)))

    def actions_from_controls(self, contexts: Contexts, controls: Array) -> Array:
        actions = np.array(controls)
        actions[..., 3:6] *= 0.3
        # The gripper obeys the sign alone, so a planner's noise would drop whatever is held.
        last = self._columns(contexts.state, "gripper_command")[:, None]
        actions[..., 6] = np.where(np.abs(controls[..., 6]) > 0.5, np.sign(controls[..., 6]), last)
        return actions

    def state_from_observation(self, observations: Array) -> Array:
        states = np.full((*observations.shape[:-1], self.spec.state_size), np.nan)
        states[..., : len(self._observed_columns)] = observations[..., self._observed_columns]
        return states

    def _find_observed_columns(self) -> list[int]:
        """The observation's columns for `effector` and `object`. It has no drawer, door or knob."""
        seen, wanted = self.sensors(), ["robot0_eef_pos"]
        fields = [name for name in seen if not name.endswith("-state")]
        owners = np.repeat(fields, [len(seen[name]) for name in fields])
        if all(part.joint is None for part in self._parts.all):
            wanted += [f"{part.name}_pos" for part in self._parts.all]
        return [int(column) for name in wanted for column in np.flatnonzero(owners == name)]

    def _columns(self, states: Array, group: str) -> Array:
        return states[..., list(self.spec.group(group).indices)]

    def _points(self, states: Array) -> tuple[Array, Array]:
        """The effector [...,1,3] and the objects [...,parts,3] of `states[...,D]`."""
        objects = self._columns(states, "object").reshape(*states.shape[:-1], -1, 3)
        return self._columns(states, "effector")[..., None, :], objects

    def _headings(self, contexts: Contexts) -> Array:
        """Unit vectors [C,3] to the nearest object or, once it is within reach, on to its goal."""
        effector, objects = self._points(contexts.state)
        nearest = np.arange(len(contexts)), np.linalg.norm(objects - effector, axis=-1).argmin(1)
        there = (objects - effector)[nearest]
        onwards = (contexts.goal.reshape(objects.shape) - objects)[nearest]
        grasped = self._columns(contexts.state, "grasped") > 0
        close = np.linalg.norm(there, axis=1, keepdims=True) < _WITHIN_REACH
        way = np.where(grasped | close, onwards, there)
        return np.asarray(way / np.linalg.norm(way, axis=1, keepdims=True).clip(min=1e-9))


def _groups(objects: int, others: int) -> tuple[StateGroup, ...]:
    """The state's layout, given the number of columns for the goal's objects and for the others."""
    end = 3 + objects
    rest = range(end + 7, end + 7 + others)
    return (
        StateGroup("effector", range(3), "m", 1e-3, axes=_XYZ),
        StateGroup("object", range(3, end), "m", 1e-3, axes=_XYZ),
        StateGroup("grasped", [end], kind="flag"),
        StateGroup("orientation", range(end + 1, end + 4), "rad", kind="axis-angle", axes=_XYZ),
        StateGroup("fingers", [end + 4, end + 5], "m", kind="other"),
        StateGroup("gripper_command", [end + 6], kind="other"),
        *([StateGroup("other_objects", rest, "m", kind="other")] if rest else []),
    )


def _axis_angle(quaternion: Array) -> Array:
    """From (x, y, z, w). As in LIBERO's demonstrations, the angle may exceed π."""
    w = float(np.clip(quaternion[3], -1, 1))
    sine = math.sqrt(1 - w * w)
    return quaternion[:3] * (2 * math.acos(w) / sine if sine else 0.0)


def _check(options: dict[str, Any]) -> None:
    """Refuse bad options before the scene is built, which takes seconds."""
    for option, choices in _CHOICES.items():
        if (value := str(options[option])) not in choices:
            raise UsageError(f"libero has no {option}={value}; {suggest(value, choices)}")
    check_limit("branches", count := options["branches"], minimum=2)
    check_limit("horizon", options["horizon"])
    check_limit("frame side", options["size"])
    if options["candidates"] == "fixed" and count != FIXED_COUNT:
        raise UsageError(f"libero with candidates=fixed has {FIXED_COUNT} branches, not {count}")
