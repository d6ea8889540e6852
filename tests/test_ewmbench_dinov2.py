"""The real DINOv2 encoder, and EWMBench's metrics on the reference models."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import wamprobe
from wamprobe.testing import DotModel, DotTask, broken_orders, evaluate_arrays


def test_a_frozen_video_wins_on_looks_and_loses_on_motion():
    record = wamprobe.evaluate(
        ["oracle", "copy-last"],
        "pusht",
        contexts=2,
        metrics="scene_consistency,size=98,dynamic_consistency",
    )
    assert broken_orders(record) == []
    oracle, frozen = (record.tables[model].values for model in ("oracle", "copy-last"))
    assert (oracle["scene_consistency"] < frozen["scene_consistency"] - 0.005).all()
    assert oracle["dynamic_consistency_moving"].tolist() == [1, 1]
    assert frozen["dynamic_consistency_moving"].tolist() == [0, 0]
    assert (frozen["dynamic_consistency"] < 0.5).all()


@pytest.mark.parametrize("task", ["pointmass", "blockpush", "gripper-catch", "occluded-object"])
def test_the_motion_cards_hold_on_the_analytic_tasks(task):
    models = ["oracle", "noisy", "copy-last"]
    record = wamprobe.evaluate(models, task, contexts=8, metrics="dynamic_consistency")
    assert broken_orders(record) == []
    assert (
        "image coordinates" in record.summary["models"]["noisy"]["skipped"]["dynamic_consistency"]
    )


def test_the_score_matches_the_encoder_driven_by_hand():
    frames = np.random.default_rng(0).integers(0, 256, (2, 3, 4, 3), dtype=np.uint8)
    frames = frames.repeat(40, axis=1).repeat(40, axis=2)
    small = np.stack([Image.fromarray(f).resize((56, 42), Image.BILINEAR) for f in frames])
    pixels = (small / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    with torch.no_grad():
        a, b = model(torch.tensor(pixels).float().permute(0, 3, 1, 2)).last_hidden_state[:, 1:]

    arrays = {"frames": np.broadcast_to(frames, (1, 2, *frames.shape))}
    truth = {**arrays, "initial_frame": frames[:1]}
    record = evaluate_arrays(truth, arrays, metrics="scene_consistency,size=56")
    expected = torch.cosine_similarity(a, b, dim=-1).mean().item()
    assert record.metric("scene_consistency").value == pytest.approx(expected, abs=0.01)


def test_a_local_checkpoint_is_used_only_if_its_weights_are_complete(tmp_path):
    def score(folder):
        metrics = f"scene_consistency,checkpoint={folder},size=28"
        return wamprobe.evaluate(DotModel(frames=True), DotTask(), 1, metrics=metrics)

    torch.manual_seed(0)
    config = transformers.Dinov2WithRegistersConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, patch_size=14, image_size=28
    )
    model = transformers.Dinov2WithRegistersModel(config)
    model.save_pretrained(tmp_path / "whole")
    plain = score(tmp_path / "whole").metric("scene_consistency").value
    assert 0 < plain < 1
    with torch.autocast("cpu"), torch.device("meta"):  # As a model may leave them.
        assert score(f"{tmp_path / 'whole'},device=cpu").metric("scene_consistency").value == plain
    with pytest.raises(wamprobe.UsageError, match="no device 'cuda:99'"):
        score(f"{tmp_path / 'whole'},device=cuda:99")

    weights = {k: v for k, v in model.state_dict().items() if "register" not in k}
    model.save_pretrained(tmp_path / "partial", state_dict=weights)
    with pytest.raises(wamprobe.UsageError, match="lacks 1 weights"):
        score(tmp_path / "partial")
    with pytest.raises(wamprobe.UsageError, match="no such folder"):
        score(tmp_path / "absent")
