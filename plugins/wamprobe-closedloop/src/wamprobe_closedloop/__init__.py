"""Control with the model in the loop: `wamprobe closed-loop`, or `closed_loop` from Python."""

from wamprobe import Factory, hookimpl

from .cards import CARDS
from .contract import Contract
from .evaluation import closed_loop

__all__ = ["CARDS", "Contract", "closed_loop"]


@hookimpl
def wamprobe_commands() -> list[Factory]:
    summary = "Control a task with each model in the loop."
    return [Factory("closed-loop", f"{__name__}.command:closed_loop", summary)]
