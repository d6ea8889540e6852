import attrs
import numpy as np
import pytest

import wamprobe
from wamprobe import StateGroup
from wamprobe.testing import DotModel, DotTask, broken_orders, evaluate_arrays

FULL_SCORE_SPEED = 0.007 / 22.519


def dot_in(unit, image_size=None):
    task = DotTask()
    groups = tuple(attrs.evolve(group, unit=unit) for group in task.spec.state_groups)
    task.spec = attrs.evolve(task.spec, state_groups=groups, image_size=image_size)
    return task


def test_the_score_needs_image_coordinates_and_a_request():
    def model(task, metrics):
        return wamprobe.evaluate(DotModel(0.5), task, 2, metrics=metrics).summary["models"]["dot"]

    unasked = model(dot_in("image"), None)
    assert "velocity_wasserstein" in unasked["metrics"]
    assert "dynamic_consistency" not in {*unasked["metrics"], *unasked["skipped"]}
    for unit in ("m", "px", ""):
        skipped = model(dot_in(unit), "dynamic_consistency")["skipped"]
        assert set(skipped) == {"dynamic_consistency", "dynamic_consistency_moving"}
        assert "needs image coordinates" in skipped["dynamic_consistency"]


def test_pixels_count_as_shares_of_the_width_and_the_height():
    # The truth moves 40 px to the right in a picture 400 wide, and the prediction 30 px.
    class Rightwards(DotTask):
        def propose(self, contexts, seeds, count):
            actions = np.broadcast_to([40.0, 0], (len(seeds), count, self.spec.horizon, 2))
            return attrs.evolve(super().propose(contexts, seeds, count), actions=actions)

    task = Rightwards()
    task.spec = attrs.evolve(
        dot_in("px", (100, 400)).spec, action_low=(-40, -40), action_high=(40, 40)
    )
    record = wamprobe.evaluate(DotModel(0.75), task, 2, metrics="dynamic_consistency")
    assert record.metric("velocity_wasserstein").value == pytest.approx(10)
    assert record.metric("dynamic_consistency").value == pytest.approx(
        FULL_SCORE_SPEED / (10 / 400)
    )


def test_the_cards_orders_hold_on_straight_lines_with_a_no_op(pixel_encoder):
    gains = {"oracle": 1, "noisy": 0.9, "copy-last": 0, "reversed": -1}
    models = [DotModel(gain, model_id=name, frames=True) for name, gain in gains.items()]
    record = wamprobe.evaluate(models, dot_in("image"), 4, metrics="ewmbench")
    assert broken_orders(record) == []
    assert record.metric("dynamic_consistency", "copy-last").value == 1 / 4
    assert record.metric("dynamic_consistency", "reversed").value == 1
    assert record.metric("scene_consistency", "oracle").value < 1


def test_speeds_start_from_the_initial_state_and_groups_are_given_apart():
    # The effector moves 0.3 a step and the object 0.4; the prediction freezes the object.
    steps = np.arange(1, 5)[:, None] * [0.3, 0, 0, 0.4, 7]
    true = np.stack([steps, 0 * steps])[None]
    groups = [
        StateGroup("effector", [0, 1], "image"),
        StateGroup("object", [2, 3], "image"),
        StateGroup("angle", [4], kind="other"),
    ]
    truth = {"initial_state": np.zeros((1, 5)), "states": true}
    predictions = {"states": true * [1, 1, 0, 0, 0]}
    record = evaluate_arrays(truth, predictions, groups, metrics="dynamic_consistency")
    expected = {
        "velocity_wasserstein": (0.5 - 0.3) / 2,
        "velocity_wasserstein/object": 0.4 / 2,
        "acceleration_wasserstein": 0,
        "dynamic_consistency/effector": 1,
        "dynamic_consistency/object": 0.5,
        "dynamic_consistency_moving/object": 0,
        "dynamic_consistency_moving": FULL_SCORE_SPEED / 0.2,
    }
    assert {key: record.metric(key).value for key in expected} == pytest.approx(expected)


def test_a_jump_in_the_first_step_counts():
    truth = {"initial_state": np.zeros((1, 2)), "states": np.zeros((1, 2, 4, 2))}
    predictions, groups = (
        {"states": truth["states"] + [1, 0]},
        [StateGroup("hand", [0, 1], "image")],
    )
    record = evaluate_arrays(truth, predictions, groups, metrics="dynamic_consistency")
    assert record.metric("velocity_wasserstein").value == 1 / 4
    assert record.metric("dynamic_consistency_moving").reason == "no branch moves"


def test_steps_after_the_end_are_left_out(pixel_encoder):
    # One branch ends at its second step, and both are predicted at half their speed of 2.
    states = np.broadcast_to(2.0 * np.arange(1, 5)[:, None], (1, 2, 4, 1))
    frames = (
        np.ones((1, 2, 4, 1, 1, 3), np.uint8) * np.eye(3, dtype=np.uint8)[[0, 1, 0, 1], None, None]
    )
    ended = np.array([[[0, 1, 1, 1], [0, 0, 0, 0]]], bool)
    truth = {"initial_state": [[0]], "states": states, "frames": frames, "terminated": ended}
    predictions = {"states": states / 2, "frames": frames}
    record = evaluate_arrays(truth, predictions, metrics="ewmbench")
    assert record.metric("velocity_wasserstein").value == 1
    assert record.metric("scene_consistency").value == pytest.approx((0 + 1 / 6) / 2)


def test_a_single_step_has_a_speed_but_no_scene_score_or_acceleration(pixel_encoder):
    record = wamprobe.evaluate(
        DotModel(frames=True, stride=4), dot_in("image"), 2, metrics="ewmbench"
    )
    assert record.metric("dynamic_consistency").value == 1
    assert record.metric("acceleration_wasserstein").value is None
    assert "only one frame" in record.summary["models"]["dot"]["skipped"]["scene_consistency"]


def test_the_encoder_runs_only_when_asked_for_and_is_recorded(pixel_encoder):
    def metrics(choice):
        record = wamprobe.evaluate(DotModel(frames=True), DotTask(), 2, metrics=choice)
        return record.summary["models"]["dot"]["metrics"]

    assert "scene_consistency" not in metrics(None)
    notes = metrics("scene_consistency,checkpoint=a/b,size=28")["scene_consistency"]["notes"]
    assert (notes["checkpoint"], notes["basis"]["size"]) == ("a/b", 28)
