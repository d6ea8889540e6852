"""Errors as shares of those of predicting no change, so that any unit can be judged."""

from typing import Self

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Metric, MetricCard, SetMetric, StateGroup, Trial, Values
from wamprobe_core.plugin import MIN_SAMPLES, Result

from ._effects import divide
from ._groups import magnitude
from ._scores import Target, sampled, state_target
from ._spaces import WHOLE
from ._steps import at_end, over_branches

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
        weights=np.nan_to_num(divisor),
        bounds=(-np.inf, np.inf) if is_noisy else None,
        curve=attrs.evolve(errors.curve, values=errors.curve.values / divisor[:, None]),
        branches=errors.branches / divisor[:, None],
    )


@attrs.frozen(eq=False)
class _GroupError:
    target: Target
    excess: Array
    """[C,K,S]: the model's error beyond the noise."""
    motion: Array
    """[C,S]: the same of copy-last, or what stands in for it where the group rests."""
    counts: Array
    """[C]: whether the group truly moves, or the model moves it far."""

    @classmethod
    def of(cls, trial: Trial, group: StateGroup) -> Self:
        target = state_target(trial, [group])
        start = trial.chunk.contexts.state[:, None, None, list(group.indices)]
        motion = over_branches(trial, target.avoidable(start))
        excess = target.energy - target.floor
        least, stray = _limits(trial.chunk, group)
        moves = motion[:, -1] > least
        counts = moves | (over_branches(trial, excess)[:, -1] > stray)
        return cls(target, excess, np.where(moves[:, None], motion, stray[:, None]), counts)


def _limits(chunk: Chunk, group: StateGroup) -> tuple[Array, Array]:
    """[C] each: the motion up to which the group rests, and the error that it may then have."""
    if group.kind == "flag":
        return np.zeros(len(chunk)), np.full(len(chunk), 0.5)
    if not group.resolution:
        size = magnitude(chunk, group)
        return _RESTING * size, _STRAY * size
    # With this much motion, an error within the resolution is still a yes.
    least = np.full(len(chunk), group.resolution / ACCURATE)
    return least, least / _STRAY


def _group_errors(trial: Trial) -> dict[str, _GroupError]:
    predicted = [group for group in trial.task.state_groups if group in trial.setup.groups]
    return {group.name: _GroupError.of(trial, group) for group in predicted}


def _relative_error(trial: Trial) -> Result:
    has_parts = len(trial.task.state_groups) > 1
    return {
        name if has_parts else WHOLE: as_shares(
            at_end(trial, error.excess),
            np.where(error.counts, error.motion[:, -1], np.nan),
            "it does not truly move",
            is_noisy=error.target.redraws is not None,
        )
        for name, error in trial.shared(_group_errors).items()
    }


def _horizon_features(trial: Trial) -> Array:
    """[C,3+G*(1+2S)]: 1, the stride, S, and per group whether it counts, its errors and motion."""
    steps, stride = trial.scored.shape[2], trial.setup.capabilities.stride
    columns = [np.broadcast_to([1, stride, steps], (len(trial.chunk), 3))]
    for error in trial.shared(_group_errors).values():
        rows = [error.counts, over_branches(trial, error.excess), error.motion]
        columns.append(np.where(error.counts[:, None], np.column_stack(rows), 0))
    return np.hstack(columns)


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
    unit="",
    range=(0, None),
    direction="lower",
    misleads="A group that barely moves weighs as much as any other. On a noisy task, a "
    "good model can score a little below 0.",
    reference_order=("oracle = 0", "appearance-corrupted = 0", "copy-last = 1", "oracle > noisy"),
    interval="unbounded",
    aggregation="ratio of sums over contexts",
    headline=True,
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
    Metric(_ERROR, _relative_error, per_sample=sampled, worst_part=True),
    SetMetric(_HORIZON, _horizon_features, _trusted_horizon, summed=True, per_sample=sampled),
]
