"""Steps, saves, restores and draws any Gymnasium environment."""

import atexit
import copy
import os
from contextlib import nullcontext
from importlib.util import find_spec
from typing import Any
from unittest import mock

import attrs
import numpy as np

from wamprobe_core import Array, SimulatorTask, UsageError

from ._environment import Env, has_exact_snapshots, mujoco_of, runs_mujoco
from ._gl import select_gl
from ._imports import import_quietly
from ._snapshot import MujocoSnapshot
from ._spaces import ActionSpace

_PYTHON_STATE = ("goal", "state", "steps_beyond_terminated", "last_u")
"""The attributes in which Fetch and the classic-control environments keep their state."""


@attrs.frozen(eq=False)
class Progress:
    """The seed and the actions that led here, and what the last step returned."""

    seed: int
    used_starts: bool
    """Whether the user's `starts` followed the reset."""
    actions: tuple[Any, ...]
    observation: Any
    reward: float = 0.0
    success: bool | None = None
    """None if the environment does not say."""
    over: bool = False


class EpisodeTask(SimulatorTask):
    """Restores from a snapshot, or else by resetting with the same seed and replaying."""

    def __init__(self, env: Env, restore: str, starts: Any) -> None:
        if restore == "mujoco" and not runs_mujoco(env):
            raise UsageError("restore=mujoco needs an environment with MuJoCo's `model` and `data`")
        # The user's `starts` may set what a snapshot does not hold, such as a mass.
        is_known = restore == "auto" and not starts and has_exact_snapshots(env)
        self.takes_snapshots = restore == "mujoco" or is_known
        self.env, self.actions, self._starts = env, ActionSpace(env.action_space), starts
        self._has_drawn = False
        self.reset(0)

    def reset(self, seed: int, use_starts: bool = False) -> None:
        if callable(older_way := getattr(self.env.unwrapped, "seed", None)):
            older_way(seed)  # Meta-World ignores the seed that its reset is given.
        result = self.env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise UsageError("the environment's reset() must return (observation, info)")
        observation, success = result[0], _success(result[1])
        if use_starts and self._starts:
            observation = self._starts(self.env, np.random.default_rng(seed))
            if observation is None or _shape(observation) != _shape(result[0]):
                raise UsageError("starts must return the observation of the start that it made")
            success = None if success is None else False
        self.now = Progress(seed, use_starts, (), copy.deepcopy(observation), success=success)

    def step(self, action: Array) -> None:
        """Once the episode is over, the environment stays as it is and pays nothing more."""
        now, native = self.now, self.actions.native(action)
        if now.over:
            self.now = attrs.evolve(now, reward=0.0)
            return
        observation, reward, terminated, truncated, info = self.env.step(copy.copy(native))
        self.now = Progress(
            now.seed,
            now.used_starts,
            (*now.actions, native),
            copy.deepcopy(observation),
            np.asarray(reward, dtype=float).item(),
            _success(info),
            over=bool(terminated or truncated),
        )

    def save(self) -> Any:
        if not self.takes_snapshots:
            return self.now
        bare: Any = self.env.unwrapped
        physics = MujocoSnapshot.take(bare.model, bare.data) if runs_mujoco(bare) else None
        kept = {name: copy.copy(vars(bare)[name]) for name in _PYTHON_STATE if name in vars(bare)}
        return self.now, physics, kept, bare.np_random.bit_generator.state

    def restore(self, saved: Any) -> None:
        if self.takes_snapshots:
            bare: Any = self.env.unwrapped
            self.now, physics, kept, bare.np_random.bit_generator.state = saved
            if physics:
                physics.restore(bare.model, bare.data)
            vars(bare).update({name: copy.copy(value) for name, value in kept.items()})
        else:
            self.reset(saved.seed, saved.used_starts)
            for action in saved.actions:
                self.env.step(copy.copy(action))
            self.now = saved

    def reseed(self, seed: int) -> None:
        generator: Any = self.env.unwrapped.np_random
        if isinstance(generator, np.random.RandomState):  # As in DM Control.
            generator.seed(seed % 2**32)
        else:
            generator.bit_generator.state = type(generator.bit_generator)(seed).state

    def render_environment(self) -> Any:
        """What the environment's own `render()` gives."""
        self.prepare_to_render()
        saved, frame = self.save(), self.env.render()
        if self.takes_snapshots:
            self.restore(
                saved
            )  # Fetch recomputes its poses to draw, and aims its next step by them.
        return frame

    def prepare_to_render(self) -> None:
        if not self._has_drawn:
            self._render_first_frame()
        if viewer := self._viewer():
            viewer.make_context_current()  # Gymnasium assumes that no other context exists.

    def _render_first_frame(self) -> None:
        backend = select_gl() if mujoco_of(self.env) else None
        if not backend and find_spec("pygame"):
            for driver in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):
                os.environ.setdefault(driver, "dummy")
            import_quietly("pygame")
        # Gymnasium aims a free camera at the first scene it draws, so always draw seed 0 first.
        saved = self.save()
        self.reset(0)
        # Gymnasium's renderer knows macOS's backend only through GLFW.
        with mock.patch.dict(os.environ, MUJOCO_GL="glfw") if backend == "cgl" else nullcontext():
            self.env.render()
        self.restore(saved)
        self._has_drawn = True
        atexit.register(self.close)

    def _viewer(self) -> Any:
        return getattr(getattr(self.env.unwrapped, "mujoco_renderer", None), "viewer", None)

    def close(self) -> None:
        atexit.unregister(self.close)
        if self._has_drawn and (viewer := self._viewer()):
            # Left to the garbage collector, this would be freed in another renderer's context.
            viewer.make_context_current()
            viewer.con.free()
        self._has_drawn = False
        self.env.close()


def _shape(observation: Any) -> Any:
    if isinstance(observation, dict):
        return {key: _shape(value) for key, value in observation.items()}
    return len(observation) if isinstance(observation, tuple) else np.shape(observation)


def _success(info: dict[str, Any]) -> bool | None:
    return next((bool(info[key]) for key in ("is_success", "success") if key in info), None)
