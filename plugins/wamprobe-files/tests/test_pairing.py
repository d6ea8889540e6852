"""Predictions that are out of place or in another range never pass in silence."""

from pathlib import Path

import numpy as np
import pytest

NAMES = np.array([["up", "down"], ["down", "up"], ["up", "left"]])
SORTED = np.arange(3)[:, None], NAMES.argsort(axis=1)


@pytest.mark.parametrize("key", ["action_names", "actions"])
def test_branches_are_put_in_order_by_their_labels(bench, key):
    labels = NAMES if key == "action_names" else bench.states[..., :2]
    bench.truth(**{key: labels})
    arrays = {"states": bench.states, "frames": bench.frames, key: labels}
    saved = {name: array[SORTED][::-1] for name, array in arrays.items()}
    path = bench.npz(**saved, context_ids=[2, 1, 0])
    assert bench.error("states", path) == bench.error("frames", path) == 0
    doubled = bench.npz(states=bench.states, **{key: labels[:, [0, 0]]})
    assert f"{key} one to one in context 0" in bench.refusal(doubled)


def test_a_model_may_stay_at_the_origin(bench):
    initial = np.arange(3.0)[:, None] * np.ones(3)
    bench.truth(initial_state=initial)
    assert bench.error("states", bench.npz(states=initial[:, None, None] + 0 * bench.states)) > 0


def test_rows_without_ids_get_a_note(bench, capsys):
    record = bench.score(bench.npz(states=bench.states))
    assert record.summary["provenance"]["models"]["model"]["contexts_matched_by"] == "position"
    assert "model has no context_ids" in capsys.readouterr().err
    bench.score(bench.npz(states=bench.states, context_ids=[0, 1, 2]))
    assert "context_ids" not in capsys.readouterr().err


def test_a_centred_range_is_asked_for(bench):
    path = bench.npz(frames=bench.frames / 255 - 0.5)
    assert "ambiguous" in bench.refusal(path)
    assert "ambiguous" in bench.refusal("truth.npz", path)
    assert bench.error("frames", path, pixel_range="-0.5..0.5") == 0


def test_a_stray_value_does_not_decide_the_range(bench, capsys):
    frames = np.tile(bench.frames, (1, 1, 5, 1, 1, 1))
    frames[0, 0, 0, 0, 0] = 0
    bench.truth(frames=frames, states=None)
    saved = frames / 255
    saved[0, 0, 0, 0, 0] = -1
    assert bench.error("frames", bench.npz(frames=saved)) == 0
    assert "range of model is taken to be 0..1" in capsys.readouterr().err
    saved[:, :, :, 0, 0] = -1
    assert "ambiguous" in bench.refusal(bench.npz(frames=saved))


@pytest.mark.parametrize(
    ("key", "start"), [("states", "initial_state"), ("frames", "initial_frame")]
)
def test_truth_that_starts_with_the_present(bench, key, start):
    futures = getattr(bench, key).copy()
    futures[:, 1, 0] = futures[:, 0, 0]
    bench.npz("truth.npz", **{key: futures, start: futures[:, 0, 0]})
    path = bench.npz(**{key: futures[:, :, 1:]})
    assert ",drop_first=true" in bench.refusal(path)
    assert bench.error(key, path, "truth.npz,drop_first=true") == 0
    assert bench.error(key, bench.npz(**{key: futures}), "truth.npz,drop_first=false") == 0


def test_messages_say_how_to_name_things(bench):
    np.save("bare.npy", bench.states[0])
    assert "It has only 'bare'" in bench.refusal("bare.npy")
    Path("robot").mkdir()
    bench.npz("robot/robot.npz", states=bench.states)
    assert "It has only 'robot'. Expected an archive" in bench.refusal("truth.npz", "robot")
    named = bench.images(bench.frames, "{c}/{k}/{t}.png", root="named")
    for folder in Path(named).glob("*/*"):
        folder.rename(folder.with_name({"0": "push", "1": "pull"}[folder.name]))
    assert "named/0 has the branches pull, push; name each by its index" in bench.refusal(named)
    bench.truth(context_ids=["a", "b", "c"])
    assert "name them by the suite's context_ids" in bench.refusal(bench.images(bench.frames))
