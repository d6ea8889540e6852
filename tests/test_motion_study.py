"""examples/motion_study at a small size, and the network that reads frames."""

import numpy as np
import pytest
import torch

import wamprobe
from examples.motion_study.footage import footage
from examples.motion_study.study import FAULTS, RIGHT, trial
from wamprobe.testing import broken_orders
from wamprobe_readers import _network
from wamprobe_readers._training_set import TrainingSet


def test_each_planted_fault_is_named_and_the_right_video_gets_nothing(tmp_path):
    for outcome in trial(footage("blockpush", 16, tmp_path), seed=0, contexts=16, rights=1):
        if outcome.fault == RIGHT:
            assert (outcome.findings, outcome.gain) == ([], pytest.approx(1, abs=0.1))
        else:
            assert FAULTS[outcome.fault][2] in outcome.findings, outcome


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
