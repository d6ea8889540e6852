"""Sizes past which a request is refused before anything is allocated."""

import numbers

from .errors import UsageError

LIMITS = {
    "contexts": 1_000_000,
    "branches": 1024,
    "horizon": 4096,
    "frame side": 4096,
    "history": 64,
    "history steps": 1024,
    "samples": 1000,
    "workers": 1024,
}
"""The largest value of each size, by its name in messages."""
MAX_CONTEXT_BYTES = 8 * 2**30


def check_limit(name: str, value: int, minimum: int = 1) -> None:
    """Refuse a count that is no whole number, below `minimum` or above `LIMITS[name]`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise UsageError(f"{name} must be a whole number, not {value!r}")
    if not minimum <= value <= LIMITS[name]:
        raise UsageError(f"{name} must be between {minimum} and {LIMITS[name]:,}, not {value:,}")
