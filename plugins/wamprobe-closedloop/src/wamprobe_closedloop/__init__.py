"""Control with the model in the loop: `wamprobe closed-loop`, or `closed_loop` from Python."""

from wamprobe import Factory, hookimpl

from ._cards import CARDS
from ._contract import Contract
from ._evaluation import closed_loop

__all__ = ["CARDS", "Contract", "closed_loop"]


@hookimpl
def wamprobe_commands() -> list[Factory]:
    summary = "Control a task with each model in the loop."
    return [Factory("closed-loop", f"{__name__}._command:closed_loop", summary)]


@hookimpl
def wamprobe_rules() -> list[Factory]:
    return [Factory("closed-loop", f"{__name__}._verdict:RULES")]
