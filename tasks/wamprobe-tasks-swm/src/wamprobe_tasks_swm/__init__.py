"""stable-worldmodel's environments as WAMProbe tasks. Importing this loads no simulator."""

from wamprobe_core import Factory, hookimpl

_TASKS = {
    "swm-pusht": ("_pusht:SwmPushT", "stable-worldmodel's PushT, with relative actions"),
    "swm-tworoom": ("_tworoom:TwoRoom", "stable-worldmodel's TwoRoom: a dot, a wall and a door"),
}


@hookimpl
def wamprobe_tasks() -> list[Factory]:
    return [Factory(name, f"{__name__}.{where}", text) for name, (where, text) in _TASKS.items()]
