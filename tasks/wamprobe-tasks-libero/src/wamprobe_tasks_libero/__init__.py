"""The LIBERO benchmark as a WAMProbe task."""

from wamprobe_core import Factory, hookimpl


@hookimpl
def wamprobe_tasks() -> list[Factory]:
    summary = "a Panda arm follows an instruction; suite=spatial|object|goal|10, task=0..9"
    return [Factory("libero", f"{__name__}._task:Libero", summary)]
