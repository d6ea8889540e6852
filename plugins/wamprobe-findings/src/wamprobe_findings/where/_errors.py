"""The error that the verdict on accuracy rests on, in the form in which it is split."""

from typing import Self

import attrs
import numpy as np

from wamprobe_core import Array, Case

from .._evidence import interval

GATHERS = 2.0
"""An error gathers in a part if it is at least this many times as high there as in the rest."""


@attrs.frozen(eq=False)
class Errors:
    """One metric's error and the error of the reference that it is measured against."""

    case: Case
    key: str
    error: Array
    """[C], 0 where the metric has no value."""
    baseline: Array
    """[C], likewise. The sum of `error` over the sum of this is the verdict's number."""
    scale: Array
    """[C]: what turns the metric's values, curve and branches into `error`."""

    @classmethod
    def of(cls, case: Case, key: str, reference: str | None) -> Self:
        values = case.values[key]
        scale = np.where(np.isnan(values), 0.0, case.weights.get(key, 1.0))
        divisor = case.references[reference].values[key] if reference else 1.0
        return cls(case, key, np.nan_to_num(values * scale), np.nan_to_num(divisor * scale), scale)

    def per_context(self, values: Array) -> Array:
        """A curve or the branches, [C,N], on the scale of `error`. It is NaN where undefined."""
        return np.where(self.scale[:, None] > 0, values * self.scale[:, None], np.nan)

    def is_surely_positive(self, values: Array) -> bool:
        """Whether the interval of the mean of `values[C]` lies above 0."""
        return bool(np.nansum(values) > 0 and interval(self.case, values)[0] > 0)

    def excess(self, inside: Array) -> float:
        """How many times as high the error is on the contexts `inside[C]` as on the others.

        It is the lower of the plain ratio and the ratio after dividing by the baseline, as an error
        that only follows the size of the motion gathers nowhere.
        """
        known = self.scale > 0
        parts = [inside & known, ~inside & known]
        if not all(self.baseline[part].sum() > 0 for part in parts):
            return 0.0
        high, low = (max(self.error[part].mean(), 0.0) for part in parts)
        motion = self.baseline[parts[0]].mean() / self.baseline[parts[1]].mean()
        return float(high / max(low, 1e-12 * high, 1e-300) / max(1.0, motion))


def times(ratio: float) -> str:
    """A ratio of errors in words."""
    return "over 100 times" if ratio > 100 else f"{ratio:.0f} times"
