"""Truth with one future per context, and true clips of uneven length."""

from pathlib import Path

import numpy as np
import pytest

SAVED_AS = {
    "with the axis": lambda b, f, name: b.npz(f"{name}.npz", frames=f),
    "without the axis": lambda b, f, name: b.npz(f"{name}.npz", frames=f[:, 0]),
    "a bare array": lambda b, f, name: np.save(name, f[:, 0]) or f"{name}.npy",
    "videos in folders": lambda b, f, name: b.videos(f, root=name),
    "videos": lambda b, f, name: b.videos(f, "{c}.mp4", name),
    "named videos": lambda b, f, name: b.videos(f, "{c}/video.mp4", name),
    "images in branches": lambda b, f, name: b.images(f, root=name),
    "images": lambda b, f, name: b.images(f, "{c}/frame_{t}.png", root=name),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_one_future_however_it_is_saved(bench, save):
    frames = bench.frames[:, :1] // 2
    off = frames + np.arange(3, dtype=np.uint8).reshape(3, 1, 1, 1, 1, 1)
    clean = bench.npz("clean.npz", frames=frames)
    for model, truth in ((save(bench, off, "model"), clean), (clean, save(bench, off, "robot"))):
        record = bench.score(model, truth)
        assert record.summary["task"]["branches"] == 1
        assert next(iter(record.tables.values())).values["frames"].tolist() == [0, 1, 2]


def test_every_key_may_lack_the_axis_and_the_suite_is_the_same(bench):
    arrays = {
        "states": bench.states[:, :1],
        "actions": bench.states[:, :1, :, :2],
        "latents": bench.states[:, :1, :, :, None].repeat(2, axis=4),
        "frames": np.moveaxis(bench.frames[:, :1], -1, 3).copy(),
    }
    full = bench.npz("full.npz", **arrays)
    bare = bench.npz("bare.npz", **{key: array[:, 0] for key, array in arrays.items()})
    records = [bench.score(bare, full), bench.score(full, bare)]
    for record in records:
        assert [record.metric(key).value for key in ("states", "latents", "frames")] == [0, 0, 0]
    assert len({record.summary["provenance"]["suite_fingerprint"] for record in records}) == 1


def test_channels_first_or_grey_branches_is_asked(bench):
    path = bench.npz("robot.npz", frames=np.moveaxis(bench.frames[:, 0], -1, 2))
    model = bench.npz(frames=bench.frames[:, 0])
    assert ",branches=1 if it has one future" in bench.refusal(model, path)
    assert bench.error("frames", model, f"{path},branches=1") == 0
    assert bench.score(path, f"{path},branches=4").summary["task"]["branches"] == 4


def test_windows_of_one_episode_are_one_sample(bench):
    states = np.zeros((6, 4, 3))
    bench.npz("truth.npz", states=states, episodes=["a", "a", "a", "b", "b", "c"])
    assert bench.score(bench.npz(states=states + 1)).metric("states").n == 3


def save_uneven(bench, kind, root, clips):
    Path(root).mkdir()
    for context, clip in enumerate(clips):
        if kind == "npz":
            bench.npz(f"{root}/episode_{context}.npz", frames=clip)
        else:
            name = f"episode_{context}" + {"videos": ".mp4", "images": "/{t}.png"}[kind]
            getattr(bench, kind)(clip[None, None], name, root=root)
    return root


@pytest.mark.parametrize("kind", ["videos", "images", "npz"])
def test_uneven_truth_is_scored_with_the_steps_that_its_hint_gives(bench, kind):
    clips = [bench.frames[c].reshape(8, 9, 11, 3)[:length] for c, length in enumerate((6, 3, 8))]
    truth = save_uneven(bench, kind, "robot", clips)
    message = bench.refusal(truth, truth)
    assert "from 3 steps in robot/episode_1" in message
    assert message.endswith("pass --steps 3")
    assert bench.error("frames", truth, truth, steps=3) == 0
    assert "--steps must be 1 to 3" in bench.refusal(truth, truth, steps=4)

    # Trimming alone would score each frame against the next.
    late = save_uneven(bench, kind, "late", [np.vstack([255 - clip[:1], clip]) for clip in clips])
    assert bench.refusal(late, truth).split("pass ")[1:] == ["--drop-first --steps 3"]
    assert bench.error("frames", late, truth, drop_first=True, steps=3) == 0

    short = save_uneven(bench, kind, "short", [clip[:2] for clip in clips])
    assert bench.refusal(short, truth).split("pass ")[1:] == ["--steps 2"]
