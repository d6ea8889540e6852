"""What a latent planner declares: a spaced history, rewards, a cost, and its encoder's input."""

import attrs
import numpy as np
import pytest

from wamprobe import Chunk, ModelCapabilities, Prediction, PredictionError, Trial, UsageError
from wamprobe.plugin import load_model
from wamprobe.testing import DotTask


class Planner:
    """Its latent is twice the dot's position, and its cost the distance left to the goal."""

    def __init__(self, gain=1.0, **capabilities):
        self.gain = gain
        self.capabilities = ModelCapabilities(
            "planner", latents=True, encoder_input="observations", **capabilities
        )

    def encode(self, observations):
        return 2 * observations

    def predict(self, batch):
        assert not batch.frames
        stride = self.capabilities.stride
        path = batch.observation[:, None] + self.gain * batch.actions.cumsum(axis=1)
        path = path[:, stride - 1 :: stride]
        return Prediction(
            latents=self.encode(path), rewards=path[..., 0] if self.capabilities.rewards else None
        )

    def cost(self, latents, batch):
        return np.linalg.norm(latents[:, -1] / 2 - batch.goal, axis=-1)


def trial_of(model, task=None):
    task = task or DotTask()
    return Trial(load_model(model).predictor(task.spec), Chunk.make(task, 0, range(3)))


@pytest.mark.parametrize("stride", [1, 2])
def test_observations_are_encoded_at_the_stride_and_no_frame_is_drawn(stride):
    trial = trial_of(Planner(stride=stride))
    assert trial.setup.views == () and not trial.setup.lacks(["latents"])
    np.testing.assert_array_equal(trial.true_latents, 2 * trial.true_states)


def test_the_cost_ranks_predicted_futures_and_applies_to_true_ones():
    trial = trial_of(Planner(gain=0, max_batch=4))
    np.testing.assert_allclose(trial.scores, np.full(trial.scores.shape, -0.6))
    costs = trial.model.cost(trial.query, trial.true_latents)
    np.testing.assert_allclose(costs, -trial.chunk.truth.returns)


def test_summed_rewards_rank_before_the_cost():
    trial = trial_of(Planner(rewards=True))
    np.testing.assert_allclose(trial.scores, trial.true_states[..., 0].sum(axis=2))
    first = trial.model.scores(trial.query, trial.predicted.first(1))
    np.testing.assert_allclose(first, trial.true_states[:, :, 0, 0])
    assert trial.setup.lacks(["rewards"]) == "the task gives no true reward for each step"


def test_a_cost_of_another_shape_is_refused():
    model = Planner(max_batch=1)
    model.cost = lambda latents, batch: np.zeros((2, 2))
    with pytest.raises(PredictionError, match="of shape"):
        trial_of(model).scores  # noqa: B018


def test_a_cost_that_is_not_finite_ranks_last():
    model = Planner()
    model.cost = lambda latents, batch: np.where(np.arange(len(batch)) % 4 == 1, np.nan, 1e6)
    assert (trial_of(model).scores.argmin(axis=1) == 1).all()


def test_a_history_past_a_limit_is_refused():
    with pytest.raises(UsageError, match="history steps must be between 1 and 1,024"):
        ModelCapabilities("long", states=True, history=64, stride=20)
    task = DotTask()
    task.spec = attrs.evolve(task.spec, max_history=4)
    with pytest.raises(UsageError, match="keeps a history of 4, and the model's spans 5 steps"):
        trial_of(Planner(history=3, stride=2), task)
