"""Control with a model in the loop, and policies that run inside a model."""

from typing import TYPE_CHECKING

from wamprobe_core import Factory, hookimpl
from wamprobe_core.plugin import lazy_exports

if TYPE_CHECKING:
    from ._cards import CARDS
    from ._evaluation import closed_loop, judge_policies
    from ._text import format_judgement

__all__ = ["CARDS", "closed_loop", "format_judgement", "judge_policies"]
__getattr__ = lazy_exports(
    __name__,
    CARDS="_cards",
    closed_loop="_evaluation",
    format_judgement="_text",
    judge_policies="_evaluation",
)


@hookimpl
def wamprobe_commands() -> list[Factory]:
    control = "Control a task with each model in the loop."
    judge = "Compare policies' success inside a model with their true success."
    return [
        Factory("closed-loop", f"{__name__}._commands:closed_loop", control),
        Factory("judge-policies", f"{__name__}._commands:judge_policies", judge),
    ]


@hookimpl
def wamprobe_rules() -> list[Factory]:
    return [Factory("closed-loop", f"{__name__}._verdict:RULES")]
