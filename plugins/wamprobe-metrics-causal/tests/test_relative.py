"""Everything that a model predicts is judged, in any unit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wamprobe
from wamprobe import StateGroup
from wamprobe.plugin import UNKNOWN_UNITS
from wamprobe.testing import evaluate_arrays

COLUMNS = tuple(StateGroup(f"column_{index}", [index], kind="other") for index in range(4))
RNG = np.random.default_rng(0)
START = RNG.normal(size=(12, 3))
MOVES = RNG.normal(size=(12, 4, 1, 3)) * np.arange(1, 7)[:, None] / 10


def run(task, *arguments, **capabilities):
    return wamprobe.evaluate(task.model(*arguments, **capabilities), task, 30, metrics="causal")


def scored(moves, predicted_moves, groups, start=START, metrics="causal"):
    truth = {"states": start[:, None, None] + moves, "initial_state": start}
    predictions = {"states": start[:, None, None] + predicted_moves}
    return evaluate_arrays(truth, predictions, groups=groups, metrics=metrics)


def test_it_is_a_ratio_of_sums_and_takes_the_worst_group():
    predicted = MOVES * [1.1, 1.1, 0.5]
    groups = [StateGroup("place", (0, 1), "m"), StateGroup("speed", (2,), kind="velocity")]
    record = scored(MOVES, predicted + 0.01, groups)
    misses = np.abs(predicted + 0.01 - MOVES)[:, :, :, 2]
    motion = np.abs(MOVES[:, :, -1, 2]).sum()
    worst = record.typed.models[record.own_models[0]].metrics["relative_error"]
    assert worst.value == pytest.approx(misses[:, :, -1].sum() / motion)
    assert worst.curve.value == pytest.approx(misses.sum(axis=(0, 1)) / motion)
    assert worst.value == record.metric("relative_error/speed").value
    assert record.metric("relative_error/place").value < 0.15
    assert record.verdict()["accurate"].answer == "partly"
    assert record.verdict()["accurate"].text.startswith("On 'speed', its final error is")


def test_wrong_velocities_lose(walk):
    def wrong(outputs, batch):
        outputs["states"][..., 2:] *= -100

    right, broken = run(walk()), run(walk(), wrong)
    assert broken.metric("relative_error").value == pytest.approx(101)
    assert [each.verdict()["accurate"].answer for each in (right, broken)] == ["yes", "no"]
    assert wamprobe.compare(right, broken, ["relative_error:0.05"]).gates[0].status == "fail"


def test_a_small_frozen_column_is_not_hidden_by_large_ones():
    units, groups = np.array([1e4, 1e4, 0.01]), [StateGroup(f"g{i}", [i]) for i in range(3)]
    record = scored(MOVES * units, MOVES * units * [1, 1, 0], groups, START * units)
    assert record.metric("relative_error").value == pytest.approx(1)


def test_a_tiny_column_is_judged_if_it_moves_by_more_than_rounding():
    units = np.array([1, 1, 1e-4])
    record = scored(MOVES * units, MOVES * units * [1, 1, -1], COLUMNS[:3], START * units)
    assert record.metric("relative_error").value == pytest.approx(2)


def test_a_group_that_is_right_only_at_the_end_costs_the_yes(walk):
    def detour(outputs, batch):
        outputs["states"][:, :-1, 2:] *= -1

    record = run(walk(), detour)
    assert record.metric("relative_error").value == 0
    assert record.metric("relative_path_error").value == pytest.approx(2 * 7 / 8)
    assert record.verdict()["accurate"].answer == "no"


def test_a_rotation_counts_by_its_angle():
    groups = [StateGroup("turn", (0, 1, 2), "rad", kind="angle")]
    record = scored(MOVES / 4, 0.8 * MOVES / 4 + 2 * np.pi, groups)
    assert record.metric("relative_error").value == pytest.approx(0.2)
    assert record.metric("effect_gain").value == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("jitter", [0, 1e-9, 1e-6])
def test_a_column_that_rests_blames_no_nearly_exact_model(jitter):
    moves, start = MOVES * [1, 1, jitter], START * [1, 1, 0]
    record = scored(moves, moves + RNG.normal(0, 1e-3, moves.shape), COLUMNS[:3], start)
    assert record.metric("relative_error/column_2").value is None
    assert {record.verdict()[q].answer for q in ("accurate", "follows_action")} == {"yes"}


@pytest.mark.parametrize("kind", ["position", "other"])
def test_a_resting_group_that_the_model_moves_costs_the_yes(kind):
    groups = [StateGroup("arm", (0, 1), "m", 1e-3), StateGroup("rest", (2,), "m", kind=kind)]
    assert (
        scored(MOVES * [1, 1, 0], 3 * MOVES - MOVES * [2, 2, 0], groups)
        .verdict()["accurate"]
        .answer
        == "no"
    )


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.tuples(*[st.floats(-2, 4)] * 3), st.sampled_from(["other", "position"]))
def test_no_value_depends_on_a_groups_unit(exponents, kind):
    groups = [StateGroup(f"g{index}", [index], f"unit {index}", kind=kind) for index in range(3)]
    predicted = MOVES * [0.5, 1, 1.5] + np.random.default_rng(1).normal(0, 0.05, MOVES.shape)
    names = "relative_error", "effect_gain", "effect_direction", "ads_effect", "action_dependence"
    plain, scaled = (
        scored(MOVES * units, predicted * units, groups, START * units, ",".join(names))
        for units in (1, 10 ** np.array(exponents))
    )
    for name in names:
        assert scaled.metric(name).value == pytest.approx(plain.metric(name).value, rel=1e-4)


def test_a_large_column_of_unknown_unit_does_not_decide_the_verdict():
    groups = [StateGroup(f"column_{index}", [index], UNKNOWN_UNITS) for index in range(3)]
    moves, start = MOVES * [1, 1, 0], START + np.array([0, 0, 1e5])
    jitter = np.random.default_rng(1).normal(size=MOVES.shape) * [0, 0, 10]
    record = scored(moves, 0.99 * moves + jitter, groups, start)
    assert record.verdict()["accurate"].answer == "yes"
    assert record.verdict()["follows_action"].answer == "yes"
    errors = (jitter - 0.01 * moves)[:, :, -1]
    assert record.metric("state_fde").value == pytest.approx(np.linalg.norm(errors, axis=-1).mean())


def test_effects_and_probes_need_no_position_group(walk):
    def reversed_(outputs, batch):
        outputs["states"][:] = 2 * batch.state[:, None] - outputs["states"]

    exact, mirrored = run(walk(COLUMNS)), run(walk(COLUMNS), reversed_)
    assert mirrored.metric("effect_gain").value == pytest.approx(-1)
    assert exact.metric("shuffle_consistency").value == 1
    assert exact.metric("masked_action_dependence").value == 0
    assert {exact.verdict()[q].answer for q in ("accurate", "follows_action")} == {"yes"}


@pytest.mark.parametrize(("breaks_at", "stride", "trusted"), [(1, 1, 0), (6, 1, 5), (6, 2, 4)])
def test_the_trusted_horizon_ends_before_the_model_breaks(walk, breaks_at, stride, trusted):
    def breaking(outputs, batch):
        outputs["states"][:, breaks_at - 1 :, 2:] = 0

    assert run(walk(), breaking, stride=stride).metric("trusted_horizon").value == trusted


def test_a_steady_small_error_is_trusted_to_the_end(walk):
    def offset(outputs, batch):
        outputs["states"][..., 0] += 0.05  # Most of the first step, and a tenth of the whole way.

    assert run(walk(), offset).metric("trusted_horizon").value == 8


@pytest.mark.parametrize("pull", [0, 1])
def test_wrong_rewards_cost_the_yes(walk, pull):
    def symlog(outputs, batch):
        outputs["rewards"] = np.log1p(np.abs(outputs["rewards"]))

    def nearly(outputs, batch):
        outputs["rewards"] += 0.01

    wrong, right = (run(walk(pull=pull), alter, rewards=True) for alter in (symlog, nearly))
    assert wrong.verdict()["accurate"].metric == "reward_relative_error"
    assert [each.verdict()["accurate"].answer for each in (wrong, right)] == ["no", "yes"]


def test_among_many_columns_one_wrong_one_is_still_named():
    moves, start = np.tile(MOVES, 6), np.tile(START, 6)
    groups = [StateGroup(f"column_{index}", [index]) for index in range(18)]
    record = scored(moves, 0.95 * moves * (np.arange(18) != 7), groups, start)
    keys = {question: answer.metric for question, answer in record.verdict().items()}
    assert keys["accurate"] == "relative_error/column_7"
    assert keys["follows_action"] == "effect_gain/column_7"
    assert "state_fde/column_7" not in record.scalars()
    assert record.typed.models["arrays"].metrics["relative_error"].curve.value[-1] == pytest.approx(
        1
    )
