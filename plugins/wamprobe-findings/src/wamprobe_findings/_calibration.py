"""`overconfident` and `underconfident`: the samples' spread does not fit the errors."""

from collections.abc import Sequence
from functools import partial

from wamprobe_core import Case, Diagnosis, Finding
from wamprobe_core.plugin import MIN_SAMPLES
from wamprobe_metrics_causal.plugin import CENTRAL

from ._cards import OVERCONFIDENT, UNDERCONFIDENT

_TOO_OFTEN, _TOO_SELDOM = 1.5, 0.5
"""How often the truth must fall outside the samples, as a multiple of the right rate."""


def _judge(keys: Sequence[str], case: Case) -> list[Finding]:
    for key in keys:
        coverage = case.metrics.get(key)
        if not coverage or coverage.value is None or not coverage.ci or coverage.n < MIN_SAMPLES:
            continue
        rate, (low, high) = (1 - coverage.value) / (1 - CENTRAL), coverage.ci
        numbers = f"Their coverage is {coverage.value:.2f}, where {CENTRAL} is right."
        if rate >= _TOO_OFTEN and high < CENTRAL:
            text = f"The truth falls outside its samples {rate:.1f} times as often as it should."
            return [Finding(OVERCONFIDENT, f"{text} {numbers}", {key: coverage})]
        if rate <= _TOO_SELDOM and low > CENTRAL:
            text = "Its samples spread more widely than the truth does."
            return [Finding(UNDERCONFIDENT, f"{text} {numbers}", {key: coverage})]
        break
    return []


def diagnosis(keys: Sequence[str]) -> Diagnosis:
    """Judges the first of the coverage metrics `keys` that has a value."""
    return Diagnosis(partial(_judge, keys), needs=())
