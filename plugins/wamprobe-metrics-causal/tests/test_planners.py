"""Predicted rewards, and a planner's own cost."""

import numpy as np
import pytest
from scipy import stats

from wamprobe import Chunk, ModelCapabilities, Prediction, evaluate
from wamprobe.testing import DotTask, evaluate_arrays

TRUE = np.random.default_rng(0).normal(-5, 2, (20, 4, 6))
NOISE = np.random.default_rng(1).normal(size=TRUE.shape)


def judged(rewards, true=TRUE):
    truth = {"states": np.zeros((*true.shape, 1)), "rewards": true, "returns": true.sum(axis=2)}
    return evaluate_arrays(truth, {"rewards": rewards}, metrics="reward,ranking")


def findings(record, ids=("reward-scale", "bad-cost", "bad-predictor")):
    (model,) = record.summary["models"].values()
    return {found["id"]: found["text"] for found in model["findings"] if found["id"] in ids}


def test_error_bias_and_ranking_worked_out_by_hand():
    true = np.array([[[1.0, 2.0], [0.0, 0.0]]])
    record = judged(np.array([[[0.0, 0.0], [0.0, 1.0]]]), true)
    values = [record.metric(name).value for name in ("reward_error", "reward_bias", "top1_regret")]
    assert values == [(1 + 2 + 0 + 1) / 4, (-1 - 2 + 0 + 1) / 4, 3]


@pytest.mark.parametrize(
    ("rewards", "text"),
    [
        (3 * TRUE, "Its rewards are 3 times the true ones."),
        (TRUE / 100, "Its rewards are 0.01 times the true ones."),
        (-TRUE, "Its rewards are -1 times the true ones."),
        (TRUE + 4, "Its rewards are the true ones plus 4 a step."),
        ((TRUE + 5) / 2, "Its rewards are 0.5 times the true ones plus 2.5 a step."),
        (TRUE, None),
        (TRUE + NOISE, None),
        (NOISE - 1, None),
        (np.full(TRUE.shape, -1.0), None),
        (0 * TRUE, None),
    ],
)
def test_a_scale_is_named_only_where_undoing_it_gives_the_true_rewards(rewards, text):
    assert findings(judged(rewards)).get("reward-scale") == text


def test_a_scale_is_found_under_noise():
    assert "reward-scale" in findings(judged(3 * (TRUE + 0.5 * NOISE)))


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


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({}, set()),
        ({"moves": (0.9, 0.9)}, set()),
        ({"moves": (1, -1)}, {"bad-predictor"}),
        ({"aims": (1, -1)}, {"bad-cost"}),
        ({"sign": -1}, {"bad-cost"}),
    ],
)
def test_a_bad_cost_is_told_from_a_bad_predictor(fault, expected):
    assert set(findings(evaluate(Planner(**fault), DotTask(), 60, metrics="ranking"))) == expected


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
