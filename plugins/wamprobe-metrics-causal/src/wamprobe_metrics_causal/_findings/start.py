"""`ignores-start`: the first predicted step fits once the present state is added to it."""

import numpy as np

from wamprobe import Array, Finding, Trial

from .._accuracy import paths
from .._effects import dot
from .._spaces import WHOLE
from .support import Measured, ratio

_REMOVED = 0.75, 0.5
"""The share of the squared error that must go, and the least that its interval may reach."""


def measure(trial: Trial) -> dict[str, Array]:
    """The `start` and the first step's mean error `miss` [C,D], and its `scatter` [C]."""
    if trial.setup.lacks(["initial_state"]):
        return {}
    part = paths(trial)[WHOLE]
    errors = part.predicted[:, :, 0] - part.true[:, :, 0]
    miss = np.einsum("ckd->cd", errors) / errors.shape[1]
    squared = np.einsum("ckd,ckd->c", errors, errors) / errors.shape[1]
    return {"start": part.start(trial), "miss": miss, "scatter": squared - dot(miss, miss)}


def judge(measured: Measured) -> list[Finding]:
    if not measured:
        return []
    start, miss = measured["start"], measured["miss"]
    for origin, lacking, error in (
        ("from zero, as changes do", start, miss),
        ("from one fixed place", start - start.mean(axis=0), miss - miss.mean(axis=0)),
    ):
        before, after = dot(error, error), dot(error + lacking, error + lacking)
        removed = ratio(before - after, before + measured["scatter"])
        if removed.above(*_REMOVED):
            label = "share of the first step's squared error gone when the present state is added"
            return [
                Finding(
                    "ignores-start",
                    f"Its states do not start from the present state, but {origin}.",
                    {label: removed.estimate()},
                    check_next="Return absolute states: add batch.state to predicted changes, or "
                    "set residual=True for a one-step network in the torch adapter.",
                )
            ]
    return []
