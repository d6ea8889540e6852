"""The card that says what a metric means. Docs and reports are generated from it."""

import re
from typing import Any, Literal, get_args

import attrs

from .._base.errors import UsageError
from .setup import REQUIREMENTS
from .verdict import Question

ORDER = re.compile(r"(\S+) (>|>=|=) (\S+)")


@attrs.frozen(kw_only=True)
class MetricCard:
    """What a metric means, what it requires and how it can mislead."""

    name: str
    definition: str
    requires: tuple[str, ...]
    """What the model and the task must have, such as "states" or "scorer"."""
    unit: str = ""
    """Empty for a pure number; "position" stands for the unit of the task's position groups."""
    range: tuple[float | None, float | None]
    direction: Literal["higher", "lower", "one", "none"]
    """What is better. "one" means nearer to 1; "none" is never ranked or gated on."""
    misleads: str
    reference_order: tuple[str, ...] = ()
    """Claims such as "A > B" (A is better than B), with >, >= or =, between reference models or
    numbers."""
    interval: Literal["bounded", "unbounded", "none"] = "bounded"
    """"bounded" where values pile up at the ends of the range."""
    aggregation: str = "mean over contexts"
    headline: bool = False
    """Whether overviews that have room for a few metrics show this one."""
    version: int = 1
    """The version of the definition. Values of two versions are never paired."""
    family: str = ""
    """The heading under which reports show it, in words."""
    question: Question | None = None
    """The question about a model that it helps to answer."""
    against: str | None = None
    """Another metric with the same parts. Reports plot this one against it, part by part."""

    def __attrs_post_init__(self) -> None:
        problem = None
        if not (self.name and self.definition and self.misleads and self.aggregation):
            problem = "needs a name, a definition, an aggregation and how it can mislead"
        elif unknown := set(self.requires) - set(REQUIREMENTS):
            problem = f"requires {sorted(unknown)}; choose from {', '.join(REQUIREMENTS)}"
        elif self.direction not in ("higher", "lower", "one", "none"):
            problem = "needs the direction higher, lower, one or none"
        elif self.interval not in ("bounded", "unbounded", "none"):
            problem = "needs the interval bounded, unbounded or none"
        elif not all(map(ORDER.fullmatch, self.reference_order)):
            problem = "needs reference orders of the form 'MODEL > MODEL'"
        elif not isinstance(self.version, int) or self.version < 1:
            problem = "needs a version of 1 or more"
        elif self.question not in (None, *get_args(Question)):
            problem = f"needs one of the questions {', '.join(get_args(Question))}, or none"
        if problem:
            raise UsageError(f"the card of metric {self.name!r} {problem}")

    def badness(self, value: Any) -> Any:
        """A number or array that grows as `value` gets worse."""
        if self.direction == "one":
            return abs(value - 1)
        return -value if self.direction == "higher" else value
