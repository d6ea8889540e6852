"""The permutation test keeps its size and has power."""

import numpy as np
import pytest

import wamprobe_metrics_causal
from wamprobe import DirectModel, ModelCapabilities, Prediction, Registry, evaluate
from wamprobe.plugin import normal
from wamprobe.testing import DotModel, DotTask

REGISTRY = Registry([wamprobe_metrics_causal])


class Blind(DirectModel):
    """Noise of its own for each branch. `fixed` keeps it the same in every sample."""

    def __init__(self, number, fixed=False):
        self.number, self.fixed = number, fixed

    def declare(self, task, wanted):
        return ModelCapabilities(f"blind-{self.number}", states=True, stochastic=True)

    def answer(self, query, setup):
        seeds = query.chunk.contexts.seeds if self.fixed else query.seeds
        return Prediction(states=normal(seeds, str(self.number), query.actions.shape[1:]))


def p_values(models, branches, seed, **options):
    task = DotTask(horizon=1, branches=branches)
    record = evaluate(models, task, 8, seed, metrics="ads_p_value", registry=REGISTRY, **options)
    return [record.metric("ads_p_value", model).value for model in record.tables]


@pytest.mark.parametrize("branches", [5, 7])
def test_blind_models_pass_for_significant_5_percent_of_the_time(branches):
    found = [p for seed in range(8) for p in p_values([*map(Blind, range(100))], branches, seed)]
    assert 0.03 <= np.mean(np.array(found) <= 0.05) <= 0.07


def test_repeated_samples_are_no_further_evidence():
    models = [Blind(number, fixed=True) for number in range(10)]
    assert p_values(models, 5, 0, samples=4) == p_values(models, 5, 0)


@pytest.mark.parametrize("branches", [3, 5, 8])
def test_the_oracle_is_significant_at_8_contexts(branches):
    assert max(p_values(DotModel(), branches, seed)[0] for seed in range(10)) <= 0.01


def test_the_null_from_features_is_that_from_pairs(monkeypatch):
    models = [*map(Blind, range(10)), DotModel(0), DotModel(-1, model_id="reversed")]
    from_features = p_values(models, 12, 0)
    monkeypatch.setattr("wamprobe_metrics_causal._association._FEW_FEATURES", 0)
    assert p_values(models, 12, 0) == from_features
    assert len(set(from_features)) > 10
