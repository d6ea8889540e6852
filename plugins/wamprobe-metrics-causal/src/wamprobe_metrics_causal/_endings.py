"""How rollouts end: at the episode's predicted end, or by ceasing to be finite."""

import attrs
import numpy as np

from wamprobe_core import Metric, MetricCard, Setup, Trial, Values

from ._steps import at_end


def _termination(trial: Trial) -> Values:
    predicted, true = trial.answer.terminated, trial.chunk.truth.terminated
    assert predicted is not None and true is not None
    wrong = np.logical_or.accumulate(predicted, axis=2) != trial.setup.at_stride(true)
    return at_end(trial, ~np.logical_or.accumulate(wrong, axis=2), bounded=True)


def _diverged(trial: Trial) -> Values:
    if (diverged := trial.predicted.diverged) is None:
        diverged = np.zeros(trial.scored.shape)
    return at_end(trial, diverged, bounded=True)


def _lacks_steps(setup: Setup) -> str | None:
    model = setup.capabilities
    has_steps = model.states or model.latents or model.frames or model.rewards
    return None if has_steps else "the model predicts no future"


_TERMINATION = MetricCard(
    name="termination_accuracy",
    family="States",
    question="accurate",
    definition="The share of branches whose end is predicted rightly. The model must end the "
    "episode at the very step at which it truly ends, and not at all where it does not.",
    requires=("terminated",),
    range=(0, 1),
    direction="higher",
    misleads="Where few branches end, a model that never ends one scores well. An end that is one "
    "step off counts as wrong.",
)
_DIVERGED = attrs.evolve(
    _TERMINATION,
    name="diverged_share",
    definition="The share of branches whose prediction is not finite at some step before the "
    "episode's end. Any such branch rules out a yes for accuracy.",
    requires=(),
    direction="lower",
    misleads="Other metrics count these steps as predicting no motion, which flatters them. Values "
    "that are huge but finite show in the errors instead.",
    reference_order=("oracle = 0", "copy-last = 0"),
)
TERMINATION = Metric(_TERMINATION, _termination)
DIVERGED = Metric(_DIVERGED, _diverged, _lacks_steps)
