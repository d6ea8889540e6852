import hashlib

import numpy as np
import pytest
import scipy.linalg
import torch

import wamprobe
from wamprobe.testing import evaluate_arrays
from wamprobe_metrics_perceptual import frechet_distance

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
COLOURS = np.random.default_rng(0).integers(200, size=(8, 2, 1, 1, 1, 3), dtype=np.uint8)
CLIPS = np.broadcast_to(COLOURS, (8, 2, 9, 4, 6, 3))


class MeanColour(torch.nn.Module):
    """Has I3D's interface, checks its input, and gives the mean colour padded with zeros."""

    def __init__(self, width: int):
        super().__init__()
        self.width = width

    def forward(self, x, rescale: bool = True, resize: bool = True, return_features: bool = False):
        assert return_features and not rescale and not resize
        assert x.shape[1] == 3 and x.shape[3] == 224 and x.shape[4] == 224
        return torch.nn.functional.pad(x[:, :, :, 100, 100].mean(dim=2), [0, self.width - 3])


@pytest.fixture
def i3d(tmp_path):
    torch.jit.script(MeanColour(400)).save(tmp_path / "i3d.pt")
    return tmp_path / "i3d.pt"


def run(i3d, predicted, true=CLIPS, **truth):
    return evaluate_arrays(
        {"frames": true, **truth}, {"frames": predicted}, metrics=f"fvd,i3d={i3d}"
    )


@pytest.mark.parametrize("rows", [5, 12, 200])
def test_the_distance_equals_scipys(rows):
    rng = np.random.default_rng(rows)
    first, second = rng.normal(size=(2, rows, 12)) @ rng.normal(size=(2, 12, 12))
    ours, theirs = np.cov(first.T), np.cov(second.T)
    root = scipy.linalg.sqrtm(ours @ theirs).real
    expected = np.square(first.mean(0) - second.mean(0)).sum() + np.trace(ours + theirs - 2 * root)
    assert frechet_distance(first, second) == pytest.approx(expected, rel=1e-6)


def test_a_brighter_copy_is_as_far_as_its_shift_and_the_file_is_recorded(i3d):
    record = run(i3d, CLIPS + 51)
    assert record.metric("fvd").value == pytest.approx(3 * 0.4**2, rel=1e-4)
    basis = record.typed.models["arrays"].metrics["fvd"].basis
    assert basis["i3d_sha256"] == hashlib.sha256(i3d.read_bytes()).hexdigest()


def test_it_cannot_see_shuffled_branches_and_the_floor_is_between_episodes(i3d):
    record = run(i3d, CLIPS[:, ::-1], episodes=np.arange(8) // 4)
    logits = COLOURS.reshape(2, 8, 3) / 127.5 - 1
    assert record.metric("fvd").value == 0
    assert record.metric("fvd/floor").value == pytest.approx(frechet_distance(*logits), rel=1e-4)
    assert record.metric("fvd/halves").value == pytest.approx(record.metric("fvd/floor").value)


def test_runs_with_other_numbers_of_clips_do_not_compare(i3d):
    with pytest.raises(wamprobe.UsageError, match="number of contexts"):
        wamprobe.compare(run(i3d, CLIPS[:4], CLIPS[:4]), run(i3d, CLIPS[:6], CLIPS[:6]))


def test_short_clips_are_refused(i3d):
    with pytest.raises(wamprobe.UsageError, match=r"at least 9 frames.* have 8"):
        run(i3d, CLIPS[:, :, :8], CLIPS[:, :, :8])


def test_other_networks_and_files_are_refused(tmp_path):
    torch.jit.script(MeanColour(768)).save(tmp_path / "other.pt")
    torch.save({"logits.weight": torch.zeros(400)}, tmp_path / "weights.pt")
    for name in ("other.pt", "weights.pt", "missing.pt"):
        with pytest.raises(wamprobe.UsageError, match=name):
            run(tmp_path / name, CLIPS)


def test_neither_a_models_settings_nor_the_batch_changes_the_value(
    i3d, models_settings, monkeypatch
):
    monkeypatch.setattr("wamprobe_metrics_perceptual._batches._CPU_PIXELS", 2**21)
    with models_settings():
        value = run(f"{i3d},device=cpu", CLIPS + 51).metric("fvd").value
    assert value == pytest.approx(3 * 0.4**2, rel=1e-4)
