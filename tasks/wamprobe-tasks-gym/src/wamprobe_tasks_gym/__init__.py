"""Gymnasium simulators as WAMProbe tasks. Importing this loads no simulator."""

from typing import TYPE_CHECKING, Any

from wamprobe import Factory, hookimpl

from ._gl import select_gl
from ._snapshot import MujocoSnapshot

if TYPE_CHECKING:
    from ._gym_task import GymTask

__all__ = ["GymTask", "MujocoSnapshot", "select_gl"]

_TASKS = {
    "reacher": ("_reacher:Reacher", "a two-link arm reaches for a target (MuJoCo)"),
    "pusher": ("_pusher:Pusher", "a 7-joint arm pushes a cylinder, by torques (MuJoCo)"),
    "pusht": ("_pusht:PushT", "a disc pushes a T-shaped block into place (pymunk)"),
    "fetch-push": ("_fetch_push:FetchPush", "a Fetch arm pushes a cube to a target (MuJoCo)"),
    "fetch-pick": ("_fetch_pick:FetchPick", "a Fetch arm carries a cube to a target (MuJoCo)"),
    "gym": ("_gym_task:GymTask", "any Gymnasium environment: gym,id=<EnvId>"),
}


def __getattr__(name: str) -> Any:
    if name != "GymTask":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._gym_task import GymTask

    return GymTask


@hookimpl
def wamprobe_tasks() -> list[Factory]:
    return [Factory(name, f"{__name__}.{where}", text) for name, (where, text) in _TASKS.items()]
