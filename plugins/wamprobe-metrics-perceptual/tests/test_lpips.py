import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torchmetrics.functional.image import lpips as reference

import wamprobe
from wamprobe.testing import evaluate_arrays
from wamprobe_metrics_perceptual import lpips_vgg
from wamprobe_metrics_perceptual._vgg import load_vgg

FRAMES = np.random.default_rng(0).integers(256, size=(2, 3, 2, 1, 20, 36, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def trunk():
    """VGG16's layers with random weights, which test the arithmetic as well as trained ones."""
    torch.manual_seed(0)
    layers, inputs = [], 3
    for width, depth in [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]:
        for _ in range(depth):
            layers += [torch.nn.Conv2d(inputs, width, 3, padding=1), torch.nn.ReLU()]
            torch.nn.init.kaiming_normal_(layers[-2].weight)
            inputs = width
        layers.append(torch.nn.MaxPool2d(2))
    return torch.nn.Sequential(*layers)


@pytest.fixture(scope="module")
def weights(trunk, tmp_path_factory):
    path = tmp_path_factory.mktemp("vgg") / "vgg16.safetensors"
    save_file(trunk.state_dict(prefix="features."), path)
    return str(path)


def test_it_equals_torchmetrics_on_the_same_trunk(trunk, weights, monkeypatch):
    monkeypatch.setattr(reference, "_get_tv_model_features", lambda *_, **__: trunk)
    first, second = FRAMES.reshape(2, 6, 20, 36, 3).copy()
    second[1], second[2], second[3] = first[1], first[2] // 2, second[0]
    images = (torch.tensor(frames).permute(0, 3, 1, 2) / 255 for frames in (first, second))
    expected = reference._LPIPS(net="vgg")(*images, normalize=True).detach().flatten().numpy()
    assert expected[1] == 0 < expected[2]
    assert lpips_vgg(first, second, weights) == pytest.approx(expected, abs=1e-6)


def test_the_metric_is_the_mean_and_names_its_trunk_in_any_format(trunk, weights, tmp_path):
    torch.save(trunk.state_dict(prefix="features."), tmp_path / "vgg16.pth")
    one, other = (
        evaluate_arrays(
            {"frames": FRAMES[0]}, {"frames": FRAMES[1]}, metrics=f"lpips_vgg,weights={path}"
        )
        for path in (weights, tmp_path / "vgg16.pth")
    )
    assert one.metric("lpips_vgg").value == pytest.approx(lpips_vgg(*FRAMES, weights).mean())
    bases = [run.typed.models["arrays"].metrics["lpips_vgg"].basis for run in (one, other)]
    assert bases[0] == bases[1] and len(bases[0]["trunk_sha256"]) == 64


@pytest.mark.parametrize("name", ["missing.pth", "text.pth", "text.safetensors", "other.pth"])
def test_a_wrong_file_is_named(name, tmp_path):
    for suffix in ("pth", "safetensors"):
        (tmp_path / f"text.{suffix}").write_text("version https://git-lfs.github.com/spec/v1")
    torch.save({"features.0.weight": torch.zeros(64, 3, 11, 11)}, tmp_path / "other.pth")
    with pytest.raises(wamprobe.UsageError, match=name):
        lpips_vgg(*FRAMES, str(tmp_path / name))


def test_frames_of_an_unknown_range_are_refused(weights):
    with pytest.raises(wamprobe.UsageError, match="uint8"):
        lpips_vgg(*(FRAMES / 255), weights)


def test_a_models_torch_settings_change_no_bit(weights, models_settings):
    expected = lpips_vgg(*FRAMES, weights)
    load_vgg.cache_clear()
    with models_settings():
        assert np.array_equal(lpips_vgg(*FRAMES, weights), expected)


def test_batches_are_halved_until_they_fit(weights, monkeypatch):
    expected, convolve = lpips_vgg(*FRAMES, weights), torch.nn.functional.conv2d

    def in_little_memory(frames, *arguments, **options):
        if len(frames) > 4:
            raise RuntimeError("CUDA out of memory")
        return convolve(frames, *arguments, **options)

    monkeypatch.setattr(torch.nn.functional, "conv2d", in_little_memory)
    assert lpips_vgg(*FRAMES, weights) == pytest.approx(expected, abs=1e-6)


def test_an_unknown_device_is_named(weights):
    with pytest.raises(wamprobe.UsageError, match="no device 'gpu'"):
        lpips_vgg(*FRAMES, weights, device="gpu")
