"""An episode of any Gymnasium environment that can be saved, restored and drawn."""

import atexit
import copy
import os
from collections.abc import Callable
from contextlib import nullcontext
from importlib.util import find_spec
from typing import Any
from unittest import mock

import attrs
import numpy as np

from wamprobe_core import Array, UsageError

from ._environment import Env, draws_with_mujoco, runs_mujoco
from ._gl import select_gl
from ._imports import import_quietly
from ._snapshot import MujocoSnapshot

_PYTHON_STATE = ("goal", "state", "steps_beyond_terminated", "last_u")
"""The attributes in which Fetch and the classic-control environments keep their state."""


@attrs.frozen(eq=False)
class Progress:
    """The seed and the actions that led here, and what the last step returned."""

    seed: int
    placed: bool
    """Whether the user's `starts` followed the reset."""
    actions: tuple[Any, ...]
    observation: Any
    reward: float = 0.0
    success: bool | None = None
    """None if the environment does not say."""
    over: bool = False


class ReplayEpisode:
    """Restores by resetting with the same seed and replaying the actions."""

    def __init__(self, env: Env, starts: Callable[[Env, np.random.Generator], Any] | None) -> None:
        self.env, self._starts = env, starts
        self._has_drawn = False
        self.reset(0)

    def reset(self, seed: int, placed: bool = False) -> None:
        if callable(older_way := getattr(self.env.unwrapped, "seed", None)):
            older_way(seed)  # Meta-World ignores the seed that its reset is given.
        result = self.env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise UsageError("the environment's reset() must return (observation, info)")
        observation, success = result[0], _success(result[1])
        if placed and self._starts:
            observation = self._starts(self.env, np.random.default_rng(seed))
            if observation is None or _shape(observation) != _shape(result[0]):
                raise UsageError("starts must return the observation of the start that it made")
            success = None if success is None else False
        self.now = Progress(seed, placed, (), copy.deepcopy(observation), success=success)

    def step(self, action: Any) -> None:
        """Once the episode is over, the environment stays as it is and pays nothing more."""
        now = self.now
        if now.over:
            self.now = attrs.evolve(now, reward=0.0)
            return
        observation, reward, terminated, truncated, info = self.env.step(copy.copy(action))
        self.now = Progress(
            now.seed,
            now.placed,
            (*now.actions, action),
            copy.deepcopy(observation),
            np.asarray(reward, dtype=float).item(),
            _success(info),
            over=bool(terminated or truncated),
        )

    def save(self) -> Any:
        return self.now

    def restore(self, saved: Any) -> None:
        self.reset(saved.seed, saved.placed)
        for action in saved.actions:
            self.env.step(copy.copy(action))
        self.now = saved

    def reseed(self, seed: int) -> None:
        """Give the environment other random numbers from here on."""
        generator: Any = self.env.unwrapped.np_random
        if isinstance(generator, np.random.RandomState):  # As in DM Control.
            generator.seed(seed % 2**32)
        else:
            generator.bit_generator.state = type(generator.bit_generator)(seed).state

    def draw(self) -> Array:
        """The environment's own picture, [H,W,3]."""
        self.get_ready_to_draw()
        frame = np.asarray(self.env.render())
        if frame.dtype != np.uint8 or frame.shape[2:] != (3,):
            raise UsageError(
                f"the environment's render() must give uint8 [H,W,3], not {frame.dtype} "
                f"{list(frame.shape)}; or run without frames, with frames=false"
            )
        return frame

    def get_ready_to_draw(self) -> None:
        if not self._has_drawn:
            self._start_drawing()
        if viewer := self._viewer():
            viewer.make_context_current()  # Gymnasium assumes that no other context exists.

    def _start_drawing(self) -> None:
        backend = None
        if draws_with_mujoco(self.env):
            backend = select_gl()
        elif find_spec("pygame"):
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


class SnapshotEpisode(ReplayEpisode):
    """Restores from a copy of MuJoCo's state, a few attributes and the random generator."""

    def save(self) -> Any:
        bare: Any = self.env.unwrapped
        physics = MujocoSnapshot.take(bare.model, bare.data) if runs_mujoco(bare) else None
        kept = {name: copy.copy(vars(bare)[name]) for name in _PYTHON_STATE if name in vars(bare)}
        return self.now, physics, kept, bare.np_random.bit_generator.state

    def restore(self, saved: Any) -> None:
        bare: Any = self.env.unwrapped
        self.now, physics, kept, bare.np_random.bit_generator.state = saved
        if physics:
            physics.restore(bare.model, bare.data)
        vars(bare).update({name: copy.copy(value) for name, value in kept.items()})

    def draw(self) -> Array:
        saved = self.save()
        frame = super().draw()
        self.restore(saved)  # Fetch recomputes its poses to draw, and aims its next step from them.
        return frame


def _shape(observation: Any) -> Any:
    if isinstance(observation, dict):
        return {key: _shape(value) for key, value in observation.items()}
    return len(observation) if isinstance(observation, tuple) else np.shape(observation)


def _success(info: dict[str, Any]) -> bool | None:
    return next((bool(info[key]) for key in ("is_success", "success") if key in info), None)
