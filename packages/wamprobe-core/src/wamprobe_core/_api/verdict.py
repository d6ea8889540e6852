"""The five questions about a model, and the rules by which metrics answer them."""

from collections.abc import Callable
from typing import Literal

import attrs

from .setup import Setup

Question = Literal["follows_action", "accurate", "chooses_well", "controls", "looks_right"]

QUESTIONS: dict[Question, str] = {
    "follows_action": "Does it follow the action?",
    "accurate": "Is it accurate?",
    "chooses_well": "Would it choose well?",
    "controls": "Can it control?",
    "looks_right": "Does it look right?",
}
"""Each question in words, in the order in which they are shown."""


@attrs.frozen(kw_only=True)
class Rule:
    """How one metric answers one question. Its card says which direction is better.

    The answer is yes if the whole interval is as good as `yes`, and unsure if a part of it is.
    Otherwise it is no if the value is no better than `no`, and else partly.
    """

    question: Question
    metric: str
    yes: float
    no: float
    says: str
    """The start of a sentence about the model, with a format field for `Answer.value`."""
    reference: str | None = None
    """A mark or a baseline. The limits are then shares of its value of the same metric."""
    priority: int = 0
    """Only the rules of the highest priority that has a value decide, and the worst answer wins."""
    by_part: bool = False
    """Whether a yes needs every group or camera too, as an overall value can hide a bad one."""
    stands_in: bool = False
    """Whether it may not answer yes if a metric of higher priority ran and has no value."""
    guard: bool = False
    """Whether it can only lower a yes. It then applies whatever its priority."""
    sampled: bool | None = None
    """True limits the rule to models with several samples, and False to models with one."""
    sums_columns: bool = False
    """Whether its metric adds up the state's columns, which needs their units to be known."""
    floor: str | None = None
    """The metric of a task's noise floor, which is subtracted from the value and the reference."""
    command: str = "run"
    """The command that computes the metric."""
    skip: "Callable[[Setup], str | None] | None" = None
    """Gives the reason why `command` cannot test this model, if it is not `run`."""


@attrs.frozen
class Answer:
    """The answer to one of the verdict's questions. `reference` and `yes` are its `Rule`'s."""

    answer: Literal["yes", "unsure", "partly", "no", "untested"]
    metric: str | None
    """The key that it rests on."""
    text: str
    """A sentence with one number, or the reason why the question is untested."""
    detail: str = ""
    """The metric's key, value and interval."""
    limit: str = ""
    """What a yes needs, in words."""
    value: float | None = None
    """The number in `text`: the metric's value, divided by the reference's if there is one."""
    reference: str | None = None
    yes: float | None = None
    command: str = ""
    """For an untested question, the command that would test it, if there is one."""
