"""Gymnasium simulators as WAMProbe tasks. Importing this loads no simulator."""

from wamprobe import Factory, hookimpl

from ._gl import select_gl
from ._snapshot import MujocoSnapshot

__all__ = ["MujocoSnapshot", "select_gl"]

_TASKS = {
    "reacher": ("_reacher:Reacher", "a two-link arm reaches for a target (MuJoCo)"),
    "pusher": ("_pusher:Pusher", "a 7-joint arm pushes a cylinder, by torques (MuJoCo)"),
    "pusht": ("_pusht:PushT", "a disc pushes a T-shaped block into place (pymunk)"),
    "fetch-push": ("_fetch_push:FetchPush", "a Fetch arm pushes a cube to a target (MuJoCo)"),
    "fetch-pick": ("_fetch_pick:FetchPick", "a Fetch arm carries a cube to a target (MuJoCo)"),
}


@hookimpl
def wamprobe_tasks() -> list[Factory]:
    return [Factory(name, f"{__name__}.{where}", text) for name, (where, text) in _TASKS.items()]
