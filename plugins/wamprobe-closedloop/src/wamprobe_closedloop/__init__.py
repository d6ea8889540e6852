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
def wamprobe_findings() -> list[Factory]:
    summary = "control that is no better than random, and tasks that cannot tell"
    build = f"{__name__}._findings:DIAGNOSIS"
    return [Factory("control", build, summary, packs=("closed_loop_oracle_gap",))]


@hookimpl
def wamprobe_rules() -> list[Factory]:
    return [Factory("closed-loop", f"{__name__}._verdict:RULES")]
