"""The entry point."""

from wamprobe import Factory, hookimpl


@hookimpl
def wamprobe_commands() -> list[Factory]:
    return [
        Factory(
            "export",
            "wamprobe_files._commands:export",
            "Write a suite, to predict elsewhere or to train on.",
        ),
        Factory("score", "wamprobe_files._commands:score", "Probe models from saved predictions."),
    ]
