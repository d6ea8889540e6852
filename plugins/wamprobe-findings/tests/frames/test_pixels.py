import attrs
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import wamprobe_findings
import wamprobe_metrics_pixel
from wamprobe import (
    Diagnosis,
    Factory,
    Finding,
    FindingCard,
    ModelCapabilities,
    Prediction,
    Registry,
    evaluate,
    hookimpl,
)
from wamprobe.testing import DotModel, DotTask, evaluate_arrays


class Altered:
    def __init__(self, alter, gain=1.0, **capabilities):
        self.alter = alter
        self.exact = DotModel(gain, states=False, frames=True, **capabilities)
        self.capabilities = self.exact.capabilities

    def predict(self, batch):
        frames = self.alter(self.exact.predict(batch).frames.astype(float))
        return Prediction(frames=np.rint(frames.clip(0, 255)).astype(np.uint8))


def noisy(frames, std=8):
    return frames + np.random.default_rng(0).normal(0, std, frames.shape)


def blurry(frames):
    return gaussian_filter(frames, 1.2, axes=(2, 3))


def bgr(frames):
    return frames[..., ::-1]


def upside_down(frames):
    return frames[:, :, ::-1]


def findings(model, contexts=20, task=None, **options):
    record = evaluate(model, task or DotTask(), contexts=contexts, metrics=["psnr"], **options)
    return {finding["id"]: finding for finding in record.findings()}


@pytest.mark.parametrize("degrade", [np.asarray, noisy, blurry])
@pytest.mark.parametrize(
    ("fault", "name", "words"),
    [
        (bgr, "channels-swapped", "are in BGR"),
        (upside_down, "frames-flipped", "flipped top to bottom"),
        (lambda f: f[:, :, :, ::-1], "frames-flipped", "mirrored left to right"),
        (lambda f: f[:, :, ::-1, ::-1], "frames-flipped", "are rotated by 180°"),
        (lambda f: f.swapaxes(2, 3), "frames-flipped", "are transposed."),
        (lambda f: np.rot90(f, 1, (2, 3)), "frames-flipped", "90° clockwise"),
        (lambda f: np.rot90(f, -1, (2, 3)), "frames-flipped", "90° anticlockwise"),
    ],
)
def test_a_planted_layout_is_named_with_its_correction(fault, name, words, degrade):
    found = findings(Altered(lambda frames: degrade(fault(frames))))
    assert list(found) == [name]
    assert words in found[name]["text"]
    assert found[name]["evidence"][0]["ci"][0] > 0.2


def test_two_faults_are_both_named_in_wide_frames():
    model = Altered(lambda frames: noisy(bgr(upside_down(frames))), frame_size=(12, 20))
    assert set(findings(model)) == {"channels-swapped", "frames-flipped"}


@pytest.mark.parametrize(
    "model",
    [
        Altered(np.asarray),
        Altered(lambda frames: noisy(frames, 40)),
        Altered(lambda frames: blurry(blurry(blurry(frames)))),
        Altered(np.asarray, gain=0),
        Altered(np.asarray, gain=-1),
        Altered(lambda frames: frames + np.array([0, 0, 60])),
        Altered(lambda frames: frames * 0 + np.array([18, 25, 35])),
        Altered(lambda frames: frames.mean(axis=-1, keepdims=True).repeat(3, axis=-1)),
    ],
    ids=["exact", "noisy", "blurry", "still", "reversed", "blue-cast", "flat", "grey"],
)
def test_other_models_are_not_accused_of_a_layout(model):
    assert findings(model) == {}


def test_a_negative_of_a_shaded_scene_is_no_flip():
    shading = np.linspace(0, 255, 16)[:, None, None] + np.zeros((12, 2, 1, 16, 16, 3))
    truth = noisy(shading).clip(0, 255).astype(np.uint8)
    record = evaluate_arrays({"frames": truth}, {"frames": 255 - truth}, metrics=["psnr"])
    (finding,) = record.findings()
    assert finding["id"] == "pixel-range" and "a negative" in finding["text"]


def test_two_contexts_are_no_evidence():
    assert findings(Altered(bgr), contexts=2) == {}


def test_the_faulty_camera_is_named():
    class Still:
        capabilities = ModelCapabilities("still", frames=True, cameras=("top", "wrist"))

        def predict(self, batch):
            frames = {name: seen.repeat(batch.horizon, 1) for name, seen in batch.frames.items()}
            return Prediction(frames={**frames, "wrist": bgr(frames["wrist"])})

    task = DotTask()
    task.spec = attrs.evolve(task.spec, cameras={"top": (16, 16), "wrist": (12, 12)})
    text = findings(Still(), task=task)["channels-swapped"]["text"]
    assert "'wrist'" in text
    assert "'top'" not in text


def test_a_flip_hides_its_symptom():
    class Symptom:
        @hookimpl
        def wamprobe_findings(self):
            symptom = Finding(FindingCard("weak-effect", "", ""), "Weak.", output="frames")
            return [Factory("symptom", Diagnosis(lambda _: [symptom]))]

    registry = Registry([wamprobe_metrics_pixel, wamprobe_findings, Symptom()])
    assert list(findings(Altered(np.asarray), registry=registry)) == ["weak-effect"]
    assert list(findings(Altered(upside_down), registry=registry)) == ["frames-flipped"]


@pytest.mark.parametrize("degrade", [np.asarray, noisy, blurry])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda f: f / 2 + 127.5, "0..1 are read as -1..1"),
        (lambda f: f / 2 + 63.75, "-0.5..0.5 are read as -1..1"),
        (lambda f: f / 255, "0..1 are read as 0..255"),
        (lambda f: f + 100, "come out near"),
    ],
)
def test_a_wrong_range_is_named(fault, words, degrade):
    found = findings(Altered(lambda frames: fault(degrade(frames))))
    assert list(found) == ["pixel-range"]
    assert degrade is blurry or words in found["pixel-range"]["text"]  # A blur lowers contrast.


class Shifted(Altered):
    def __init__(self, alter, lag):
        super().__init__(alter)
        self.lag = lag

    def predict(self, batch):
        actions = batch.actions.copy()
        if self.lag == 1:
            actions = np.hstack([0 * actions[:, :1], actions[:, :-1]])
        else:
            actions = np.hstack([actions[:, :1] + actions[:, 1:2], actions[:, 2:], actions[:, -1:]])
        return super().predict(attrs.evolve(batch, actions=actions))


@pytest.mark.parametrize(
    ("lag", "word", "degrade"),
    [(1, "late", np.asarray), (1, "late", noisy), (1, "late", blurry), (-1, "early", np.asarray)],
)
def test_frames_that_are_a_step_off(lag, word, degrade):
    found = findings(Shifted(degrade, lag))
    assert list(found) == ["time-offset"]
    assert found["time-offset"]["text"].startswith(f"Its frames are 1 step {word}.")


@pytest.mark.parametrize("degrade", [np.asarray, blurry, lambda frames: noisy(frames, 80)])
@pytest.mark.parametrize("gain", [0.3, 0.5, 0.7, 1.5, 2])
def test_a_slow_or_fast_model_is_not_called_late_or_early(gain, degrade):
    assert "time-offset" not in findings(Altered(degrade, gain))


class Miswired:
    """Draws the dot only if its input looks as it did in training, and else repeats its input."""

    def __init__(self, going_in, going_out):
        self.going_in, self.going_out = going_in, going_out
        self.exact = DotModel(states=False, frames=True)
        self.capabilities = self.exact.capabilities

    def predict(self, batch):
        (history,) = batch.frames.values()
        seen, exact = self.going_in(history.astype(float)), self.exact.predict(batch).frames
        is_familiar = np.allclose(
            *(each.mean(axis=(0, 1, 2, 3)) for each in (seen, exact)), atol=1.01
        )
        frames = exact if is_familiar else seen.repeat(batch.horizon, axis=1)
        return Prediction(frames=np.rint(self.going_out(frames).clip(0, 255)).astype(np.uint8))


@pytest.mark.parametrize(
    ("going_in", "going_out", "expected"),
    [
        (bgr, bgr, "channels-swapped"),
        (lambda f: 2 * f - 255, lambda f: f / 2 + 127.5, "pixel-range"),
    ],
)
def test_a_fault_of_the_input_is_named_though_the_output_hides_it(going_in, going_out, expected):
    record = evaluate(Miswired(going_in, going_out), DotTask(), contexts=20, metrics="pixel")
    (finding,) = record.findings()
    assert finding["id"] == expected
    assert finding["text"].startswith("It expects")


def test_a_frozen_video_is_not_mended_by_another_input():
    record = evaluate(Altered(np.asarray, gain=0), DotTask(), contexts=20, metrics="pixel")
    assert not {"channels-swapped", "pixel-range"} & {found["id"] for found in record.findings()}


class WideTask(DotTask):
    """`DotTask` with actions that are declared to reach 100."""

    def __init__(self):
        super().__init__()
        self.spec = attrs.evolve(self.spec, action_low=(-100, -100), action_high=(100, 100))


class Garbles(Altered):
    """Draws noise for the task's own actions, and moves by `gain` for those a hundredth of them."""

    def predict(self, batch):
        frames = super().predict(attrs.evolve(batch, actions=100 * batch.actions)).frames
        if np.abs(batch.actions).max() > 0.01:
            frames = np.random.default_rng(0).integers(128, 256, frames.shape, dtype=np.uint8)
        return Prediction(frames=frames)


@pytest.mark.parametrize(("gain", "is_named"), [(0.3, True), (0, False)])
def test_garbage_is_put_down_to_the_actions_only_if_smaller_ones_are_followed(gain, is_named):
    record = evaluate(Garbles(np.asarray, gain), WideTask(), contexts=20, metrics="moving_error")
    assert any("normalised" in found["text"] for found in record.findings()) == is_named
