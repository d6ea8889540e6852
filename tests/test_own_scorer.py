"""A user's environment with a scorer or a success test, offline and in closed loop."""

import gymnasium
import numpy as np
import pytest

from wamprobe import ModelCapabilities, Prediction, UsageError, evaluate
from wamprobe_closedloop import closed_loop, judge_policies
from wamprobe_tasks_gym import GymTask


class Latent:
    """Pendulum's dynamics, from its documentation. Its latents are the tip alone."""

    capabilities = ModelCapabilities("latent", latents=True, encoder_input="observations")

    def encode(self, observations):
        return observations[..., :2]

    def predict(self, batch):
        x, y, speed = batch.observation.T
        angle, tips = np.arctan2(y, x), []
        for torque in batch.actions[..., 0].T:
            speed = np.clip(speed + (15 * np.sin(angle) + 3 * torque) * 0.05, -8, 8)
            angle = angle + speed * 0.05
            tips.append(np.stack([np.cos(angle), np.sin(angle)], axis=1))
        return Prediction(latents=np.stack(tips, axis=1))


def pendulum(scorer):
    return GymTask("Pendulum-v1", noop="zeros", positions=[0, 1], scorer=scorer, frames=False)


def test_it_ranks_and_plans_where_the_scorer_reads_positions():
    task = pendulum(lambda states, goal: states[:, :, -1, 0])
    assert evaluate(Latent(), task, 8).metric("read_top1_regret").value < 1e-3
    record = closed_loop(Latent(), task, 8, steps=24, curve=0)
    assert abs(record.metric("closed_loop_oracle_gap", "latent").value) < 1e-2


def test_a_scorer_of_speed_gives_no_number_and_the_verdict_says_why():
    task = pendulum(lambda states, goal: -abs(states[:, :, -1, 2]))
    reason = "the task judges by the group 'column_2', and only positions are read"
    offline = evaluate(Latent(), task, 8).typed.models["latent"]
    assert offline.skipped["read_top1_regret"] == reason
    assert offline.verdict["chooses_well"].answer == "untested"
    controls = (
        closed_loop(Latent(), task, 8, steps=24, curve=0).typed.models["latent"].verdict["controls"]
    )
    assert controls.answer == "untested" and controls.text.endswith(f"{reason}.")


def test_without_a_scorer_the_closed_loop_says_what_to_add():
    with pytest.raises(UsageError, match=r"no scores, rewards or cost.*scorer="):
        closed_loop(Latent(), pendulum(None), 8)


def test_latents_that_hide_the_positions_earn_no_yes():
    class Height(Latent):
        def encode(self, observations):
            return observations[..., :1]

        def predict(self, batch):
            return Prediction(latents=super().predict(batch).latents[..., :1])

    verdict = evaluate(Height(), pendulum(None), 30).typed.models["latent"].verdict
    for question in ("follows_action", "accurate"):
        assert verdict[question].answer == "untested"
        assert "cannot see 'position'" in verdict[question].text


def test_a_model_that_encodes_frames_is_refused_without_a_camera():
    model = Latent()
    model.capabilities = ModelCapabilities("latent", latents=True)
    with pytest.raises(UsageError, match="has no cameras, and the model encodes frames"):
        evaluate(model, pendulum(None), 8)


def test_the_report_draws_the_paths_that_are_read_from_latents(tmp_path):
    record = evaluate(Latent(), pendulum(None), 8, output=tmp_path / "run")
    arrays = record.examples[record.typed.models["latent"].examples["typical"].file]
    read, true = arrays["read_states"], arrays["true_states"]
    np.testing.assert_allclose(read[..., :2], true[..., :2], atol=1e-3)
    assert np.isnan(read[..., 2]).all()
    assert "read from its prediction" in (tmp_path / "run" / "report.html").read_text("utf-8")


class Torque:
    def __init__(self, torque):
        self.torque, self.capabilities = torque, ModelCapabilities(f"{torque}", actions=True)

    def predict(self, batch):
        return Prediction(actions=self.torque * np.sign(batch.observation[:, None, 2:]))


def upright(states, goal):
    return states[..., 0] > 0.8


def test_policies_are_judged_on_an_environment_by_the_users_success_test():
    task = GymTask("Pendulum-v1", positions=[0, 1], succeeds=upright, frames=False)
    record = judge_policies("oracle", [Torque(-2), Torque(0), Torque(2)], task, 12, steps=24)
    assert record.metric("optimism").value == 0
    assert record.metric("true_success/2").value > record.metric("true_success/-2").value


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"succeeds": lambda self, states, goal: states[..., 0] > -0.5}, "differs from the simu"),
        ({"succeeds": lambda self, states, goal: states[..., 0]}, "true or false at each step"),
        ({"succeeds": lambda self, states, goal: states[..., -1, 0] > 0}, "true or false at each"),
        ({"observe": lambda self, states: states}, "observations and the proprioception"),
    ],
)
def test_a_tasks_own_slip_is_not_blamed_on_the_model(methods, message):
    class Flagging(gymnasium.Wrapper):
        def step(self, action):
            observation, *rest, _ = super().step(action)
            return observation, *rest, {"is_success": upright(observation, None)}

    slipping = type("Slipping", (GymTask,), {"succeeds": staticmethod(upright), **methods})
    task = slipping(make=lambda: Flagging(gymnasium.make("Pendulum-v1")), frames=False)
    with pytest.raises(UsageError, match=message):
        judge_policies("oracle", [Torque(-2), Torque(2)], task, 12, steps=24)
