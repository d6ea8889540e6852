"""Making a user's Gymnasium environment, and what can be told from it."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from wamprobe import UsageError, load_attribute

from ._imports import import_mujoco, import_quietly

Env = gymnasium.Env[Any, Any]

# These keep nothing outside MuJoCo but a goal. Any other class might, in ways no check meets.
_PURE_MUJOCO = ("gymnasium.envs.mujoco.", "gymnasium_robotics.envs.fetch.")
_STATELESS_WRAPPERS = (OrderEnforcing, PassiveEnvChecker, TimeLimit)


def from_id(env_id: str, arguments: Mapping[str, Any]) -> Env:
    """`EnvId`, or `file.py:EnvId` or `module:EnvId` where importing that registers it."""
    location, _, name = env_id.rpartition(":")
    if location:
        load_attribute(f"{location}:__name__")
    elif name not in gymnasium.registry:
        import_mujoco()
        for package in ("gymnasium_robotics", "gym_pusht"):
            import_quietly(package)
    try:
        if name in gymnasium.registry and "mujoco" in str(gymnasium.spec(name).entry_point):
            import_mujoco()
        env = gymnasium.make(name, disable_env_checker=True, **arguments)
        if env.render_mode is None and "rgb_array" in env.metadata.get("render_modes", ()):
            return _drawing(env, name, arguments)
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


def _drawing(env: Env, name: str, arguments: Mapping[str, Any]) -> Env:
    """The same environment with a camera, unless its class only inherited the claim to one."""
    try:
        drawing = gymnasium.make(
            name, disable_env_checker=True, **{**arguments, "render_mode": "rgb_array"}
        )
    except TypeError:
        return env
    env.close()
    return drawing


def from_factory(make: Any, arguments: Mapping[str, Any]) -> Env:
    env = make(**arguments) if callable(make) else make
    if not isinstance(env, gymnasium.Env):
        raise UsageError(f"make must give one gymnasium.Env, not {type(env).__name__}")
    return env


def wrappers(env: Env) -> Iterator[Env]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def lift_time_limit(env: Env) -> None:
    """A time limit is no part of the dynamics, and would end branches by their context's age."""
    for wrapper in wrappers(env):
        if isinstance(wrapper, TimeLimit):
            wrapper._max_episode_steps = sys.maxsize


def runs_mujoco(env: Env) -> bool:
    mujoco = sys.modules.get("mujoco")
    return mujoco is not None and isinstance(getattr(env.unwrapped, "data", None), mujoco.MjData)


def is_pure_mujoco(env: Env) -> bool:
    """Whether a MuJoCo snapshot is known to hold all of its state."""
    known = type(env.unwrapped).__module__.startswith(_PURE_MUJOCO)
    bare = all(type(wrapper) in _STATELESS_WRAPPERS for wrapper in wrappers(env))
    return known and bare and runs_mujoco(env)
