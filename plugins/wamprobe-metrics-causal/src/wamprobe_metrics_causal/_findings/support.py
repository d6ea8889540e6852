"""Evidence per context, and the rule for when it supports a claim."""

import functools
import math
from collections.abc import Mapping

import attrs
import numpy as np

from wamprobe import Array, Estimate, Finding, estimate

from .._effects import divide

Measured = Mapping[str, Array]
"""Arrays [C,...] by name."""

FEWEST = 5
"""Contexts that any one claim must rest on."""
LEVEL = 0.99
"""Of the intervals that decide. Several claims are tried on each model, so it is above 95%."""
NOISE = 0.06
"""An error per coordinate up to this share of the true separation needs no explanation."""


def prefixed(prefix: str, measured: Measured) -> dict[str, Array]:
    return {f"{prefix}/{name}": array for name, array in measured.items()}


def under(prefix: str, measured: Measured) -> dict[str, Array]:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {key.removeprefix(start): a for key, a in measured.items() if key.startswith(start)}


@attrs.frozen(eq=False, slots=False)
class Quantity:
    """A mean or a ratio of sums over contexts. Comparisons with no contexts are false."""

    values: Array
    """[C], NaN where undefined."""
    weights: Array | None = None
    is_share: bool = False

    @functools.cached_property
    def count(self) -> int:
        return int((~np.isnan(self.values)).sum())

    @functools.cached_property
    def value(self) -> float:
        defined = ~np.isnan(self.values)
        weights = None if self.weights is None else self.weights[defined]
        return float(np.average(self.values[defined], weights=weights)) if self.count else math.nan

    @functools.cached_property
    def interval(self) -> tuple[float, float]:
        found = self.estimate(LEVEL).ci if self.count >= FEWEST else None
        return found or (-math.inf, math.inf)

    def above(self, size: float, surely: float) -> bool:
        """Whether the value reaches `size`, and its whole interval is above `surely`."""
        return self.value >= size and self.interval[0] > surely

    def below(self, size: float, surely: float) -> bool:
        return self.value <= size and self.interval[1] < surely

    def near(self, null: float, size: float, surely: float) -> bool:
        """Whether it is surely within `surely` of `null`, and not clearly beyond `size`."""
        if not abs(self.value - null) < surely:
            return False
        low, high = self.interval
        compatible = abs(self.value - null) <= size or low <= null <= high
        return compatible and null - surely < low and high < null + surely

    def estimate(self, level: float = 0.95) -> Estimate:
        """For a finding's evidence: it counts only the contexts that have a value."""
        bounds = (0, 1) if self.is_share else (None, None)
        found = estimate(
            self.values, self.weights, bounds=bounds, bounded=self.is_share, level=level
        )
        return attrs.evolve(found, undefined=0)

    def root(self) -> Estimate:
        """The estimate of a squared length, as a length."""
        squared = self.estimate()
        assert squared.value is not None and squared.ci is not None
        low, value, high = np.sqrt(np.maximum([squared.ci[0], squared.value, squared.ci[1]], 0))
        return attrs.evolve(squared, value=float(value), ci=(float(low), float(high)))


def ratio(top: Array, bottom: Array) -> Quantity:
    """The ratio of sums, over the contexts with a positive `bottom[C]`."""
    return Quantity(divide(top, bottom, bottom > 0), bottom)


def too_few(text: str, evidence: Mapping[str, Estimate] | None = None) -> Finding:
    return Finding(
        "too-few-contexts",
        text,
        evidence or {},
        check_next="Run it on more contexts; 50 settle most faults.",
    )


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
