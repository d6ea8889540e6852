"""Gymnasium simulators as WAMProbe tasks. Importing this loads no simulator."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from wamprobe_core import Factory, hookimpl
from wamprobe_core.plugin import lazy_exports

from ._gl import select_gl
from ._seeding import global_seed
from ._snapshot import MujocoSnapshot

if TYPE_CHECKING:
    from ._gym_task import GymTask
    from ._renderer import Renderer

__all__ = ["GymTask", "MujocoSnapshot", "Renderer", "global_seed", "select_gl"]
__getattr__ = lazy_exports(__name__, GymTask="_gym_task", Renderer="_renderer")

_READY_MADE = {
    "reacher": ("_reacher:Reacher", "a two-link arm reaches for a target (MuJoCo)"),
    "pusher": ("_pusher:Pusher", "a 7-joint arm pushes a cylinder, by torques (MuJoCo)"),
    "pusht": ("_pusht:PushT", "a disc pushes a T-shaped block into place (pymunk)"),
    "fetch-push": ("_fetch_push:FetchPush", "a Fetch arm pushes a cube to a target (MuJoCo)"),
    "fetch-pick": ("_fetch_pick:FetchPick", "a Fetch arm carries a cube to a target (MuJoCo)"),
}
_READY_MADE_NEEDS = ("mujoco", "gymnasium_robotics", "gym_pusht")
_GENERIC = {"gym": ("_gym_task:GymTask", "any Gymnasium environment: gym,id=<EnvId>")}


@hookimpl
def wamprobe_tasks() -> list[Factory]:
    """The ready-made tasks are listed where the extra that pins their simulators is installed."""
    tasks = _READY_MADE | _GENERIC if all(map(find_spec, _READY_MADE_NEEDS)) else _GENERIC
    return [Factory(name, f"{__name__}.{where}", text) for name, (where, text) in tasks.items()]
