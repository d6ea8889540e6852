"""The findings on stored clips like a real camera's: a textured scene, and a model's own look."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from wamprobe import (
    DirectModel,
    Futures,
    ModelCapabilities,
    Prediction,
    RecordedTask,
    TaskSpec,
    evaluate,
)
from wamprobe.testing import evaluate_arrays

C, K, T, H, W = 12, 3, 8, 36, 48
rng = np.random.default_rng(0)
SCENES = gaussian_filter(rng.normal(0, 1, (C, H, W, 3)), (0, 3, 3, 0.7))
SCENES = (125 + 45 * SCENES / SCENES.std()).clip(0, 255)
STARTS = rng.uniform(0.35, 0.65, (C, 1, 1, 2)) * (H, W)
HEADINGS = rng.uniform(0, 2 * np.pi, (C, K, 1))
SPEEDS = 1.5 * np.stack([np.sin(HEADINGS), np.cos(HEADINGS)], axis=-1)
STEPS = np.arange(1, T + 1)


def film(moments):
    """Clips [C,K,S,H,W,3] of a disc that glides over each scene."""
    centres = STARTS + SPEEDS * np.asarray(moments, float)[:, None]
    distance = np.linalg.norm(
        np.moveaxis(np.mgrid[:H, :W], 0, -1) - centres[..., None, None, :], axis=-1
    )
    cover = (5.5 - distance).clip(0, 1)[..., None]
    return (SCENES[:, None, None] * (1 - cover) + cover * (250, 60, 20)).round().astype(np.uint8)


def generated(clips, blur=0.9, tint=(1.05, 1, 0.94), noise=4):
    """Blur, a tint, noise and JPEG, as a video model's frames have them."""
    clips = gaussian_filter(clips.astype(np.float32), blur, axes=(3, 4)) * tint
    clips = (clips + np.random.default_rng(1).normal(0, noise, clips.shape[2:])).clip(0, 255)
    file = io.BytesIO()
    Image.fromarray(clips.astype(np.uint8).reshape(-1, W, 3)).save(file, "jpeg", quality=70)
    return np.asarray(Image.open(file)).reshape(clips.shape)


TRUE, INITIAL = film(STEPS), film([0])[:, 0, 0]
RIGHT = generated(TRUE)


def said(predicted, true=TRUE, **more):
    truth = {"frames": true, "initial_frame": INITIAL, **more}
    predictions = {"frames": np.asarray(predicted).astype(np.uint8)}
    record = evaluate_arrays(truth, predictions, metrics=["background_change"])
    return {finding["id"]: finding["text"] for finding in record.findings()}


def changed(clips, where, value):
    clips = clips.copy()
    clips[where] = value
    return clips


def spaced(first, last, count):
    return np.linspace(first, last, count).round().astype(int)


RAMP, FLASH = 55 * (STEPS[:, None, None, None] / T) ** 2, np.s_[:, :, :2]
HEALTHY = {
    "right": lambda: RIGHT,
    "blurry": lambda: generated(TRUE, blur=3),
    "noisy": lambda: generated(TRUE, noise=40),
    "cold": lambda: generated(TRUE, tint=(0.9, 1, 1.1)),
    "bright": lambda: generated(TRUE, tint=1.1),
    "frozen": lambda: generated(film(0 * STEPS)),
    "slow": lambda: generated(film(0.8 * STEPS)),
    "fast": lambda: generated(film(1.3 * STEPS)),
    "reversed": lambda: generated(film(-STEPS)),
    "without the disc": lambda: generated(np.broadcast_to(SCENES[:, None, None], TRUE.shape)),
    "drifting": lambda: np.stack([np.roll(RIGHT[:, :, t], 3 + t, axis=3) for t in range(T)], 2),
    "grey": lambda: generated(0 * TRUE + 125),
    "smeared at one side": lambda: changed(RIGHT, np.s_[..., :12, :], RIGHT[..., 12:13, :]),
}
FAULTS = [
    (
        "frames-misplaced",
        "bars",
        lambda: changed(0 * RIGHT, np.s_[:, :, :, 6:30], RIGHT[:, :, :, spaced(0, H - 1, 24)]),
    ),
    ("frames-misplaced", "only from 1", lambda: RIGHT[..., spaced(8, 39, W), :]),
    ("frames-misplaced", "shifted", lambda: np.roll(RIGHT, 4, axis=4)),
    (
        "frames-misplaced",
        "to 50% of the width",
        lambda: np.concatenate([RIGHT, RIGHT[::-1]], 4)[..., ::2, :],
    ),
    ("frames-flipped", "mirrored", lambda: RIGHT[..., ::-1, :]),
    ("channels-swapped", "BGR", lambda: RIGHT[..., ::-1]),
    ("pixel-range", "linear light is read as sRGB", lambda: 255 * (RIGHT / 255) ** 2.2),
    ("pixel-range", "-1..1 are read as 0..1", lambda: (2.0 * RIGHT - 255).clip(0, 255)),
    ("pixel-range", "come out near", lambda: 0.5 * RIGHT),
    ("colour-drift", "in steps 6 to 8", lambda: (RIGHT + RAMP).clip(0, 255)),
    ("colour-drift", "in steps 1 to 2", lambda: changed(RIGHT, FLASH, RIGHT[FLASH] // 2 + 120)),
    ("invents-content", "not there", lambda: changed(RIGHT, np.s_[:, :, 3:, :14, :20], 255)),
    ("time-offset", "3 steps late", lambda: generated(film((STEPS - 3).clip(min=0)))),
    ("time-offset", "2 steps early", lambda: generated(film(STEPS + 2))),
    ("wrong-order", "other contexts", lambda: RIGHT[sorted(range(C), key=str)]),
    ("wrong-order", "true branches 1, 2, 0", lambda: RIGHT[:, [1, 2, 0]]),
    ("blank-frames", "black, in 1 of 12", lambda: changed(RIGHT, np.s_[3, 1, 5:], 0)),
    ("blank-frames", "flat colour, in 2 of 12", lambda: changed(RIGHT, np.s_[:2], 255)),
    ("truth-leak", "the true future.", lambda: TRUE),
    ("truth-leak", "in 6 of 12", lambda: changed(RIGHT, np.s_[:6], TRUE[:6])),
    ("truth-leak", "left half", lambda: changed(RIGHT, np.s_[..., :24, :], TRUE[..., :24, :])),
    ("truth-leak", "first step", lambda: changed(RIGHT, np.s_[:, :, :2], TRUE[:, :, :2])),
    ("truth-leak", "true previous frame", lambda: generated(film(STEPS - 0.5))),
]


@pytest.mark.parametrize("name", HEALTHY)
def test_a_rightly_wired_model_is_not_sent_to_check_its_wiring(name):
    assert set(said(HEALTHY[name]())) <= {"invents-content"}


@pytest.mark.parametrize(("name", "words", "plant"), FAULTS, ids=[fault[1] for fault in FAULTS])
def test_a_planted_fault_is_named_and_nothing_else(name, words, plant):
    found = said(plant())
    assert list(found) == [name]
    assert words in found[name]


@pytest.mark.parametrize(
    "shape", [(1, 1, 1, 1, 1), (6, 1, 2, 1, 7), (6, 3, 1, 5, 3), (7, 70, 2, 2, 2), (5, 3, 40, 3, 3)]
)
def test_random_frames_of_any_shape_have_no_fault(shape):
    true, predicted = np.random.default_rng(0).integers(256, size=(2, *shape, 3), dtype=np.uint8)
    record = evaluate_arrays({"frames": true}, {"frames": predicted}, metrics=["psnr"])
    assert {finding["id"] for finding in record.findings()} <= {"invents-content"}


@pytest.mark.parametrize("name", ["right", "blurry", "cold", "bright", "frozen", "reversed"])
def test_a_models_own_look_and_wrong_motion_invent_nothing(name):
    assert said(HEALTHY[name]()) == {}


def test_a_blurred_horizon_is_no_zoom():
    true = np.full(TRUE.shape, 230, np.uint8)
    true[:, :, :, -5:] = 90
    true[TRUE[..., 0] == 250] = 200
    assert said(generated(true, blur=3), true, initial_frame=true[:, 0, 0]) == {}


def test_a_crop_does_not_hide_the_channels():
    assert set(said(RIGHT[..., spaced(8, 39, W), ::-1])) == {"frames-misplaced", "channels-swapped"}


def test_windows_of_few_episodes_prove_nothing():
    assert said(RIGHT[..., ::-1], episodes=np.arange(C) // 4) == {}


@pytest.mark.parametrize(
    ("true", "words"),
    [
        (changed(TRUE, np.s_[4, 0, 5:], TRUE[7, 0, :3]), "after a reset, in 1 of 12"),
        (film(0 * STEPS + T), "one picture at every step"),
        (film((STEPS + 1) // 2 * 2), "every picture twice"),
    ],
    ids=["reset", "one buffer", "doubled"],
)
def test_broken_truth_is_not_blamed_on_the_model(true, words):
    found = said(RIGHT, true)
    assert list(found) == ["broken-truth"]
    assert words in found["broken-truth"]


def test_cameras_of_different_sizes_that_are_swapped():
    class TwoViews(RecordedTask):
        def read_futures(self, rows, views):
            states = np.zeros((len(rows), K, T, 0))
            return Futures(states=states, frames={v: clips[v.camera][rows] for v in views})

    class Swapped(DirectModel):
        def declare(self, task, wanted):
            return ModelCapabilities("swapped", frames=True, cameras=("top", "side"))

        def answer(self, query, setup):
            top, side = (clips[name][query.chunk.indices] for name in ("top", "side"))
            return Prediction(frames={"top": side.repeat(2, 3), "side": top[:, :, :, ::2]})

    clips = {"top": TRUE, "side": np.roll(TRUE[:, :, :, ::2], W // 2, axis=4)[..., ::-1, :, :]}
    cameras = {name: clip.shape[3:5] for name, clip in clips.items()}
    spec = TaskSpec(
        name="two", horizon=T, branches=K, action_low=(), action_high=(), cameras=cameras
    )
    task = TwoViews(spec, spec.context_ids(0, range(C)), spec.fingerprint(0))
    found = evaluate(Swapped(), task, metrics=["psnr"]).findings()
    assert [finding["id"] for finding in found] == ["wrong-order"] * 2
    assert "camera 'top' show the view of 'side'" in found[0]["text"]
