"""Rewards on another scale, and a planner's own cost."""

import numpy as np
import pytest

from wamprobe import ModelCapabilities, Prediction, evaluate
from wamprobe.testing import DotTask, evaluate_arrays

TRUE = np.random.default_rng(0).normal(-5, 2, (20, 4, 6))
NOISE = np.random.default_rng(1).normal(size=TRUE.shape)


@pytest.mark.parametrize(
    ("rewards", "words"),
    [
        (3 * TRUE, "3 times the true ones."),
        (3 * (TRUE + 0.5 * NOISE), "3"),
        (TRUE / 100, "0.01 times the true ones."),
        (-TRUE, "-1 times the true ones."),
        (TRUE + 4, "the true ones plus 4."),
        ((TRUE + 5) / 2, "0.5 times the true ones plus 2.5."),
        (np.sign(TRUE) * np.log1p(abs(TRUE)), "the symlog of the true ones."),
        (TRUE, None),
        (TRUE + NOISE, None),
        (NOISE - 1, None),
        (np.full(TRUE.shape, -1.0), None),
        (0 * TRUE, None),
    ],
)
def test_a_scale_is_named_only_where_undoing_it_gives_the_true_rewards(rewards, words, said):
    truth = {"states": np.zeros((*TRUE.shape, 1)), "rewards": TRUE, "returns": TRUE.sum(axis=2)}
    found = said(evaluate_arrays(truth, {"rewards": rewards}, metrics="reward,ranking"))
    assert ("reward-scale" in found) == bool(words)
    if words:
        assert found["reward-scale"].startswith(f"Its rewards are {words}")
        assert found.record.verdict()["accurate"].answer != "yes"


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
    ("fault", "wanted", "chooses"),
    [
        ({}, [], "yes"),
        ({"moves": (1, 0.3)}, [], "yes"),
        ({"moves": (1, -1)}, ["bad-predictor"], "partly"),
        ({"aims": (1, 0.3)}, [], "yes"),
        ({"aims": (1, -1)}, ["bad-cost"], "partly"),
        ({"sign": -1}, ["bad-cost"], "no"),
    ],
)
def test_a_bad_cost_is_told_from_a_bad_predictor(fault, wanted, chooses, said):
    found = said(evaluate(Planner(**fault), DotTask(), 60, metrics="ranking"))
    assert (list(found), found.record.verdict()["chooses_well"].answer) == (wanted, chooses)
