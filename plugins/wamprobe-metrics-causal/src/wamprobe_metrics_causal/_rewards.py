"""Are the predicted rewards right? They are [C,K,S], each the sum over the model's stride."""

import functools

import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Trial, Values


def _rewards(trial: Trial) -> tuple[Array, Array]:
    """The predicted and the true reward [C,K*S], per step of the simulator."""
    predicted, true = trial.predicted.rewards, trial.chunk.truth.rewards
    assert predicted is not None and true is not None
    stride = trial.model.capabilities.stride
    summed = true.reshape(*predicted.shape, stride).sum(axis=3)
    return predicted.reshape(len(true), -1) / stride, summed.reshape(len(true), -1) / stride


def _error(trial: Trial) -> Values:
    predicted, true = trial.shared(_rewards)
    return Values(np.abs(predicted - true).mean(axis=1))


def _bias(trial: Trial) -> Values:
    predicted, true = trial.shared(_rewards)
    return Values((predicted - true).mean(axis=1))


_card = functools.partial(
    MetricCard,
    requires=("rewards",),
    unit="reward",
    interval="unbounded",
    reference_order=(),
    family="Rewards",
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
METRICS = [Metric(_ERROR, _error), Metric(_BIAS, _bias)]
