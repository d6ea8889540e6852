"""What the findings share: named evidence per context, and some words."""

from collections.abc import Mapping

from wamprobe_core import Array, Estimate, Finding

FEWEST_CONTEXTS = 8
"""With fewer, no fault of positions is sought."""
Measured = Mapping[str, Array]
"""Arrays [C,...] by name."""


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
