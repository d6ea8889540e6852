"""From a quantity on every branch and step to `Values`, leaving out what follows an end."""

import numpy as np

from wamprobe_core import Array, Trial, Values
from wamprobe_core.plugin import Curve

from ._effects import divide, masked_mean

NOTHING_SCORED = "every branch ends before the model's first step"


def last_steps(trial: Trial) -> Array:
    """[C,K]: each branch's last scored step, or -1 if it ends before the model's first."""
    return trial.shared(_last_steps)


def _last_steps(trial: Trial) -> Array:
    return np.asarray(np.count_nonzero(trial.scored, axis=2) - 1)


def over_branches(trial: Trial, values: Array) -> Array:
    """[C,S]: the mean of `values[C,K,S]` over the branches that have a scored step."""
    counted = trial.scored[:, :, :1]
    return _mean(values, counted if counted.all() else np.broadcast_to(counted, values.shape), 1)


def curve(trial: Trial, values: Array, *, bounded: bool = False) -> Curve:
    """At each step, the mean of `values[C,K,S]` over the branches that reach it."""
    stride = trial.setup.capabilities.stride
    steps = tuple(range(stride, stride * values.shape[2] + 1, stride))
    return Curve("step", steps, _mean(values, trial.scored, 1), bounded)


def at_end(trial: Trial, values: Array, *, with_curve: bool = True) -> Values:
    """The mean over branches at the last step of `values[C,K,S]`, which are held after the end."""
    return _of_branches(trial, values[:, :, -1], curve(trial, values) if with_curve else None)


def over_steps(
    trial: Trial, values: Array, *, bounded: bool = False, with_curve: bool = True
) -> Values:
    """The mean of `values[C,K,S]` over each branch's scored steps, and then over the branches."""
    steps = curve(trial, values, bounded=bounded) if with_curve else None
    return _of_branches(trial, _mean(values, trial.scored, 2), steps)


def _of_branches(trial: Trial, branches: Array, steps: Curve | None) -> Values:
    counted = trial.scored[:, :, 0]
    values = masked_mean(np.where(counted, branches, 0), counted)
    return Values(values, NOTHING_SCORED, curve=steps, branches=np.where(counted, branches, np.nan))


def _mean(values: Array, counted: Array, axis: int) -> Array:
    sums = "cks->cs" if axis == 1 else "cks->ck"
    if counted.all():
        return np.asarray(np.einsum(sums, values, dtype=float) / values.shape[axis])
    count = counted.sum(axis=axis)
    return divide(np.einsum(sums, np.where(counted, values, 0.0)), count, count > 0)
