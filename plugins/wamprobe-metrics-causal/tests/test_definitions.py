"""Values worked out on paper, and the rules on zero, ties, groups and nulls."""

import itertools

import numpy as np
import pytest

from wamprobe import StateGroup, evaluate
from wamprobe.testing import DotModel, DotTask, evaluate_arrays

ARM = StateGroup("effector", (0,), "m", 1e-3)
BOX = StateGroup("object", (1,), "m", 1e-3)
CONTACT = StateGroup("contact", (2,), kind="flag")
ANGLE = StateGroup("angle", (3,), "rad", kind="other")


def finals(*contexts):
    """States of one step, from each context's final state per branch."""
    array = np.array(contexts, dtype=float)
    return array.reshape(*array.shape[:2], 1, -1)


def score(true, predicted, groups=(), **truth):
    truth = {"states": true, **truth}
    return evaluate_arrays(truth, {"states": predicted}, groups, metrics="causal")


def rank(returns, scores):
    truth = {"states": np.zeros((*np.shape(returns), 1, 1)), "returns": returns}
    return evaluate_arrays(truth, {"scores": scores}, metrics="ranking")


def test_ratios_are_weighted_and_the_clipped_one_is_not():
    record = score(finals([0, 1], [0, 0.1]), finals([0, 1], [0, 1]))
    assert record.metric("action_dependence").value == 1
    assert record.metric("action_dependence_ratio").value == pytest.approx(2 / 1.1)
    assert record.metric("effect_gain").value == pytest.approx(1.1 / 1.01)


def test_effects_within_the_resolution_are_zero():
    true = finals([0, 0.0009, 1], [0, 0.0005, 0.001], [0, 1, 2])
    predicted = finals([0, -0.5, 1], [0, 1, 2], [0, 0.0004, 0.0008])
    record = score(true, predicted, [ARM])
    values = record.tables["arrays"].values
    np.testing.assert_array_equal(values["effect_direction"], [1, np.nan, 0])
    np.testing.assert_array_equal(values["branch_identification"], [1, np.nan, 0.5])
    assert values["ads_effect"][2] == 0
    direction = record.metric("effect_direction")
    assert (direction.n, direction.undefined) == (2, 1)
    assert direction.reason == "the true states do not differ between the branches"


def test_without_a_resolution_zero_scales_with_the_truth():
    record = score(finals([1000, 1000.0005], [0, 0.0005]), finals([0, 1], [0, 1]))
    np.testing.assert_array_equal(record.tables["arrays"].values["effect_direction"], [np.nan, 1])


def test_the_marked_noop_is_left_out_of_identification():
    true, predicted = finals([0, 1, 2]), finals([0, 2, 1])
    assert score(true, predicted).metric("branch_identification").value == pytest.approx(2 / 3)
    assert score(true, predicted, noop=[0]).metric("branch_identification").value == 0
    assert score(true, predicted, noop=[1]).metric("branch_identification").value == 1
    alone = score(finals([0, 1]), finals([0, 1]), noop=[0])
    assert alone.metric("branch_identification").reason == "only pairs with the no-op differ"
    assert alone.metric("ads_effect").reason == "it needs at least three branches"
    assert alone.metric("ads_p_value").value is None


def test_noop_metrics():
    record = score(
        finals([0, 2], [0.5, 2.5]),
        finals([0.5, 2], [1.5, 0]),
        noop=[0, 0],
        initial_state=[[0], [0]],
    )
    assert [line["metrics"]["noop_fidelity"] for line in record.results] == [0.75, 0.5]
    assert [line["metrics"]["noop_stability"] for line in record.results] == [0.75, None]
    assert record.metric("noop_stability").reason == "the true no-op moves"
    diagnostics = record.summary["task"]["diagnostics"]
    assert diagnostics["noop_drift/state"]["value"] == 0.25
    assert diagnostics["branch_separation/state"]["value"] == 2


def test_groups_are_scored_apart_and_other_units_stay_out():
    true = finals([[0, 0, 0, 0], [3, 4, 1, 0]])
    predicted = finals([[0, 0, 0.4, 9], [3, 0, 0.2, -9]])
    record = score(true, predicted, [ARM, BOX, CONTACT, ANGLE])
    expected = {
        "state_fde": 2,
        "state_fde/effector": 0,
        "state_fde/object": 2,
        "action_dependence": 0.6,
        "effect_direction": 0.6,
        "effect_gain": 9 / 25,
        "effect_gain/effector": 1,
        "effect_gain/object": 0,
        "flag_accuracy": 0.5,
    }
    assert {key: record.metric(key).value for key in expected} == pytest.approx(expected)
    assert not [key for key in record.tables["arrays"].values if key.endswith(("angle", "contact"))]


def test_the_error_curve_counts_actions():
    record = evaluate(DotModel(0.5, stride=2), DotTask(horizon=6), 5, metrics="state")
    entry = record.summary["models"]["dot"]["metrics"]["state_ade"]
    final = record.metric("state_fde").value
    assert entry["curve"]["x"] == [2, 4, 6]
    assert entry["curve"]["value"] == pytest.approx([final / 3, 2 * final / 3, final])
    assert entry["value"] == pytest.approx(2 * final / 3)


def test_near_ties_chain_and_share_their_rank():
    record = rank([[3.0, 2, 1, 0]], [[1, 1 + 0.8e-6, 1 + 1.6e-6, 0]])
    shared = (1 + 1 / np.log2(3) + 0.5) / 3
    expected = {
        "top1_regret": 1,
        "crc_pairwise_accuracy": 4.5 / 6,
        "crc_kendall_tau_b": 3 / np.sqrt(6 * 3),
        "crc_spearman": 3 / np.sqrt(5 * 3),
        "crc_ndcg": 6 * shared / (3 + 2 / np.log2(3) + 0.5),
    }
    assert {key: record.metric(key).value for key in expected} == pytest.approx(expected)


def test_constant_rankings_give_reasons():
    assert rank([[1.0, 2]], [[5.0, 5]]).metric("crc_spearman").reason == (
        "the predicted scores are constant"
    )
    record = rank([[1.0, 1 + 1e-7]], [[2.0, 1]])
    assert record.metric("crc_ndcg").reason == "the true returns are constant"
    assert record.metric("top1_regret").value == 0


def test_no_regret_so_far_is_no_certainty():
    returns = np.tile([0.0, 1], (20, 1))
    narrow = rank(returns, returns).metric("top1_regret")
    returns[-1] *= 10
    wide = rank(returns, returns).metric("top1_regret")
    assert narrow.value == 0 < narrow.ci[1] < 1
    assert wide.ci[1] == pytest.approx(10 * narrow.ci[1])


def rv(predicted, true):
    first, second = ((x - x.mean(axis=0)) @ (x - x.mean(axis=0)).T for x in (predicted, true))
    return (first * second).sum() / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize("branches", [4, 7])
def test_association_agrees_with_trying_every_relabelling(branches):
    true, noise = np.random.default_rng(branches).normal(size=(2, branches, 3))
    predicted = true + 1.5 * noise
    every = [rv(predicted[list(order)], true) for order in itertools.permutations(range(branches))]
    record = score(finals(true), finals(predicted))
    assert record.metric("ads_effect").value == pytest.approx(every[0] - np.mean(every))
    exact = np.mean(np.array(every) >= every[0] - 1e-12)
    assert 0.05 < exact < 0.95
    assert record.metric("ads_p_value").value == pytest.approx(exact, abs=0.045)


def test_frames_and_latents_score_as_the_same_numbers_would_as_states():
    true, predicted = np.random.default_rng(0).integers(256, size=(2, 3, 4, 2, 60, 50, 3))
    predicted[0] = predicted[0, :1]

    def outputs(pixels):
        flat = pixels.reshape(3, 4, 2, -1).astype(float)
        return {"frames": pixels.astype(np.uint8), "states": flat, "latents": flat + 1e5}

    record = evaluate_arrays(outputs(true), outputs(predicted), metrics="causal")
    values = record.tables["arrays"].values
    names = [key.removeprefix("pixel_") for key in values if key.startswith("pixel_")]
    assert len(names) == 6
    for name in names:
        np.testing.assert_allclose(values[f"pixel_{name}"], values[name], atol=1e-12)
        np.testing.assert_allclose(values[f"latent_{name}"], values[name], atol=1e-12)


def test_a_group_of_points_counts_as_their_root_mean_square():
    groups = [
        StateGroup("agent", (0, 1), "px", axes=("x", "y")),
        StateGroup("block", range(2, 8), "px", axes=("x", "y")),
    ]
    true = np.zeros((1, 2, 1, 8))
    true[:, 1, :, 2::2] = 20
    predicted = true + np.array([0, 0, 6, 8, 6, 8, 6, 8])
    run = evaluate_arrays({"states": true}, {"states": predicted}, groups, metrics="state")
    for key in ("state_fde", "state_fde/block", "state_ade/block"):
        assert run.metric(key).value == pytest.approx(10)
    assert run.typed.diagnostics["branch_separation/block"].value == pytest.approx(20)
