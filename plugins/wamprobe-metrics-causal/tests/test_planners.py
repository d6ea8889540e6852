"""Predicted rewards, and a planner's own cost."""

import numpy as np
import pytest
from scipy import stats

from wamprobe import Chunk, ModelCapabilities, Prediction, evaluate
from wamprobe.testing import DotTask, evaluate_arrays

TRUE = np.random.default_rng(0).normal(-5, 2, (20, 4, 6))


def judged(rewards, true=TRUE):
    truth = {"states": np.zeros((*true.shape, 1)), "rewards": true, "returns": true.sum(axis=2)}
    return evaluate_arrays(truth, {"rewards": rewards}, metrics="reward,ranking")


def test_error_bias_and_ranking_worked_out_by_hand():
    true = np.array([[[1.0, 2.0], [0.0, 0.0]]])
    record = judged(np.array([[[0.0, 0.0], [0.0, 1.0]]]), true)
    values = [record.metric(name).value for name in ("reward_error", "reward_bias", "top1_regret")]
    assert values == [(1 + 2 + 0 + 1) / 4, (-1 - 2 + 0 + 1) / 4, 3]


class Planner:
    """Its latent is the dot's position."""

    capabilities = ModelCapabilities("planner", latents=True, encoder_input="observations")

    def __init__(self, moves=(1, 1), aims=(1, 1), sign=1):
        self.moves, self.aims, self.sign = np.array(moves), np.array(aims), sign

    def encode(self, observations):
        return observations

    def predict(self, batch):
        moved = self.moves * batch.actions.cumsum(axis=1)
        return Prediction(latents=batch.observation[:, None] + moved)

    def cost(self, latents, batch):
        target = batch.observation + self.aims * (batch.goal - batch.observation)
        return self.sign * np.linalg.norm(latents[:, -1] - target, axis=-1)


def test_the_cost_is_applied_to_the_true_futures_whatever_is_predicted():
    record = evaluate(Planner(moves=(0, 0), aims=(1, -1)), DotTask(), 6, metrics="ranking")
    chunk = Chunk.make(DotTask(), 0, range(6))
    start, returns = chunk.contexts.state, chunk.truth.returns
    target = start + (1, -1) * (chunk.contexts.goal - start)
    costs = np.linalg.norm(chunk.truth.states[:, :, -1] - target[:, None], axis=-1)
    rho = [stats.spearmanr(-c, r).statistic for c, r in zip(costs, returns, strict=True)]
    regret = returns.max(axis=1) - returns[np.arange(6), costs.argmin(axis=1)]
    assert record.metric("cost_spearman").value == pytest.approx(np.mean(rho))
    assert record.metric("cost_regret").value == pytest.approx(regret.mean())
