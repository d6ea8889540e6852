"""What the findings share: named evidence per context, and some words."""

from collections.abc import Mapping

from wamprobe_core import Array, Estimate, Finding, Trial
from wamprobe_metrics_causal.plugin import SPACES, STATES, Space

FEWEST_CONTEXTS = 8
"""With fewer, no fault of positions is sought."""
Measured = Mapping[str, Array]
"""Arrays [C,...] by name."""


def judged(trial: Trial) -> list[Space]:
    """The model's kinds of output whose truth needs no further rendering."""
    setup = trial.setup
    is_rendered = set(setup.views) <= set(trial.chunk.views)
    spaces = [space for space in SPACES if not (setup.lacks([space.noun]) or space.skip(setup))]
    return [space for space in spaces if space is STATES or is_rendered]


def prefixed(prefix: str, measured: Measured) -> dict[str, Array]:
    return {f"{prefix}/{name}": array for name, array in measured.items()}


def under(prefix: str, measured: Measured) -> dict[str, Array]:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {key.removeprefix(start): a for key, a in measured.items() if key.startswith(start)}


def too_few(text: str, evidence: Mapping[str, Estimate] | None = None) -> Finding:
    return Finding(
        "too-few-contexts",
        text,
        evidence or {},
        check_next="Run it on more contexts; 50 settle most faults.",
    )


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
