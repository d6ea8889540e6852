"""The one standard of evidence for findings: when values per context support a claim."""

import functools
import math

import attrs
import numpy as np

from wamprobe.plugin import estimate
from wamprobe_core import Array, Estimate
from wamprobe_core.plugin import MIN_SAMPLES

LEVEL = 0.99
"""The level of the intervals that decide. It is above 95%, as several claims are tried."""


@attrs.frozen(eq=False, slots=False)
class Quantity:
    """A mean or a ratio of sums over contexts. Comparisons with too few contexts are false."""

    values: Array
    """[C], NaN where undefined."""
    weights: Array | None = None
    """[C], for a ratio of sums."""
    is_share: bool = False
    episodes: Array | None = None
    """Labels of the contexts that count as one sample together. They may go on past C."""

    @property
    def _labels(self) -> Array | None:
        return None if self.episodes is None else self.episodes[: len(self.values)]

    @classmethod
    def ratio(cls, top: Array, bottom: Array, episodes: Array | None = None) -> "Quantity":
        """The ratio of sums, over the contexts with a positive `bottom[C]`."""
        values = np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)
        return cls(values, bottom, episodes=episodes)

    @functools.cached_property
    def count(self) -> int:
        defined = ~np.isnan(self.values)
        labels = self._labels
        return int(defined.sum()) if labels is None else len(np.unique(labels[defined]))

    @functools.cached_property
    def value(self) -> float:
        defined = ~np.isnan(self.values)
        weights = None if self.weights is None else self.weights[defined]
        return float(np.average(self.values[defined], weights=weights)) if self.count else math.nan

    @functools.cached_property
    def interval(self) -> tuple[float, float]:
        found = self.estimate(LEVEL).ci if self.count >= MIN_SAMPLES else None
        return found or (-math.inf, math.inf)

    def above(self, size: float, surely: float) -> bool:
        """Whether the value reaches `size`, and its whole interval is above `surely`."""
        return self.value >= size and self.interval[0] > surely

    def below(self, size: float, surely: float) -> bool:
        """Whether the value is at most `size`, and its whole interval is below `surely`."""
        return self.value <= size and self.interval[1] < surely

    def near(self, null: float, size: float, surely: float) -> bool:
        """Whether it is surely within `surely` of `null`, and not clearly beyond `size`."""
        if not abs(self.value - null) < surely:
            return False
        low, high = self.interval
        compatible = abs(self.value - null) <= size or low <= null <= high
        return compatible and null - surely < low and high < null + surely

    def estimate(self, level: float = 0.95) -> Estimate:
        """The estimate to show as evidence. It counts only the contexts that have a value."""
        found = estimate(
            self.values,
            self.weights,
            bounds=(0, 1) if self.is_share else (None, None),
            bounded=self.is_share,
            level=level,
            episodes=self._labels,
        )
        return attrs.evolve(found, undefined=0)

    def root(self) -> Estimate:
        """The estimate of a squared length, as a length."""
        squared = self.estimate()
        assert squared.value is not None and squared.ci is not None
        low, value, high = np.sqrt(np.maximum([squared.ci[0], squared.value, squared.ci[1]], 0))
        return attrs.evolve(squared, value=float(value), ci=(float(low), float(high)))
