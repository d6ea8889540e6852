"""`moving_error`, `background_change` and `missing_content`."""

import attrs
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from wamprobe import Chunk, ModelCapabilities, Prediction, Trial, evaluate
from wamprobe.plugin import Outputs, load_model
from wamprobe.testing import DotModel, DotTask, evaluate_arrays
from wamprobe_metrics_pixel import moving_errors

GROUND, RED = (100, 100, 100), (220, 40, 40)


def film(shifts, size=32, contexts=6):
    """Clips [C,1,S,size,size,3] of a square of an eighth of the side, so many eighths along."""
    clips, side = np.full((contexts, 1, len(shifts), size, size, 3), GROUND, np.uint8), size // 8
    for step, shift in enumerate(shifts):
        if shift is not None:
            clips[:, :, step, side : 2 * side, shift * side : (shift + 1) * side] = RED
    return clips


def score(predicted, true=None, **truth):
    size = predicted.shape[3]
    true = film([2, 3], size) if true is None else true
    truth = {"frames": true, "initial_frame": film([1], size)[:, 0, 0], **truth}
    return evaluate_arrays(truth, {"frames": predicted}, metrics="pixel")


@pytest.mark.parametrize("size", [32, 256])
@pytest.mark.parametrize(
    ("shifts", "error", "change", "missing"),
    [
        ([2, 3], 0, 0, 0),
        ([1, 1], 1, 0, 0),
        ([None, None], 0.5, 0, 1),
        ([2, 6], 0.25, 1 / 61 / 2, 0),  # One of 61 still squares, at one of two steps.
    ],
    ids=["exact", "frozen", "erased", "misplaced"],
)
def test_values_on_paper(shifts, error, change, missing, size):
    record = score(film(shifts, size))
    assert record.metric("moving_error").value == pytest.approx(error)
    assert record.metric("background_change").value == pytest.approx(change)
    assert record.metric("missing_content").value == pytest.approx(missing, abs=0.01)


def test_the_curves_tell_the_step():
    metrics = score(film([2, 6])).summary["models"]["arrays"]["metrics"]
    assert metrics["moving_error"]["curve"]["value"] == pytest.approx([0, 0.5])
    assert metrics["background_change"]["curve"]["value"] == pytest.approx([0, 1 / 61])
    assert metrics["psnr"]["curve"]["value"][0] == 100 > metrics["psnr"]["curve"]["value"][1]


def test_cells_agree_with_a_gaussian_blur_at_full_size():
    rng = np.random.default_rng(0)
    scene = gaussian_filter(rng.normal(0, 1, (192, 192, 3)), (8, 8, 0))
    true, predicted = (
        np.where(film(shifts, 192) != 100, RED, 120 + 25 * scene / scene.std()).astype(np.uint8)
        for shifts in ([1, 2, 3], [1, 2, 2])
    )
    predicted[:, :, 2, 100:, 50:] = 250
    start, true, predicted = true[:, :, :1], true[:, :, 1:], predicted[:, :, 1:]
    record = score(predicted, true, initial_frame=start[:, 0, 0])

    start, true, predicted = (
        gaussian_filter(clips[0, 0].astype(float), 1.92, axes=(1, 2))
        for clips in (start, true, predicted)
    )
    moving = np.abs(true - start).max(axis=-1) > 20
    error = np.abs(predicted - true)[moving].sum() / np.abs(start - true)[moving].sum()
    change = (np.abs(predicted - start).max(axis=-1) > 40)[:, ~moving.any(axis=0)].mean()
    assert record.metric("moving_error").value == pytest.approx(error, abs=0.03)
    assert record.metric("background_change").value == pytest.approx(change, abs=0.02)


def test_a_tint_makes_nothing_vanish():
    assert score(film([2, 3]) + 30).metric("missing_content").value < 0.01


def test_looks_rest_on_the_scene_and_the_things():
    def looks(clips):
        return score(clips).verdict()["looks_right"].answer

    painted = film([2, 3])
    painted[..., 20:, :, :] = 200
    answers = [looks(clips) for clips in (film([1, 1]), painted, film([2, None]))]
    assert answers == ["yes", "no", "no"]


def test_a_moving_camera_has_a_moving_error_and_no_still_scene():
    true = np.random.default_rng(0).integers(256, size=(6, 1, 3, 32, 32, 3), dtype=np.uint8)
    record = evaluate_arrays({"frames": true}, {"frames": true[:, :, [0, 0, 0]]}, metrics="pixel")
    assert record.metric("moving_error").value == 1
    assert "camera moves" in record.metric("background_change").reason


def test_a_still_truth_has_no_moving_error():
    record = score(film([2, 3]), film([1, 1]))
    assert record.metric("moving_error").reason == "nothing moves in the true frames"
    assert record.metric("background_change").value > 0


def test_any_answer_has_the_metrics_moving_error():
    task, model = DotTask(), DotModel(0.5, states=False, frames=True)
    predictor = load_model(model).predictor(task.spec, model.capabilities)
    trial = Trial(predictor, Chunk.make(task, 0, range(4), predictor.setup.views))
    errors, frozen = moving_errors(trial, trial.answer)
    metric = evaluate(model, task, 4, metrics="moving_error").metric("moving_error")
    assert errors.sum() / frozen.sum() == pytest.approx(metric.value)
    at = np.s_[1:3, 2:]
    part = Outputs(frames={name: clips[at] for name, clips in trial.answer.frames.items()})
    np.testing.assert_array_equal(moving_errors(trial, part, at)[0], errors[at])


def test_steps_after_the_end_are_not_scored():
    class Ends(DotTask):
        def rollout(self, contexts, actions, views=()):
            futures = super().rollout(contexts, actions, views)
            ended = np.broadcast_to(np.arange(actions.shape[2]) >= 1, actions.shape[:3])
            return attrs.evolve(futures, terminated=ended)

    class BreaksLater:
        capabilities = ModelCapabilities("later", frames=True)

        def predict(self, batch):
            exact = DotModel(states=False, frames=True).predict(batch).frames.copy()
            exact[:, 2:] = 255
            return Prediction(frames=exact)

    task = Ends()
    task.spec = attrs.evolve(task.spec, provides=("terminated",))
    record = evaluate(BreaksLater(), task, 4, metrics="pixel")
    names = "moving_error", "background_change", "missing_content", "psnr", "ssim"
    assert [record.metric(name).value for name in names] == [0, 0, 0, 100, 1]
    curve = record.summary["models"]["later"]["metrics"]["psnr"]["curve"]["value"]
    assert curve[1:3] == [100, None]
