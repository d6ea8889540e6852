"""Many models on many tasks, and the table and figures of a paper."""

from wamprobe_core import Factory, hookimpl


@hookimpl
def wamprobe_commands() -> list[Factory]:
    summaries = {
        "bench": "Probe every model on every task of a suite.",
        "table": "Make one table, and figures, of several runs.",
    }
    return [Factory(name, f"{__name__}._command:{name}", text) for name, text in summaries.items()]
