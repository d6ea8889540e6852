"""examples/motion_study at a small size, and the network that reads frames."""

import numpy as np
import pytest
import torch

import wamprobe
from examples.motion_study.models import RIGHT
from examples.motion_study.networks import KINDS
from examples.motion_study.study import colour_gain, outcomes
from examples.motion_study.training import WORLDS, trained
from wamprobe.testing import broken_orders
from wamprobe_readers import _network
from wamprobe_readers._training_set import TrainingSet


def test_a_trained_network_has_its_slips_named_and_no_others(tmp_path):
    world, slips = WORLDS["blockpush"], [RIGHT, "x and y swapped", "input and output in BGR"]
    right, *miswired = outcomes(world, trained(world, "warping", 600, tmp_path), 16, slips)
    assert not right.false_findings
    assert right.gain == pytest.approx(right.colour_gain, abs=0.15)
    assert [(run.is_named, run.false_findings) for run in miswired] == [(True, set())] * 2


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_network_trains(kind, tmp_path):
    early, later = (trained(WORLDS["blockpush"], kind, steps, tmp_path) for steps in (1, 3))
    assert not torch.equal(early.head.weight, later.head.weight)


def test_the_gain_by_colour_is_that_of_a_blue_dot():
    def dots(columns):
        frames = np.full((1, 3, 9, 9, 3), 230, np.uint8)
        frames[0, range(3), 4, columns] = 0, 90, 180
        return frames

    assert colour_gain(dots([4, 5, 3]), dots([4, 6, 2])) == pytest.approx(0.5)


def test_the_cards_orders_hold_for_motion():
    record = wamprobe.evaluate(wamprobe.Registry().references(), "blockpush", 8, metrics="motion")
    assert broken_orders(record) == []


def test_frames_are_read_on_request_by_a_network_that_is_trained_once(tmp_path, monkeypatch):
    monkeypatch.setenv("WAMPROBE_CACHE", str(tmp_path))
    monkeypatch.setattr(_network, "STEPS", 120)
    unasked = wamprobe.evaluate("copy-last", "pointmass", 1).summary["models"]["copy-last"]
    assert "--metrics read" in unasked["skipped"]["read_state_fde"]

    first = wamprobe.evaluate("copy-last", "pointmass", 8, metrics="read,state_fde")
    truly = first.metric("state_fde").value
    assert first.metric("read_state_fde").value == pytest.approx(truly, rel=0.15)
    monkeypatch.delattr(_network, "train")
    again = wamprobe.evaluate("copy-last", "pointmass", 8, metrics="read")
    assert again.metric("read_floor") == first.metric("read_floor")


def test_a_models_global_torch_settings_do_not_reach_the_read_out(monkeypatch):
    monkeypatch.setattr(_network, "STEPS", 3)
    rng = np.random.default_rng(0)
    frames = rng.integers(256, size=(2, 2, 2, 64, 64, 3), dtype=np.uint8)
    data = TrainingSet(frames, rng.random((2, 2, 2, 2)), np.arange(2))

    def read():
        return _network.FrameReadout(_network.train(data, [0, 1]))(frames)

    plain = read()
    torch.set_default_dtype(torch.bfloat16)
    try:
        with torch.device("meta"), torch.autocast("cpu"):
            np.testing.assert_array_equal(read(), plain)
    finally:
        torch.set_default_dtype(torch.float32)
