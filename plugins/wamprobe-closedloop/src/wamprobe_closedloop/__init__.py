"""Control with a model in the loop, and policies that run inside a model."""

from wamprobe_core import Factory, hookimpl

from . import _cards
from ._contract import Contract
from ._evaluation import closed_loop
from ._judging import cards as _judging_cards
from ._judging.evaluation import judge_policies
from ._judging.text import format_judgement

__all__ = ["CARDS", "Contract", "closed_loop", "format_judgement", "judge_policies"]

CARDS = (*_cards.CARDS, *_judging_cards.CARDS)


@hookimpl
def wamprobe_commands() -> list[Factory]:
    control = "Control a task with each model in the loop."
    judge = "Compare policies' success inside a model with their true success."
    return [
        Factory("closed-loop", f"{__name__}._command:closed_loop", control),
        Factory("judge-policies", f"{__name__}._judging.command:judge_policies", judge),
    ]


@hookimpl
def wamprobe_rules() -> list[Factory]:
    return [Factory("closed-loop", f"{__name__}._verdict:RULES")]
