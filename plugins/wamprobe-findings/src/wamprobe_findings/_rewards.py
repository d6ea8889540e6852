"""`reward-scale`: predicted and true rewards differ by a factor or an offset."""

import functools
from collections.abc import Callable

import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Trial
from wamprobe_metrics_causal.plugin import rewards

from ._corrections import simplest, try_correction
from ._evidence import Quantity

_UNEXPLAINED = 0.25
"""The share of the true rewards' variance that may be left once a correction is made."""
_NEGLIGIBLE = 0.01
"""The share of that variance below which an error is not worth a finding."""

Line = tuple[float, float]
"""The factor and the offset that turn true rewards into predicted ones."""


def _measure(trial: Trial) -> dict[str, Array]:
    predicted, true = (each.reshape(len(each), -1) for each in rewards(trial))
    return {"predicted": predicted, "true": true}


def _factor(predicted: Array, true: Array) -> Line:
    return float(np.linalg.lstsq(true.reshape(-1, 1), predicted.ravel(), rcond=None)[0][0]), 0.0


def _offset(predicted: Array, true: Array) -> Line:
    return 1.0, float((predicted - true).mean())


def _both(predicted: Array, true: Array) -> Line:
    factor, _ = _factor(predicted - predicted.mean(), true - true.mean())
    return factor, float(predicted.mean() - factor * true.mean())


def _judge(case: Case) -> list[Finding]:
    predicted, true = case.measured["predicted"], case.measured["true"]
    before, variance = np.square(predicted - true).mean(axis=1), true.var()
    if not before.mean() > _NEGLIGIBLE * variance > 0:
        return []

    def undone(fit: Callable[[Array, Array], Line], rows: Array) -> tuple[Line, Array]:
        factor, offset = fit(predicted[rows], true[rows])
        # In the true rewards' unit, or shrinking the truth would seem to fit a silent model.
        restored = (predicted - offset) / (factor or 1)
        return (factor, offset), np.square(restored - true).mean(axis=1)

    fits = (functools.partial(undone, fit) for fit in (_factor, _offset, _both))
    found = simplest(try_correction(before, fit, case.episodes) for fit in fits)
    if found is None or Quantity(found.after).value > _UNEXPLAINED * variance:
        return []
    factor, offset = found.choice
    times = "the true ones" if factor == 1 else f"{factor:.3g} times the true ones"
    plus = f" {'plus' if offset > 0 else 'minus'} {abs(offset):.3g} a step" if offset else ""
    return [
        Finding(
            "reward-scale",
            f"Its rewards are {times}{plus}.",
            {"share of the squared error that undoing this removes": found.removed.estimate()},
            "Look for a cost returned as a reward."
            if factor < 0
            else "Look for a reward scale or normalisation from training that is not undone, and "
            "for an action repeat that is not declared as the stride.",
            explains=("scores-reversed",) if factor < 0 else (),
        )
    ]


DIAGNOSIS = Diagnosis(_judge, _measure, requires=("rewards",))
