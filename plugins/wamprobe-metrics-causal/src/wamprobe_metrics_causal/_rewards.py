"""Are the predicted rewards right? They are [C,K,S], each the sum over the model's stride."""

from functools import partial

import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Trial, Values

from ._effects import length
from ._relative import as_shares
from ._scores import Target, redraws, sampled
from ._steps import over_steps

_LEAST_CHANGE = 0.1
"""Steady rewards count as changing by this share of their size, so that they are judged too."""


def _summed(trial: Trial, true: Array | None) -> Array:
    """The true rewards [C,K,S] of each stride; 0 after the episode's end."""
    assert true is not None
    return np.asarray(true.reshape(*trial.scored.shape, -1).sum(axis=3) * trial.scored)


def _error(trial: Trial, is_signed: bool = False) -> Values:
    misses = trial.predicted.rewards - _summed(trial, trial.chunk.truth.rewards)
    misses /= trial.setup.capabilities.stride
    return over_steps(trial, misses if is_signed else np.abs(misses))


def _relative_error(trial: Trial) -> Values:
    true = _summed(trial, trial.chunk.truth.rewards)
    others = [_summed(trial, futures.rewards) for futures in redraws(trial)]
    target = Target(
        true[..., None],
        np.array([sample.rewards for sample in trial.gathered(sampled)])[..., None],
        np.array(others)[..., None] if others else None,
        lambda first, second: length(first - second),
        trial.setup.capabilities,
    )
    first = np.mean([true, *others], axis=0)[:, :, :1, None].mean(axis=1, keepdims=True)
    change, size = (over_steps(trial, each).values for each in (target.avoidable(first), abs(true)))
    divisor = np.maximum(change, _LEAST_CHANGE * size)
    return as_shares(
        over_steps(trial, target.energy - target.floor),
        np.where(divisor > 0, divisor, np.nan),
        "every true reward is 0",
        is_noisy=bool(others),
    )


_card = partial(
    MetricCard, requires=("rewards",), unit="reward", interval="unbounded", family="Rewards"
)
_ERROR = _card(
    name="reward_error",
    definition="The mean absolute error of the predicted reward, per step. With a stride, rewards "
    "are compared as sums over one stride, and the error is divided by the stride.",
    range=(0, None),
    direction="lower",
    misleads="Where rewards are sparse, a model that always predicts the usual one scores well.",
    question="accurate",
    headline=True,
)
_BIAS = _card(
    name="reward_bias",
    definition="The mean of predicted minus true reward, per step. Above 0, the model promises "
    "more than it gets.",
    range=(None, None),
    direction="none",
    misleads="Errors of opposite sign cancel, and a constant bias changes no choice of action.",
)
_RELATIVE = _card(
    name="reward_relative_error",
    definition="The reward's error as a share of the error of repeating the first step's true "
    f"reward. The divisor is at least {_LEAST_CHANGE:.0%} of the rewards' size. Samples and noise "
    "count as in relative_error.",
    unit="",
    range=(0, None),
    direction="lower",
    misleads="Contexts without any true reward are left out, so a reward that the model invents "
    "there shows only in reward_error.",
    question="accurate",
    aggregation="ratio of sums over contexts",
)
METRICS = [
    Metric(_ERROR, _error),
    Metric(_BIAS, partial(_error, is_signed=True)),
    Metric(_RELATIVE, _relative_error, per_sample=sampled),
]
