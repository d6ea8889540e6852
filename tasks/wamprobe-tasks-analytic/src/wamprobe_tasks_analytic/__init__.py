"""Small 2-D tasks with exact dynamics, vectorised over contexts."""

from wamprobe_core import Factory, hookimpl


@hookimpl
def wamprobe_tasks() -> list[Factory]:
    tasks = [
        ("pointmass", "pointmass:PointMass", "a point that moves by its action"),
        ("blockpush", "blockpush:BlockPush", "approach a block; contact moves it"),
        ("gripper-catch", "catch:GripperCatch", "align with a falling ball, and close on it"),
        ("occluded-object", "occluded:OccludedObject", "stop a ball that rolls behind a screen"),
    ]
    return [Factory(name, f"{__name__}._{build}", summary) for name, build, summary in tasks]
