"""A reward model on Gymnasium's Pendulum, offline and in closed loop."""

import numpy as np
import pytest

from wamprobe import ModelCapabilities, Prediction, evaluate
from wamprobe_closedloop import closed_loop
from wamprobe_tasks_gym import GymTask


class Rewards:
    """Pendulum's dynamics and reward, from its documentation."""

    def __init__(self, name, scale=1, stride=1):
        self.scale = scale
        self.capabilities = ModelCapabilities(name, rewards=True, wants_state=True, stride=stride)

    def predict(self, batch):
        (angle, speed), rewards = batch.state.T, []
        for torque in batch.actions[..., 0].T:
            upright = (angle + np.pi) % (2 * np.pi) - np.pi
            rewards.append(-(upright**2 + 0.1 * speed**2 + 0.001 * torque**2))
            speed = np.clip(speed + (15 * np.sin(angle) + 3 * torque) * 0.05, -8, 8)
            angle = angle + speed * 0.05
        summed = np.transpose(rewards).reshape(len(batch), -1, self.capabilities.stride).sum(axis=2)
        return Prediction(rewards=self.scale * summed)


@pytest.fixture(scope="module")
def task():
    return GymTask("Pendulum-v1", state=lambda env: env.unwrapped.state, frames=False)


def test_right_rewards_have_no_error_and_scaled_ones_are_told_so(task):
    models = [Rewards("right"), Rewards("strided", stride=2), Rewards("tripled", scale=3)]
    record = evaluate(models, task, 16)
    findings = {name: model["findings"] for name, model in record.summary["models"].items()}
    for name in ("right", "strided"):
        assert record.metric("reward_error", name).value == pytest.approx(0, abs=1e-6)
        assert (record.metric("top1_regret", name).value, findings[name]) == (0, [])
    assert [found["id"] for found in findings["tripled"]] == ["reward-scale", "inaccurate"]
    assert findings["tripled"][0]["text"].startswith("Its rewards are 3 times the true ones.")
    assert record.verdict("tripled")["accurate"].answer == "no"
    error, bias = (record.metric(name, "tripled").value for name in ("reward_error", "reward_bias"))
    assert error == pytest.approx(-bias) and error > 1


def test_right_rewards_control_as_the_simulators_planner_does(task):
    record = closed_loop(Rewards("right"), task, 8, steps=24, curve=0)
    returns = {name: table.values["closed_loop_return"] for name, table in record.tables.items()}
    np.testing.assert_array_equal(returns["right"], returns["simulator"])
    assert returns["right"].mean() > returns["random"].mean()
