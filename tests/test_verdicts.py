"""Each reference model gets the verdict that its name implies."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import wamprobe
from wamprobe.cli import main
from wamprobe_closedloop import closed_loop

TASKS = ["pointmass", "blockpush", "gripper-catch", "occluded-object"]
NOT_YES = {"no", "partly"}
EXPECTED = {
    "oracle": ({"yes"}, {"yes"}, {"yes"}, {"yes"}),
    "noisy": ({"yes"}, {"yes"}, {"yes"}, {"yes", "partly"}),
    "appearance-corrupted": ({"yes"}, {"yes"}, {"yes"}, {"no"}),
    "copy-last": ({"no"}, {"no"}, {"no"}, {"yes"}),
    "action-agnostic": ({"no"}, NOT_YES, {"no"}, None),  # It shows what falls or rolls anyway.
    "wrong-direction": ({"no"}, {"no"}, {"no"}, None),
}


class Untrained:
    def __init__(self, seed):
        self.capabilities = wamprobe.ModelCapabilities(f"untrained-{seed}", states=True)
        self.rng = np.random.default_rng(seed)

    def setup(self, task):
        self.first = self.rng.normal(0, 0.5, (task.state_size + task.action_size, 32))
        self.second = self.rng.normal(0, 0.03, (32, task.state_size))

    def predict(self, batch):
        states = [batch.state]
        for actions in batch.actions.swapaxes(0, 1):
            hidden = np.tanh(np.hstack([states[-1], actions]) @ self.first)
            states.append(states[-1] + hidden @ self.second)
        return wamprobe.Prediction(states=np.stack(states[1:], axis=1))


@pytest.mark.parametrize("task", TASKS)
def test_the_reference_models(task):
    record = wamprobe.evaluate(
        list(EXPECTED), task, metrics="state,ranking,background_change,missing_content"
    )
    questions = ("follows_action", "accurate", "chooses_well", "looks_right")
    for model, allowed in EXPECTED.items():
        for question, answers in zip(questions, allowed, strict=True):
            # It keeps the true flag that says whether the ball was caught, and is scored by that.
            if answers and (task, model, question) != (
                "gripper-catch",
                "wrong-direction",
                "chooses_well",
            ):
                assert record.verdict(model)[question].answer in answers, (model, question)


@pytest.mark.parametrize("task", TASKS)
def test_an_untrained_network_never_gets_a_yes(task):
    record = wamprobe.evaluate(
        [Untrained(seed) for seed in range(10)], task, metrics="state,ranking"
    )
    answers = {found.answer for model in record.tables for found in record.verdict(model).values()}
    assert "no" in answers
    assert "yes" not in answers


def test_control_is_judged_against_random_actions():
    record = closed_loop(["oracle", "wrong-direction"], "blockpush", 24, curve=0)
    assert [record.verdict(id_)["controls"].answer for id_ in record.own_models] == ["yes", "no"]


def test_a_stored_run_gets_a_verdict_from_report(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "data/format-1/run", tmp_path / "run")
    before = (folder / "summary.json").read_bytes()
    result = CliRunner().invoke(main, ["report", str(folder)], catch_exceptions=False)
    assert "following the action and accuracy (an answer needs 5 contexts" in result.stdout
    assert (folder / "summary.json").read_bytes() == before


def test_a_dozen_contexts_show_that_the_oracle_follows_the_action():
    record = wamprobe.evaluate("oracle", "pointmass", 12, metrics="state")
    assert record.verdict()["follows_action"].answer == "yes"


def test_a_latent_model_without_an_encoder_is_told_so():
    class Latent:
        capabilities = wamprobe.ModelCapabilities("latent", latents=True)

        def predict(self, batch):
            return wamprobe.Prediction(latents=batch.actions)

    assert "encode" in wamprobe.evaluate(Latent(), "pointmass", 8).verdict()["follows_action"].text
