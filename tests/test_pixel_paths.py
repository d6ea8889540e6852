"""The pixel pack against the reference suite, and its torch path against its Numba path."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from wamprobe.testing import evaluate_arrays
from wamprobe_metrics_pixel import _cpu, _torch, psnr_and_global_ssim, ssim

REFERENCE = Path(__file__).parent / "data" / "reference"


@pytest.mark.parametrize(
    ("name", "tolerance"), [("psnr", 1e-6), ("global_ssim", 1e-6), ("ssim", 1e-4)]
)
def test_the_reference_suite(name, tolerance):
    expected = json.loads((REFERENCE / "expected.json").read_text())
    truth, predictions = (dict(np.load(REFERENCE / f"{s}.npz")) for s in ("truth", "predictions"))
    record = evaluate_arrays(truth, predictions, metrics=[name])
    assert [row["metrics"][name] for row in record.results] == pytest.approx(
        [context[name] for context in expected["contexts"]], abs=tolerance
    )
    assert record.metric(name).value == pytest.approx(expected["aggregate"][name], abs=tolerance)


@pytest.fixture
def frames():
    """Noise, flat levels from black to white, and equal frames; read-only, one of them a view."""
    rng = np.random.default_rng(0)
    x, y = rng.integers(256, size=(2, 45, 23, 30, 3), dtype=np.uint8)
    x[:36], y[:36] = np.reshape(np.meshgrid(*[[0, 1, 16, 128, 254, 255]] * 2), (2, 36, 1, 1, 1))
    y[-1], y[-2] = x[-1], x[-2] // 2
    x.flags.writeable = y.flags.writeable = False
    return x[:, ::-1], y[:, ::-1]


def test_the_torch_path_agrees_when_run_on_the_cpu(frames, monkeypatch):
    monkeypatch.setattr(_torch, "_BATCH_BYTES", 7 * frames[0][0].size)
    path = _torch.TorchPath("cpu")
    with torch.autocast("cpu"):
        np.testing.assert_allclose(path.ssim(*frames), _cpu.ssim(*frames), rtol=0, atol=1e-4)
        assert np.array_equal(path.sums(*frames), _cpu.sums(*frames))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_agrees(frames):
    np.testing.assert_allclose(ssim(*frames, "cuda"), ssim(*frames), rtol=0, atol=1e-4)
    assert np.array_equal(psnr_and_global_ssim(*frames, "cuda"), psnr_and_global_ssim(*frames))
