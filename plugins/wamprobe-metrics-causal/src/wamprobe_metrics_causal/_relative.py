"""Errors as shares of those of predicting no change, so that any unit can be judged."""

from collections.abc import Callable
from functools import partial

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Metric, MetricCard, SetMetric, StateGroup, Trial, Values
from wamprobe_core.plugin import MIN_SAMPLES, Result

from ._effects import ROUNDING, divide
from ._groups import WHOLE, coordinates, largest, magnitude, predicted_of
from ._scores import sampled, state_target
from ._steps import at_end, over_branches, over_steps

ACCURATE = 0.3
"""The largest relative error that earns a yes."""
_RESTING = 1e-4
"""A group that declares no resolution rests if it moves by less than this share of its size."""
_STRAY = 0.1
"""A resting group is judged only where the model moves it by over this share of its size."""


def as_shares(errors: Values, divisor: Array, reason: str, *, is_noisy: bool = False) -> Values:
    """`errors` over `divisor[C]`, as a ratio of sums. It is null where the divisor is NaN."""
    assert errors.curve is not None and errors.branches is not None
    return Values(
        errors.values / divisor,
        reason,
        weights=np.where(np.isnan(divisor), 0, divisor),
        bounds=(-np.inf, np.inf) if is_noisy else None,
        curve=attrs.evolve(errors.curve, values=errors.curve.values / divisor[..., None]),
        branches=errors.branches / divisor[..., None],
    )


class _GroupErrors:
    """The error beyond the noise and copy-last's, in each of the G groups that are predicted."""

    def __init__(self, trial: Trial) -> None:
        self.groups = predicted_of(trial.setup, trial.task.state_groups)
        self.excess = np.empty((len(self.groups), *trial.scored.shape))
        """[G,C,K,S]"""
        self.motion = np.empty(self.excess.shape)
        """[G,C,K,S]: copy-last's error, or what stands in for it where the group rests."""
        start = trial.chunk.contexts.state[:, None, None]
        for row, group in enumerate(self.groups):
            target = state_target(trial, (group,))
            self.excess[row] = target.energy - target.floor
            self.motion[row] = target.avoidable(coordinates(start, [group]))
        least, stray = np.stack([trial.chunk.shared(_limits, g) for g in self.groups], axis=1)
        moves = at_end(trial, self.motion, curve=False).values > least
        self.motion[~moves] = stray[~moves, None, None]
        self.counts = moves | (at_end(trial, self.excess, curve=False).values > stray)
        """[G,C]: whether the group truly moves, or the model moves it far."""


def _limits(chunk: Chunk, group: StateGroup) -> tuple[Array, Array]:
    """[C] each: the motion up to which the group rests, and the error that it may then have."""
    if group.kind == "flag":
        return np.zeros(len(chunk)), np.full(len(chunk), 0.5)
    if not group.resolution:
        size, own = magnitude(chunk, group), largest(chunk, [group])
        return np.maximum(_RESTING * own, ROUNDING * size / ACCURATE), _STRAY * size
    # With this much motion, an error within the resolution is still a yes.
    least = np.full(len(chunk), group.resolution / ACCURATE)
    return least, least / _STRAY


def _per_group(mean: Callable[..., Values], trial: Trial) -> Result:
    errors = trial.shared(_GroupErrors)
    divisor = np.where(errors.counts, mean(trial, errors.motion, curve=False).values, np.nan)
    reason = "the group rests there in both the truth and the prediction"
    is_noisy = "noise" in trial.task.provides
    shares = as_shares(mean(trial, errors.excess), divisor, reason, is_noisy=is_noisy)
    assert shares.curve and shares.weights is not None and shares.branches is not None
    return {
        group.name if trial.task.state_groups[1:] else WHOLE: attrs.evolve(
            shares,
            values=shares.values[row],
            weights=shares.weights[row],
            curve=attrs.evolve(shares.curve, values=shares.curve.values[row]),
            branches=shares.branches[row],
        )
        for row, group in enumerate(errors.groups)
    }


def _horizon_features(trial: Trial) -> Array:
    """[C,3+G*(1+2S)]: 1, the stride, S, and per group whether it counts, its errors and motion."""
    steps, stride = trial.scored.shape[2], trial.setup.capabilities.stride
    errors = trial.shared(_GroupErrors)
    curves = (over_branches(trial, each) for each in (errors.excess, errors.motion))
    groups = np.where(errors.counts[..., None], np.dstack([errors.counts, *curves]), 0)
    return np.hstack([np.broadcast_to([1, stride, steps], (len(trial.chunk), 3)), *groups])


def _trusted_horizon(rows: Array) -> float:
    totals = rows.sum(axis=0)
    stride, steps = np.rint(totals[1:3] / totals[0]).astype(int)
    groups = totals[3:].reshape(-1, 1 + 2 * steps)
    counts = groups[:, 0]
    if not counts.any():
        return np.nan
    errors, motion = np.hsplit(groups[counts >= min(MIN_SAMPLES, counts.max()), 1:], 2)
    shares = divide(np.maximum.accumulate(errors, axis=1), motion, motion > 0, 0.0)
    trusted = np.flatnonzero((shares <= ACCURATE).all(axis=0) & motion.any(axis=0))
    return float(stride * (trusted[-1] + 1)) if len(trusted) else 0.0


_ERROR = MetricCard(
    name="relative_error",
    family="States",
    question="accurate",
    definition="Each group's final error as a share of the error of predicting no change. The "
    "value without a group's name is that of the worst group. Rotations count by their angle, and "
    "flags by the share that is wrong. With several samples the error is the energy score, and on "
    "a noisy task the noise is taken off both errors. A group rests if it moves by under "
    f"{1 / ACCURATE:.1f} times its resolution, or {_RESTING:g} of its size if it declares none. "
    f"It is then left out, unless the model moves it by {1 / ACCURATE / _STRAY:.0f} times the "
    f"resolution or {_STRAY:g} of its size, which becomes the divisor. The curve has each step's "
    "error over the final divisor.",
    requires=("states", "initial_state"),
    range=(0, None),
    direction="lower",
    misleads="A group that barely moves weighs as much as any other. On a noisy task, a "
    "good model can score a little below 0.",
    reference_order=("oracle = 0", "appearance-corrupted = 0", "copy-last = 1", "oracle > noisy"),
    interval="unbounded",
    aggregation="ratio of sums over contexts",
    headline=True,
)
_PATH_ERROR = attrs.evolve(
    _ERROR,
    name="relative_path_error",
    definition="As relative_error, with both errors averaged over the steps. It shows a group that "
    "is wrong on the way and right at the end, such as the velocity of a joint that comes to rest.",
    misleads=f"A late error is diluted. {_ERROR.misleads}",
    headline=False,
)
_HORIZON = MetricCard(
    name="trusted_horizon",
    family="States",
    question="accurate",
    definition="The last step up to which the predictions are accurate. Up to there, no group's "
    f"mean error exceeds {ACCURATE:.0%} of the error that predicting no change has at that step. "
    "Errors are those of relative_error.",
    requires=_ERROR.requires,
    unit="steps",
    range=(0, None),
    direction="higher",
    misleads="It is never above the horizon that was tried, and it rests on mean errors, so single "
    "rollouts can go wrong sooner. The curve of relative_error has the intervals.",
    reference_order=("copy-last = 0", "oracle > copy-last", "oracle >= noisy"),
    interval="none",
    aggregation="one value over all contexts",
)
METRICS: list[Metric | SetMetric] = [
    Metric(_ERROR, partial(_per_group, at_end), per_sample=sampled, worst_part=True),
    Metric(_PATH_ERROR, partial(_per_group, over_steps), per_sample=sampled, worst_part=True),
    SetMetric(_HORIZON, _horizon_features, _trusted_horizon, summed=True, per_sample=sampled),
]
