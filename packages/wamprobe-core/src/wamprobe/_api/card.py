"""The card that says what a metric means. Docs and reports are generated from it."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

import attrs

from .._base.errors import UsageError
from .setup import REQUIREMENTS

ORDER = re.compile(r"(\S+) (>|>=|=) (\S+)")


@attrs.frozen(kw_only=True)
class MetricCard:
    name: str
    definition: str
    requires: tuple[str, ...]
    """Entries of `REQUIREMENTS`."""
    unit: str
    """Empty for a pure number; "position" stands for the unit of the task's position groups."""
    range: tuple[float | None, float | None]
    direction: Literal["higher", "lower", "one", "none"]
    """What is better. "one" means nearer to 1; "none" is never ranked or gated on."""
    misleads: str
    reference_order: tuple[str, ...]
    """Claims such as "oracle > copy-last" (is better than), with >, >= or =, between reference
    models or numbers."""
    interval: Literal["bounded", "unbounded", "none"] = "bounded"
    """"bounded" where values pile up at the ends of the range."""
    aggregation: str = "mean over contexts"
    headline: bool = False
    """Whether overviews that have room for a few metrics show this one."""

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
            problem = "needs reference orders such as 'oracle > copy-last'"
        if problem:
            raise UsageError(f"the card of metric {self.name!r} {problem}")

    def badness(self, value: Any) -> Any:
        """A number or array that grows as `value` gets worse."""
        if self.direction == "one":
            return abs(value - 1)
        return -value if self.direction == "higher" else value

    def to_dict(self) -> dict[str, Any]:
        return attrs.asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        fields = {name: data[name] for name in attrs.fields_dict(cls) if name in data}
        tuples = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
        return cls(**{**fields, **tuples})
