"""Truth with one future per context, and true clips of uneven length."""

from pathlib import Path

import numpy as np
import pytest

from wamprobe import Metric, Values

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
        record = bench.score(model, f"{truth},drop_first=false")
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


@pytest.fixture
def uneven(bench):
    return [bench.frames[c].reshape(8, 9, 11, 3)[:length] for c, length in enumerate((6, 4, 8))]


@pytest.mark.parametrize("kind", ["videos", "images", "npz"])
def test_uneven_truth_is_scored_over_its_shortest_clip(bench, uneven, kind, capsys):
    path = save_uneven(bench, kind, "robot", uneven)
    truth = f"{path},drop_first=false"
    assert bench.error("frames", path, truth) == 0
    assert "4 to 8 steps, and the first 4 of each are scored" in capsys.readouterr().err
    assert "--steps must be 1 to 4" in bench.refusal(path, truth, steps=5)

    # Trimming alone would score each frame against the next.
    late = save_uneven(bench, kind, "late", [np.vstack([255 - c[:1], c]) for c in uneven])
    assert "has 5 steps, and the truth has 4 to 8" in bench.refusal(late, path)
    assert bench.error("frames", late, path, drop_first=True) == 0

    short = save_uneven(bench, kind, "short", [clip[:2] for clip in uneven])
    assert "pass --steps 2" in bench.refusal(short, path)
    assert bench.error("frames", short, path, steps=2) == 0


def start_and_futures(bench, predictions, truth, **options):
    """The true initial frames or states, and the true futures, as a metric sees them."""
    seen = []

    def look(trial):
        views, chunk = trial.setup.views, trial.chunk
        start = chunk.history_frames(views[0], 1)[:, 0] if views else chunk.contexts.state
        seen[:] = start.copy(), (trial.true_frames["main"] if views else trial.true_states).copy()
        assert {"initial_frame", "initial_state"} & set(trial.task.provides)
        return Values(np.zeros(len(chunk)))

    key = "states" if "states" in truth else "frames"
    card = bench.score(predictions, truth, **options).card(key)
    bench.score(predictions, truth, metrics=[Metric(card, look)], **options)
    return seen


@pytest.mark.parametrize(("options", "given"), [({}, 1), ({"drop_first": 2}, 2)])
def test_two_folders_of_videos_share_their_start(bench, uneven, options, given, capsys):
    truth = save_uneven(bench, "videos", "robot", uneven)
    model = save_uneven(bench, "videos", "model", [clip ^ 1 for clip in uneven])
    start, futures = start_and_futures(bench, model, truth, **options)
    np.testing.assert_array_equal(start, [clip[given - 1] for clip in uneven])
    np.testing.assert_array_equal(futures[:, 0], [clip[given:4] for clip in uneven])
    assert f"frame {given} of the true and the predicted clips" in capsys.readouterr().err
    assert bench.error("frames", model, truth, **options) == 1
    for every_frame in ({"drop_first": False}, {"steps": 4}):
        assert bench.score(model, truth, **every_frame).summary["task"]["horizon"] == 4


def test_the_last_dropped_state_is_the_start(bench):
    path = bench.npz("states.npz", states=bench.states[:, 0], actions=bench.states[:, 0, 1:])
    model = bench.npz(states=bench.states[:, 0, 2:])
    start, futures = start_and_futures(bench, model, f"{path},drop_first=2")
    np.testing.assert_array_equal(start, bench.states[:, 0, 1])
    np.testing.assert_array_equal(futures, bench.states[:, :1, 2:])
