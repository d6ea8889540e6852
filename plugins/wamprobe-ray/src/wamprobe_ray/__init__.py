"""The `ray` executor."""

from wamprobe_core import Factory, hookimpl


@hookimpl
def wamprobe_executors() -> list[Factory]:
    return [Factory("ray", f"{__name__}._executor:RayExecutor", "Actors on a Ray cluster.")]
