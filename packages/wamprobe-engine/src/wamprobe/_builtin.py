"""The engine's own commands and executor, registered through the same hooks as a plugin's."""

from wamprobe_core import Factory, hookimpl


@hookimpl
def wamprobe_commands() -> list[Factory]:
    return [
        Factory("run", "wamprobe.cli._run:run", "Probe models on a task."),
        Factory("report", "wamprobe.cli._report:report", "Rebuild a run's reports."),
        Factory("compare", "wamprobe.cli._compare:compare", "Compare two runs, and gate on it."),
        Factory("check", "wamprobe.cli._check:check", "Check a task or an adapter."),
        Factory("list-plugins", "wamprobe.cli._plugins:list_plugins", "Show what is installed."),
    ]


@hookimpl
def wamprobe_executors() -> list[Factory]:
    return [Factory("local", "wamprobe._engine.executors:Local", "This process, or local workers.")]
