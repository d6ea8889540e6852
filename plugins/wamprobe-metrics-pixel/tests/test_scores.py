import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.metrics import structural_similarity

from wamprobe import UsageError
from wamprobe_metrics_pixel import psnr_and_global_ssim, ssim
from wamprobe_metrics_pixel._thumbnails import thumbnails


def scores(x, y):
    return np.array([*psnr_and_global_ssim(x, y), ssim(x, y)])


def reference_ssim(x, y):
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 255}
    return [
        structural_similarity(a, b, channel_axis=2, **options) for a, b in zip(x, y, strict=True)
    ]


def reference_whole_frame(x, y):
    x, y = x.astype(float), y.astype(float)
    with np.errstate(divide="ignore"):
        psnr = np.minimum(10 * np.log10(255**2 / ((x - y) ** 2).mean(axis=(1, 2, 3))), 100)
    mx, my, vx, vy = x.mean((1, 2)), y.mean((1, 2)), x.var((1, 2)), y.var((1, 2))
    covariance = (x * y).mean((1, 2)) - mx * my
    above = (2 * mx * my + 2.55**2) * (2 * covariance + 7.65**2)
    return psnr, (above / ((mx**2 + my**2 + 2.55**2) * (vx + vy + 7.65**2))).mean(axis=1)


def noisy_pair(count, height, width, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.integers(256, size=(count, height, width, 3), dtype=np.uint8)
    return x, np.clip(x * [1, 0.8, 0.5] + rng.normal(0, 30, x.shape), 0, 255).astype(np.uint8)


def assert_match_references(x, y):
    np.testing.assert_allclose(ssim(x, y), reference_ssim(x, y), rtol=0, atol=1e-4)
    np.testing.assert_allclose(
        psnr_and_global_ssim(x, y), reference_whole_frame(x, y), rtol=0, atol=1e-9
    )


def test_black_against_16_has_the_values_worked_out_on_paper():
    black = np.zeros((12, 12, 3), np.uint8)
    psnr, global_ssim, windowed = scores(black, black + 16)
    assert psnr == pytest.approx(24.05, abs=0.005)
    assert [global_ssim, windowed] == pytest.approx([2.55**2 / (256 + 2.55**2)] * 2, abs=1e-5)


def test_equal_frames_score_perfectly():
    x, _ = noisy_pair(3, 20, 31)
    assert scores(x, x).tolist() == [[100] * 3, [1] * 3, [1] * 3]


def test_psnr_stops_at_100_for_frames_that_differ():
    x = np.zeros((256, 256, 3), np.uint8)
    y = x.copy()
    y[0, 0, 0] = 1
    assert psnr_and_global_ssim(x, y)[0] == 100


# Around the window, the eight lanes and the 124 windows of a tile.
@pytest.mark.parametrize(
    "shape",
    [
        (1, 11, 11),
        (9, 12, 13),
        (17, 64, 64),
        (2, 134, 135),
        (2, 135, 134),
        (1, 11, 300),
        (1, 261, 12),
    ],
)
def test_any_size_matches_the_references(shape):
    assert_match_references(*noisy_pair(*shape))


def test_the_kernels_stay_within_frames_of_every_odd_size():
    """Other bytes on both sides of the frames would change a result that reads them."""
    for height, width in [(1, 1), (1, 31), (3, 11), (33, 1), (11, 13), (19, 23), (37, 111)]:
        pair = noisy_pair(3, height, width)
        x, y = (np.pad(a.ravel(), 99, constant_values=200)[99:-99].reshape(a.shape) for a in pair)
        found = psnr_and_global_ssim(x, y)
        np.testing.assert_allclose(found, reference_whole_frame(x, y), rtol=0, atol=1e-9)
        if min(height, width) >= 11:
            assert_match_references(x, y)
        small = thumbnails(x[:, ::-1], 1, samples=111)[..., 0, 0]
        np.testing.assert_allclose(small, x.mean(axis=(1, 2)), atol=0.5001)


def test_flat_and_saturated_frames_survive_float32():
    a, b = np.reshape(np.meshgrid(range(256), range(256)), (2, -1))
    x, y = (
        np.broadcast_to(v.astype("u1")[:, None, None, None], (len(v), 11, 11, 3)) for v in (a, b)
    )
    on_paper = (2 * a * b + 2.55**2) / (a * a + b * b + 2.55**2)
    np.testing.assert_allclose(ssim(x, y), on_paper, rtol=0, atol=1e-4)
    white = np.full((1, 200, 200, 3), 255, np.uint8)
    assert_match_references(white, white * 0)
    assert_match_references(
        white, white - np.random.default_rng(0).integers(3, size=white.shape, dtype=np.uint8)
    )


def test_the_largest_sums_do_not_overflow():
    white = np.full((1, 1500, 1500, 3), 255, np.uint8)
    expected = [0, 2.55**2 / (255**2 + 2.55**2)]
    assert np.ravel(psnr_and_global_ssim(white, white * 0)) == pytest.approx(expected, abs=1e-12)
    assert np.ravel(psnr_and_global_ssim(white, white)).tolist() == [100, 1]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(11, 150), st.integers(11, 150), st.data())
def test_a_lone_changed_value_is_seen_anywhere(height, width, data):
    x = np.full((1, height, width, 3), 30, np.uint8)
    y = x.copy()
    y[(0, *(data.draw(st.integers(0, size - 1)) for size in x.shape[1:]))] = 255
    assert 1 - ssim(x, y) == pytest.approx(1 - np.array(reference_ssim(x, y)), rel=0.02, abs=1e-9)


def test_a_frames_value_does_not_depend_on_its_neighbours():
    x, y = noisy_pair(11, 40, 140)
    for i in range(11):
        y[i, : 3 * i], y[i, :, : 11 * i] = x[i, : 3 * i], x[i, :, : 11 * i]
    alone = [scores(a, b) for a, b in zip(x, y, strict=True)]
    assert np.array_equal(scores(x, y).T, alone)


def test_threads_change_no_bit(monkeypatch):
    x, y = (np.tile(frames, (100, 1, 1, 1)) for frames in noisy_pair(15, 64, 64))
    results = []
    for threads in (1, 3):
        monkeypatch.setenv("NUMBA_NUM_THREADS", str(threads))
        results.append(scores(x, y))
    assert np.array_equal(*results)
    assert np.array_equal(results[0], np.tile(scores(x[:15], y[:15]), 100))


def test_a_spawned_worker_gives_the_same_bits():
    x, y = noisy_pair(3, 20, 20)
    here = ssim(x, y)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert np.array_equal(pool.apply(ssim, (x, y)), here)


def test_views_and_leading_axes():
    x, y = noisy_pair(6, 20, 30)
    still = np.broadcast_to(x[0], (2, 3, 20, 30, 3))
    flipped = y.reshape(2, 3, 20, 30, 3)[..., ::-1, :, ::-1]
    result = scores(still, flipped)
    assert result.shape == (3, 2, 3)
    assert np.array_equal(result, scores(still.copy(), flipped.copy()))
    assert scores(x[:0], y[:0]).shape == (3, 0)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.zeros((12, 12, 3)), np.zeros((12, 12, 3)), "uint8, not float64"),
        ([0], [0], "uint8, not list"),
        (np.zeros((12, 12, 3), "u1"), np.zeros((12, 13, 3), "u1"), "one shape"),
        (np.zeros((3, 12, 12), "u1"), np.zeros((3, 12, 12), "u1"), "one shape"),
        (np.zeros((10, 12, 3), "u1"), np.zeros((10, 12, 3), "u1"), "smaller than 11×11"),
    ],
)
def test_other_arrays_are_refused(x, y, message):
    with pytest.raises(UsageError, match=message):
        ssim(x, y)


def test_building_the_metrics_imports_nothing_heavy():
    code = (
        "import sys, wamprobe_metrics_pixel as pack\n"
        "loaded = [factory.load() for factory in pack.wamprobe_metrics()]\n"
        "[make() for make in loaded if callable(make)]\n"
        "print({'numba', 'torch', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_numba_is_imported_only_where_no_sound_code_was_kept(tmp_path):
    code = (
        "import sys, numpy, wamprobe_metrics_pixel as pack\n"
        "black = numpy.zeros((7, 9, 3), 'uint8')\n"
        "print(pack.psnr_and_global_ssim(black, black + 51)[0].round(2), 'numba' in sys.modules)"
    )

    def run(cache):
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
        return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)

    assert [run(tmp_path), run(tmp_path)] == ["13.98 True\n", "13.98 False\n"]
    (kept,) = tmp_path.glob("kernels/*")
    kept.write_bytes(kept.read_bytes()[:-20])
    assert run(tmp_path) == "13.98 True\n"
    assert run(kept) == "13.98 True\n"  # No folder can be made there.


def test_every_kernel_runs_from_kept_code_alone():
    code = (
        "import sys, numpy, wamprobe_metrics_pixel as pack\n"
        "from wamprobe_metrics_pixel._thumbnails import thumbnails\n"
        "x = numpy.full((1, 1, 1, 11, 11, 3), 7, 'uint8')\n"
        "values = pack.ssim(x, x + 0), pack.psnr_and_global_ssim(x, x)[0], thumbnails(x, 1)\n"
        "print(*(value.mean() for value in values), 'numba' in sys.modules)"
    )
    printed = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert printed[1] == "1.0 100.0 7.0 False\n"


def test_a_repeated_frame_scores_as_its_copies_over_several_jobs():
    x, y = noisy_pair(37, 300, 480)
    still = np.broadcast_to(x[0], x.shape)
    assert np.array_equal(scores(still, y), scores(still.copy(), y))
