"""What follows an episode's end is not scored, and the true end does not leak into a score."""

import numpy as np
import pytest

import wamprobe


def run(task, *arguments, metrics="causal", **capabilities):
    return wamprobe.evaluate(task.model(*arguments, **capabilities), task, 40, metrics=metrics)


def after_end(outputs):
    return outputs["terminated"].cumsum(axis=1) > 1


def blind(outputs, batch):
    outputs["states"][:] = batch.state[:, None] + 0.05 * np.arange(1, 9)[:, None]
    outputs["rewards"][:] = 1


def test_nonsense_after_the_end_changes_no_metric(walk):
    def slow(outputs, batch):
        outputs["states"] -= 0.1 * (outputs["states"] - batch.state[:, None])
        outputs["rewards"] *= 0.9

    def nonsense(outputs, batch):
        slow(outputs, batch)
        outputs["states"][after_end(outputs)] = 77
        outputs["rewards"][after_end(outputs)] = -77

    plain, spoilt = (run(walk(wall=0.6), alter, rewards=True) for alter in (slow, nonsense))
    assert plain.metric("effect_gain").value == pytest.approx(0.9)
    assert plain.metric("relative_error").value == pytest.approx(0.1)
    assert plain.typed.models["model"].metrics == spoilt.typed.models["model"].metrics


def test_the_mean_error_counts_the_scored_steps_alone(walk):
    def drifting(outputs, batch):
        outputs["states"][..., 0] += np.arange(1, 9)

    task = walk(wall=0.6)
    steps = 8 - wamprobe.Chunk.make(task, 0, range(40)).truth.terminated[:, :, :-1].sum(axis=2)
    record = run(task, drifting, metrics="state_ade,state_fde")
    assert steps.min() < 4
    assert record.metric("state_fde").value == pytest.approx(steps.mean())
    assert record.metric("state_ade").value == pytest.approx((steps.mean() + 1) / 2)
    assert record.typed.models["model"].metrics["state_ade"].curve.value == pytest.approx(
        range(1, 9)
    )


@pytest.mark.parametrize("stride", [1, 4])
def test_a_blind_model_gains_nothing_from_the_true_ends(walk, stride):
    record = run(walk(wall=0.6), blind, stride=stride)
    for name in ("effect_gain", "action_dependence", "ads_effect", "masked_action_dependence"):
        assert record.metric(name).value == 0
    assert record.metric("shuffle_consistency").value is None


def test_rankings_neither_blame_an_exact_model_nor_help_a_blind_one(walk):
    task = walk(wall=0.6)
    assert run(task, rewards=True).metric("crc_pairwise_accuracy").value == 1
    assert run(task, blind, rewards=True).metric("crc_pairwise_accuracy").value == 0.5


def test_returns_that_only_count_steps_need_the_models_own_end(walk):
    task = walk(wall=0.6, pull=0)
    answer = run(task, rewards=True).verdict()["chooses_well"]
    assert (answer.answer, "terminated" in answer.text) == ("untested", True)
    assert run(task, rewards=True, terminated=True).metric("crc_pairwise_accuracy").value == 1


def test_termination_accuracy_is_the_share_of_branches_with_the_right_end(walk):
    def endless(outputs, batch):
        outputs["terminated"][:] = False

    task = walk(wall=0.6)
    ended = wamprobe.Chunk.make(task, 0, range(40)).truth.terminated[:, :, -1].mean()
    right, never = (run(task, alter, terminated=True) for alter in (None, endless))
    assert right.metric("termination_accuracy").value == 1
    assert never.metric("termination_accuracy").value == pytest.approx(1 - ended)


def test_one_diverged_branch_costs_the_yes_unless_its_episode_has_ended(walk):
    def once(outputs, batch):
        rows = np.char.endswith(batch.context_ids, "07") & np.equal(batch.action_names, "b")
        outputs["states"][rows, -1] = np.inf

    def late(outputs, batch):
        outputs["states"][after_end(outputs)] = np.nan

    record = run(walk(), once)
    assert record.metric("diverged_share").value == pytest.approx(1 / 200)
    answer = record.verdict()["accurate"]
    assert (answer.answer, answer.text) == ("partly", "It diverges on 0.5% of the branches.")
    assert run(walk(wall=0.6), late).verdict()["accurate"].answer == "yes"
