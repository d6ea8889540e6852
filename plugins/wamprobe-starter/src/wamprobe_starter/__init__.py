"""First steps: the demo, scaffolds for plugins, and hints on what to install."""

from wamprobe_core import Factory, hookimpl


@hookimpl
def wamprobe_commands() -> list[Factory]:
    return [
        Factory(
            "demo", f"{__name__}._demo:demo", "Probe a video that looks right and moves wrong."
        ),
        Factory("new", f"{__name__}._new:new", "Write an installable plugin to start from."),
    ]


@hookimpl
def wamprobe_hints() -> list[Factory]:
    return [Factory("extras", f"{__name__}._hints:HINT", "the extra that brings a missing name")]
