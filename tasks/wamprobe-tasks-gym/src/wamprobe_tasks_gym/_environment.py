"""Builds and inspects a user's Gymnasium environment."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from wamprobe_core import UsageError, load_attribute

from ._gl import select_gl
from ._imports import import_mujoco, import_quietly
from ._seeding import global_seed

Env = gymnasium.Env[Any, Any]

# A snapshot holds all the state of these. Other classes may keep more in Python, which a check
# could miss, so they are replayed.
_SNAPSHOT_MODULES = (
    "gymnasium.envs.classic_control.",
    "gymnasium.envs.mujoco.",
    "gymnasium_robotics.envs.fetch.",
)
_STATELESS_WRAPPERS = (OrderEnforcing, PassiveEnvChecker, TimeLimit)
_NAMESPACES = {"dm_control": "shimmy", "Meta-World": "metaworld"}
"""The package that registers each of these prefixes of an id."""


def prepare_drawing() -> None:
    """Choose an OpenGL backend before DM Control is imported; its default needs a display."""
    if "dm_control" not in sys.modules and find_spec("dm_control"):
        select_gl(required=False)


def build(env_id: str | None, make: Any, arguments: Mapping[str, Any]) -> Env:
    """The environment that `env_id` names, or that `make` builds or is."""
    if env_id:
        return _from_id(env_id, arguments)
    env = make(**arguments) if callable(make) else make
    if not isinstance(env, gymnasium.Env):
        raise UsageError(f"make must give one gymnasium.Env, not {type(env).__name__}")
    return env


@global_seed(0)  # Meta-World draws its goals as it is made, and each process must get the same.
def _from_id(env_id: str, arguments: Mapping[str, Any]) -> Env:
    """Make `EnvId`. A prefix `file.py:` or `module:` names code to import that registers it."""
    location, _, name = env_id.rpartition(":")
    if location:
        load_attribute(f"{location}:__name__")
    known = gymnasium.registry.get(name)
    if find_spec("mujoco") and (not known or "mujoco" in str(known.entry_point)):
        import_mujoco()
    if not (location or known):
        _register(name)
    make = functools.partial(gymnasium.make, name, disable_env_checker=True, **arguments)
    try:
        env = make()
        if env.render_mode is None and "rgb_array" in env.metadata.get("render_modes", ()):
            with contextlib.suppress(TypeError):  # Its class takes no `render_mode`.
                without_camera, env = env, make(render_mode="rgb_array")
                without_camera.close()
    except gymnasium.error.UnregisteredEnv as error:
        raise UsageError(
            f"{str(error).strip()} If your own code registers it, write id=my_file.py:{name}"
        ) from None
    except gymnasium.error.Error as error:
        raise UsageError(f"cannot make {name}: {error}") from None
    except TypeError as error:
        if any(f"keyword argument {key!r}" in str(error) for key in arguments):
            raise UsageError(f"{name}: {str(error).partition(' was raised')[0]}") from None
        raise
    return env


def _register(name: str) -> None:
    """Import the packages that may register this id."""
    needed = _NAMESPACES.get(name.partition("/")[0])
    if needed and not find_spec(needed):
        raise UsageError(f"{name} needs the package {needed}, which is not installed")
    for package in filter(find_spec, [needed] if needed else ["gymnasium_robotics", "gym_pusht"]):
        import_quietly(package)


def wrappers(env: Env) -> Iterator[Env]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def lift_time_limit(env: Env) -> int | None:
    """Remove the time limit and return it. It would cut short the branches of late contexts."""
    limits = []
    for wrapper in wrappers(env):
        if "_max_episode_steps" in (own := vars(wrapper)):  # ManiSkill has its own class for this.
            limits.append(own.setdefault("_lifted_limit", own["_max_episode_steps"]))
            own["_max_episode_steps"] = sys.maxsize
    return min(limits, default=None)


def runs_mujoco(env: Env) -> bool:
    mujoco = sys.modules.get("mujoco")
    return mujoco is not None and isinstance(getattr(env.unwrapped, "data", None), mujoco.MjData)


def mujoco_of(env: Env) -> tuple[Any, Any] | None:
    """The environment's `MjModel` and `MjData`, if it has them."""
    bare: Any = env.unwrapped
    if runs_mujoco(env):
        return bare.model, bare.data
    if "dm_control" in sys.modules and hasattr(bare, "physics"):
        return bare.physics.model.ptr, bare.physics.data.ptr
    return None


def has_exact_snapshots(env: Env) -> bool:
    """Whether a snapshot is known to hold the environment's whole state."""
    known = type(env.unwrapped).__module__.startswith(_SNAPSHOT_MODULES)
    return known and all(type(wrapper) in _STATELESS_WRAPPERS for wrapper in wrappers(env))
