"""The task `libero`. Axes are as in `wamprobe.Task`."""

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
    SimulatorTask,
    StateGroup,
    TaskSpec,
    UsageError,
)
from wamprobe_core.plugin import check_limit, suggest

from ._approach import OPEN, approach, still
from ._cameras import CAMERAS, Cameras, draw_as_in_the_data
from ._candidates import FIXED_COUNT, fixed, varied
from ._catalog import find_assets, find_problem
from ._parts import Parts
from ._simulator import LiberoSimulator, Saved

_SETTLING_STEPS = {"approach": 10, "benchmark": 10, "settled": 30}
"""The steps waited for each `start`. Objects begin in the air, and land within 10 steps."""
_EPISODE_STEPS = {"spatial": 220, "object": 280, "goal": 300, "10": 520}
"""As openpi and OpenVLA evaluate: a little more than each suite's longest demonstration."""
_LOOKS = {"data": "data", "dark": ""}
"""The spec's name for each `look`. Stored runs that name none were drawn dark."""
_REACH_WEIGHT = 0.5
_WITHIN_REACH = 0.06
_RESOLUTION = 1e-3
_VERSIONED = ("wamprobe-tasks-libero", "hf-libero", "robosuite", "mujoco")
_XYZ = ("x", "y", "z")


class Libero(SimulatorTask):
    """One LIBERO task. Context i begins from its stored initial state i modulo 50.

    `start` is "approach", for contexts at the object, or the stored states after some waiting:
    "benchmark", as openpi and OpenVLA evaluate, or "settled", as StarWAM does. By default it is
    "approach", and "benchmark" in a closed loop of policies alone. `candidates` is "varied" or
    "fixed". `size` is the side of a frame, for models that ask for none. `look` is "data", as in
    LIBERO's demonstrations, or "dark", as MuJoCo draws the scenes since its version 3.3.3.
    """

    cache_frames = True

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
        self._problem = find_problem(suite, task)
        chosen_start, start = start, "approach" if start is None else start
        _check_choice("look", look, tuple(_LOOKS))
        _check_choice("start", start, tuple(_SETTLING_STEPS))
        _check_choice("candidates", candidates, ("varied", "fixed"))
        if branches is None:
            branches = FIXED_COUNT if candidates == "fixed" else 5
        check_limit("branches", branches, minimum=2)
        check_limit("horizon", horizon)
        check_limit("frame side", size)
        if candidates == "fixed":
            _check_fixed_count(branches)
        folder = find_assets(assets)
        self._arguments = (
            suite,
            task,
            chosen_start,
            candidates,
            horizon,
            branches,
            size,
            folder,
            look,
        )
        self._initial_states = self._problem.initial_states()
        self.simulator = LiberoSimulator(self._problem.scene_file, folder)
        if look == "data":
            draw_as_in_the_data(self.simulator.model)
        self._parts = Parts(self.simulator)
        self._cameras = Cameras(self.simulator.model, self.simulator.data)
        self._gripper = OPEN
        self._goal = self._parts.positions()

        observation = self.simulator.observe()
        self._observed_columns = self._find_observed_columns(observation)
        self.spec = TaskSpec(
            name="libero",
            title=f"libero {self._problem.suite} {task} ({self._problem.instruction})",
            horizon=horizon,
            branches=branches,
            action_low=[-1] * 7,
            action_high=[1] * 7,
            state_groups=_groups(self._state(observation)),
            cameras=dict.fromkeys(CAMERAS, (size, size)),
            look=_LOOKS[look],
            provides=("initial_state", "noop", "scorer", "success", "simulator"),
            options={
                "suite": self._problem.suite,
                "task": task,
                "start": start,
                "candidates": candidates,
                "horizon": horizon,
                "branches": branches,
                "size": size,
            },
            versions={
                **{name: metadata.version(name) for name in _VERSIONED},
                "scene": self.simulator.scene_digest()[:16],
            },
            typical_motion=0.007 * horizon,
            screen={"x": "down", "y": "right", "z": "up"},
            scorer_groups=("effector", "object"),
            observed_groups=tuple(self._observed_columns),
            observation_size=len(_vector(observation)),
            gripper_actions=(6,),
            noop="no motion of the arm, and the gripper's last command again",
            control=_control(start, self._problem.suite),
            policy_options={} if chosen_start else {"start": "benchmark"},
            chunk_size=2,
            context_count=None if start == "approach" else len(self._initial_states),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        start = self.spec.options["start"]
        initial_state = self._initial_states[index % len(self._initial_states)]
        self.simulator.reset(initial_state, seed=int(rng.integers(2**32)))
        self._gripper = OPEN
        yield from [still(OPEN)] * (_SETTLING_STEPS[start] - 1)
        self._goal = self._parts.destinations()  # Before the last step, whose reading holds it.
        yield still(OPEN)
        if start == "approach":
            yield from approach(self.simulator, self._parts, rng)

    def step(self, action: Array) -> None:
        self.simulator.step(np.array(action, dtype=np.float64))
        self._gripper = float(np.sign(action[6]))

    def read(self) -> Reading:
        observation = self.simulator.observe()
        state = self._state(observation)
        return Reading(
            state=np.concatenate(list(state.values())),
            observation=_vector(observation),
            proprio=np.concatenate([state["effector"], state["orientation"], state["fingers"]]),
            goal=self._goal,
            instruction=self._problem.instruction,
            success=self.simulator.solved(),
        )

    def save(self) -> tuple[Saved, float, Array]:
        return self.simulator.save(), self._gripper, self._goal

    def restore(self, saved: tuple[Saved, float, Array]) -> None:
        scene, self._gripper, self._goal = saved
        self.simulator.restore(scene)

    def render(self, camera: str, size: tuple[int, int]) -> Array:
        return self._cameras.draw(camera, size)

    def close(self) -> None:
        self._cameras.close()

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        horizon, grippers = self.spec.horizon, self._last_gripper(contexts)
        if self.spec.options["candidates"] == "fixed":
            _check_fixed_count(count)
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
        last = self._last_gripper(contexts)[:, None, None]
        actions[..., 6] = np.where(np.abs(controls[..., 6]) > 0.5, np.sign(controls[..., 6]), last)
        return actions

    def state_from_observation(self, observations: Array) -> Array:
        states = np.full((*observations.shape[:-1], self.spec.state_size), np.nan)
        for name, columns in self._observed_columns.items():
            states[..., list(self.spec.group(name).indices)] = observations[..., columns]
        return states

    def _state(self, observation: dict[str, Array]) -> dict[str, Array]:
        return {
            "effector": observation["robot0_eef_pos"],
            "object": self._parts.positions(),
            "grasped": np.array([self._parts.grasped()], dtype=float),
            "orientation": _axis_angle(observation["robot0_eef_quat"]),
            "fingers": observation["robot0_gripper_qpos"],
            "gripper_command": np.array([self._gripper]),
            "other_objects": self._parts.other_positions(),
        }

    def _find_observed_columns(self, observation: dict[str, Array]) -> dict[str, list[int]]:
        """Where the position groups lie in `_vector`. It has no drawers, doors or knobs."""
        fields = [name for name in observation if not name.endswith("-state")]
        owners = np.repeat(fields, [len(observation[name]) for name in fields])
        wanted = {"effector": ["robot0_eef_pos"]}
        if all(part.joint is None for part in self._parts.all):
            wanted["object"] = [f"{part.name}_pos" for part in self._parts.all]
        return {
            group: [int(column) for name in names for column in np.flatnonzero(owners == name)]
            for group, names in wanted.items()
        }

    def _columns(self, states: Array, group: str) -> Array:
        return states[..., list(self.spec.group(group).indices)]

    def _points(self, states: Array) -> tuple[Array, Array]:
        """The effector [...,1,3] and the objects [...,parts,3] of `states[...,D]`."""
        objects = self._columns(states, "object").reshape(*states.shape[:-1], -1, 3)
        return self._columns(states, "effector")[..., None, :], objects

    def _last_gripper(self, contexts: Contexts) -> Array:
        return self._columns(contexts.state, "gripper_command")[:, 0]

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


def _control(start: str, suite: str) -> Control:
    if start == "approach":
        return Control(steps=24, prefix=4, tolerance=0.02)
    return Control(steps=_EPISODE_STEPS[suite], prefix=5, tolerance=0.02, ends_at_success=True)


def _groups(state: dict[str, Array]) -> tuple[StateGroup, ...]:
    units = {"fingers": "m", "other_objects": "m"}
    groups, start = [], 0
    for name, values in state.items():
        columns = range(start, start + len(values))
        start = columns.stop
        if name in ("effector", "object"):
            groups.append(StateGroup(name, columns, "m", _RESOLUTION, axes=_XYZ))
        elif name == "orientation":
            groups.append(StateGroup(name, columns, "rad", kind="axis-angle", axes=_XYZ))
        elif name == "grasped":
            groups.append(StateGroup(name, columns, kind="flag"))
        elif columns:
            groups.append(StateGroup(name, columns, units.get(name, ""), kind="other"))
    return tuple(groups)


def _vector(observation: dict[str, Array]) -> Array:
    return np.concatenate([observation["robot0_proprio-state"], observation["object-state"]])


def _axis_angle(quaternion: Array) -> Array:
    """From (x, y, z, w). As in LIBERO's demonstrations, the angle may exceed π."""
    w = float(np.clip(quaternion[3], -1, 1))
    sine = math.sqrt(1 - w * w)
    return quaternion[:3] * (2 * math.acos(w) / sine if sine else 0.0)


def _check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"libero has no {option}={value}; {suggest(str(value), choices)}")


def _check_fixed_count(count: int) -> None:
    if count != FIXED_COUNT:
        raise UsageError(f"libero with candidates=fixed has {FIXED_COUNT} branches, not {count}")
