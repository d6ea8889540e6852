import attrs
import numpy as np
import pytest

from wamprobe import ModelCapabilities, Prediction, UsageError, evaluate
from wamprobe.testing import DotModel, DotTask, evaluate_arrays

NAMES = {"psnr", "global_ssim", "ssim"}


def test_a_context_is_the_mean_of_its_frames_decibels():
    truth = np.zeros((2, 2, 2, 12, 12, 3), np.uint8)
    predicted = truth.copy()
    predicted[0, 0, 0] = 16
    record = evaluate_arrays({"frames": truth}, {"frames": predicted}, metrics=sorted(NAMES))
    rows = [row["metrics"] for row in record.results]
    assert set(rows[0]) == NAMES
    assert rows[0]["psnr"] == pytest.approx((24.0484 + 300) / 4, abs=1e-4)
    assert rows[1] == {"psnr": 100, "global_ssim": 1, "ssim": 1}


def test_psnr_leaves_out_the_frames_that_leave_nothing_to_predict():
    initial = np.zeros((2, 12, 12, 3), np.uint8)
    truth = np.zeros((2, 2, 2, 12, 12, 3), np.uint8)
    truth[0, 1, 1] = 16  # 24.05 dB against the initial frame, and the only one that counts.
    truth[0, 1, 0, :6] = 1  # 51.1 dB.
    frozen, metrics = {"frames": 0 * truth}, ["psnr", "psnr_all_frames"]
    record = evaluate_arrays({"frames": truth, "initial_frame": initial}, frozen, metrics=metrics)
    moving, still = (row["metrics"] for row in record.results)
    every_frame = (200 + 24.0484 + 51.1411) / 4
    assert moving == pytest.approx({"psnr": 24.0484, "psnr_all_frames": every_frame}, abs=1e-4)
    assert still == {"psnr": 100, "psnr_all_frames": 100}
    no_start = evaluate_arrays({"frames": truth}, frozen, metrics=["psnr"])
    assert no_start.results[0]["metrics"]["psnr"] == pytest.approx(every_frame, abs=1e-4)
    assert (record.card("psnr").version, record.card("psnr_all_frames").version) == (2, 1)


def test_psnr_over_all_frames_runs_only_on_request():
    record = evaluate(DotModel(frames=True), DotTask(), contexts=2)
    assert "psnr_all_frames" not in record.summary["models"]["dot"]["metrics"]


class TwoCameras:
    """Repeats what it sees, and the side camera's frames come out black."""

    capabilities = ModelCapabilities("two", frames=True, cameras=("top", "side"), stride=2)

    def predict(self, batch):
        frames = {name: seen.repeat(2, axis=1) for name, seen in batch.frames.items()}
        return Prediction(frames={**frames, "side": frames["side"] * 0})


def two_camera_task(side):
    task = DotTask()
    task.spec = attrs.evolve(task.spec, cameras={"top": (16, 16), "side": side})
    return task


def test_cameras_are_given_singly_and_weigh_the_same():
    record = evaluate(TwoCameras(), two_camera_task((12, 40)), contexts=3, metrics=sorted(NAMES))
    for name in NAMES:
        top, side = (record.metric(f"{name}/{camera}").value for camera in ("top", "side"))
        assert side < top
        assert record.metric(name).value == pytest.approx((top + side) / 2)


def test_frames_smaller_than_the_window_skip_ssim_alone():
    record = evaluate(TwoCameras(), two_camera_task((10, 40)), contexts=2, metrics=sorted(NAMES))
    model = record.summary["models"]["two"]
    assert model["skipped"] == {
        "ssim": "the 10×40 frames of camera 'side' are smaller than its 11×11 window"
    }
    assert {"psnr", "global_ssim"} <= set(model["metrics"])


def test_a_model_without_frames_is_skipped():
    models = [DotModel(frames=True), DotModel(model_id="blind")]
    record = evaluate(models, DotTask(), contexts=2, metrics=sorted(NAMES))
    assert set(record.summary["models"]["blind"]["skipped"]) == NAMES
    assert record.metric("ssim", "dot").value == 1


@pytest.mark.parametrize("device", ["gpu", "cuda:99"])
def test_an_unusable_device_is_refused_before_any_work(device):
    with pytest.raises(UsageError, match="device="):
        evaluate(DotModel(frames=True), DotTask(), contexts=2, metrics=[f"ssim,device={device}"])
