"""What the borrowed effect says of a model, as the verdict's answer."""

from collections.abc import Iterator, Sequence
from functools import partial

from wamprobe_core import Reader
from wamprobe_core.plugin import Rule

from ._effects import is_flow
from ._metrics import FIT

_FOLLOWS, _ALIGNED, _IGNORES = 0.8, 0.7, 0.2
_FOLLOWS_IN_FLOW = 0.6
"""It is lower because flow also counts pushed objects, whose motion depends on the start."""


def rules(readers: Sequence[Reader]) -> Iterator[Rule]:
    """The answer rests on the borrowed effect alone, as guessing can win any other test."""
    for reader in (None, *readers):
        by_flow, prefix = is_flow(reader), f"{reader.name}_" if reader else ""
        priority = 20 if by_flow else 25 if reader else 30
        rule = partial(Rule, question="follows_action", no=_IGNORES, priority=priority)
        yield rule(
            metric=f"{prefix}borrowed_effect_gain",
            yes=_FOLLOWS_IN_FLOW if by_flow else _FOLLOWS,
            says="Actions from elsewhere in the episode have {:.0%} of their true effect",
            by_part=True,
        )
        # Motion along one axis alone reaches any gain, if it is large enough.
        yield rule(
            metric=f"{prefix}borrowed_effect_direction",
            yes=_FOLLOWS_IN_FLOW if by_flow else _ALIGNED,
            says="Its effects' cosine with the true ones is {:.0%} of the best this log allows",
            reference=FIT,
        )
