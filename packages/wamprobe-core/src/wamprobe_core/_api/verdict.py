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
    """The start of a sentence about the model, with a format field for the value. Where there
    is a `reference`, that is the value over the reference's."""
    reference: str | None = None
    """A mark or a baseline. The limits are then shares of its value of the same metric."""
    priority: int = 0
    """Only the rules of the highest priority that has a value decide, and the worst answer wins."""
    by_part: bool = False
    """Whether a yes needs every group or camera too, since a right arm hides a frozen object."""
    stands_in: bool = False
    """Whether it gives no yes where a metric of a higher priority was tried and has no value."""
    guard: bool = False
    """Whether it only takes a yes away. It counts at any priority, if its value falls short."""
    sampled: bool | None = None
    """True for a rule on models with several samples alone, and False for one on the others."""
    floor: str | None = None
    """The metric of the error that a noisy task leaves. It is taken off this one and the
    reference's."""
    command: str = "run"
    """The command that computes the metric."""
    skip: "Callable[[Setup], str | None] | None" = None
    """For a metric that only its own command has: why that command cannot test this model."""


@attrs.frozen
class Answer:
    """The answer to one of the verdict's questions."""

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
    """The number in `text`: the metric's value, over the reference's if the rule has one."""
    reference: str | None = None
    """As in `Rule`."""
    yes: float | None = None
    """As in `Rule`."""
    command: str = ""
    """For an untested question, the command that would test it, if there is one."""
