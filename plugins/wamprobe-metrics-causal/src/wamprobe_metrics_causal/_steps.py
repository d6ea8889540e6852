"""From a quantity on every branch and step to `Values`, leaving out what follows an end.

Axes: C contexts, K branches, S steps. The values may have further axes in front of these.
"""

import numpy as np

from wamprobe_core import Array, Trial, Values
from wamprobe_core.plugin import Curve

from ._effects import divide


def last_steps(trial: Trial) -> Array:
    """[C,K]: each branch's last scored step, or -1 if it ends before the model's first."""
    return np.asarray(np.einsum("cks->ck", trial.scored, dtype=int) - 1)


def over_branches(trial: Trial, values: Array) -> Array:
    """[C,S]: the mean of `values[C,K,S]` over the branches that have a scored step."""
    return _mean(values, trial.scored[:, :, :1], "cs")


def at_end(trial: Trial, values: Array, *, bounded: bool = False, curve: bool = True) -> Values:
    """The mean over branches at the last step of `values[C,K,S]`, which are held after the end."""
    return _of_branches(trial, values[..., -1], _curve(trial, values, bounded) if curve else None)


def over_steps(trial: Trial, values: Array, *, bounded: bool = False, curve: bool = True) -> Values:
    """The mean of `values[C,K,S]` over each branch's scored steps, and then over the branches."""
    branches = _mean(values, trial.scored, "ck")
    return _of_branches(trial, branches, _curve(trial, values, bounded) if curve else None)


def _curve(trial: Trial, values: Array, bounded: bool) -> Curve:
    """At each step, the mean over the branches that reach it."""
    stride = trial.setup.capabilities.stride
    steps = tuple(range(stride, stride * values.shape[-1] + 1, stride))
    return Curve("step", steps, _mean(values, trial.scored, "cs"), bounded)


def _of_branches(trial: Trial, branches: Array, curve: Curve | None) -> Values:
    return Values(
        over_branches(trial, branches[..., None])[..., 0],
        "every branch ends before the model's first step",
        curve=curve,
        branches=np.where(trial.scored[:, :, 0], branches, np.nan),
    )


def _mean(values: Array, counted: Array, kept: str) -> Array:
    """The mean of the counted values over the one axis of "cks" that is not `kept`."""
    sums = f"...cks->...{kept}"
    if counted.all():
        count = values.shape[-1 if kept == "ck" else -2]
        return np.asarray(np.einsum(sums, values, dtype=float) / count)
    counts = np.einsum(sums, counted, dtype=float)
    return divide(np.einsum(sums, np.where(counted, values, 0.0)), counts, counts > 0)
