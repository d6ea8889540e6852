"""A hint is tried on the data, and what plainly is no prediction or position is said."""

import json
import re
from pathlib import Path

import numpy as np
import pytest


def scenes(seed, speed=1.0, steps=8):
    """A spot that moves over a textured table: [4,2,steps+1,24,32,3], from the initial frame on."""
    rng = np.random.default_rng(seed)
    table = rng.integers(0, 120, (4, 1, 1, 6, 8, 3)).repeat(4, axis=3).repeat(4, axis=4)
    at = [12, 16] + speed * rng.uniform(-1.2, 1.2, (4, 2, 1, 2)) * np.arange(steps + 1)[:, None]
    y, x = np.mgrid[:24, :32]
    spot = np.exp(-((y - at[..., 0, None, None]) ** 2 + (x - at[..., 1, None, None]) ** 2) / 18)
    return (table + 130 * spot[..., None]).astype(np.uint8)


def grain(frames):
    return (frames + np.random.default_rng(1).integers(0, 3, frames.shape)).astype(np.uint8)


def offered(message):
    return re.findall(r"pass (.*?)(?:, which.*)?$", message, re.MULTILINE)


@pytest.fixture
def clips(bench):
    clips = scenes(0)
    bench.npz("truth.npz", frames=clips[:, :, 1:], initial_frame=clips[:, 0, 0])
    return clips


@pytest.mark.parametrize(
    ("steps", "hint"),
    [
        ([0, 1, 2, 3, 4], "--drop-first --steps 4"),
        ([0, 2, 4, 6, 8], "--drop-first --stride 2"),
        ([1, 2, 3, 4, 5], "--steps 5"),
        ([1, 2, 3, 4], "--steps 4"),
        ([2, 4, 6, 8], "--stride 2"),
        ([0, 1, 2, 3, 4, 5, 6, 7, 8], "--drop-first"),
        ([1, 2, 3, 4, 5, 6, 7, 8, 8], "--steps 8"),
    ],
)
@pytest.mark.parametrize("scale", [1, 1 / 255])
def test_only_the_length_that_fits_is_offered(bench, clips, steps, hint, scale):
    path = bench.npz(frames=grain(clips[:, :, steps]) * scale)
    assert offered(bench.refusal(path)) == [hint]


def test_a_copy_of_the_given_frame_is_dropped_however_poor_the_rest(bench, clips):
    poor = np.concatenate([clips[:, :, :1], scenes(5)[:, :, 2::2]], axis=2)
    hints = offered(bench.refusal(bench.npz(frames=grain(poor)), stride=2))
    assert hints[0] == "--drop-first --stride 2" and all("--drop-first" in each for each in hints)


def test_where_the_data_cannot_tell_each_reading_is_offered_with_its_cause(bench, clips):
    message = bench.refusal(bench.npz(frames=grain(clips[:, :, [0] * 4])), drop_first=False)
    assert "has one step per 2 actions, pass --stride 2" in message
    assert "covers only the first 4 actions, pass --steps 4" in message


@pytest.mark.parametrize("count", [5, 21])
def test_another_frame_rate_gets_no_option(bench, clips, count):
    message = bench.refusal(bench.npz(frames=grain(scenes(0, 8 / count, count)[:, :, 1:])))
    assert "at another rate" in message
    assert offered(message) == []


def test_a_poor_prediction_beside_the_truth_never_makes_the_truth_a_view(bench, clips):
    poor = clips // 2 + scenes(5) // 2
    message = bench.refusal(bench.npz(frames=np.concatenate([clips, poor], axis=4)[:, :, 1:]))
    assert offered(message) == ["--tile 2/2"]


def test_with_several_sets_a_hint_follows_the_one_path(bench, clips):
    paths = [bench.npz("a.npz", frames=clips[:, :, 1:]), bench.npz("b.npz", frames=clips)]
    (hint,) = offered(bench.refusal(paths))
    assert hint == "b.npz,drop_first=true"
    assert bench.score([paths[0], hint]).metric("frames", "b").value == 0


@pytest.mark.parametrize(
    ("axis", "true_first", "hint"),
    [(4, True, "2/2"), (4, False, "1/2"), (3, True, "2/2x1")],
)
def test_truth_and_prediction_side_by_side(bench, clips, capsys, axis, true_first, hint):
    true, slow = grain(clips[:, :, 1:]), grain(scenes(0, speed=0.5)[:, :, 1:])
    path = bench.npz(frames=np.concatenate([true, slow][:: 1 if true_first else -1], axis))
    for fit in (None, "crop", "crop-centre", "resize"):
        message = bench.refusal(path, fit=fit)
        assert "side by side" in message
        assert offered(message) == [f"--tile {hint}"]
    expected = bench.error("mean_frames", bench.npz("slow.npz", frames=slow))
    assert bench.error("mean_frames", path, tile=hint) == expected
    assert "not the truth itself" not in capsys.readouterr().err
    other = str(3 - int(hint[0])) + hint[1:]
    bench.score(path, tile=other)
    assert "not the truth itself" in capsys.readouterr().err
    assert bench.error("frames", f"{path},tile={other}", f"{path},tile={other}") == 0


def test_one_view_of_several_at_another_size(bench, clips):
    views = [scenes(5), clips, scenes(6)]
    path = bench.npz(frames=np.concatenate(views, axis=4)[:, :, 1:].repeat(2, 3).repeat(2, 4))
    message = bench.refusal(path)
    assert "several predicted views, pass --tile 2/3 --fit resize" in message
    assert bench.error("mean_frames", path, tile="2/3", fit="resize") < 4
    assert "counted from 1" in bench.refusal(path, tile="0/3")


def test_only_the_fit_that_shows_the_scene_is_offered(bench, clips):
    frames = grain(clips[:, :, 1:])
    saved = {
        "resize": frames.repeat(2, 3).repeat(2, 4),
        "crop": np.pad(frames, [(0, 0)] * 4 + [(0, 32), (0, 0)]),
        "crop-centre": np.pad(frames, [(0, 0)] * 3 + [(4, 4), (0, 0), (0, 0)], "reflect"),
    }
    for fit, each in saved.items():
        assert offered(bench.refusal(bench.npz(frames=each / 255))) == [f"--fit {fit}"]
        assert bench.error("mean_frames", "model.npz", fit=fit) < 4


def test_unfinished_scores_groups_and_branches(bench):
    rng = np.random.default_rng(0)
    states, returns = rng.normal(size=(8, 2, 4, 3)), rng.normal(size=(8, 2))
    bench.npz("truth.npz", states=states, returns=returns)
    Path("suite.json").write_text(json.dumps({"state_groups": {"arm": [0], "cube": [1, 2]}}))
    written = np.arange(8) % 3 != 2
    assert "zeros for 2 of 8 contexts (2, 5)" in bench.refusal(
        bench.npz(scores=returns * written[:, None])
    )
    cube = states[..., 1:].copy()
    cube[7, 1] = 0
    assert "(7) in at least one branch" in bench.refusal(
        bench.npz(states=cube), state_groups="cube"
    )
    sparse = np.array([[1, 0], [0, 0], [0, 1], [0, 0], [1, 1], [0, 0], [1, 0], [0, 0]])
    assert bench.error("regret", bench.npz(scores=sparse)) > 0
    assert "only zeros" in bench.refusal(bench.npz(scores=(np.arange(8) < 5)[:, None] * [1, 0]))


@pytest.mark.parametrize("key", ["states", "returns", "initial_state", "actions"])
def test_unfinished_truth(bench, key):
    rng = np.random.default_rng(0)
    shapes = {
        "states": (8, 2, 4, 3),
        "returns": (8, 2),
        "initial_state": (8, 3),
        "actions": (8, 2, 4, 1),
    }
    arrays = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    path = bench.npz(states=arrays["states"])
    arrays[key][5:] = 0
    assert f"({key}) holds only zeros for 3 of 8" in bench.refusal(
        path, bench.npz("t.npz", **arrays)
    )


@pytest.fixture
def poses(bench):
    """Saves true poses, and a right model's with the other sign or turn."""

    def save(kind):
        angle = np.pi + 0.05 * np.arange(-2, 2) + 0.01 * bench.states[..., 0]
        if kind == "angle":
            true, ours = ((angle + np.pi) % (2 * np.pi) - np.pi)[..., None], angle[..., None]
        else:
            true = np.stack([np.sin(angle / 2), 0 * angle, 0 * angle, np.cos(angle / 2)], axis=-1)
            ours = -true
        bench.npz("truth.npz", states=np.concatenate([bench.states, true], axis=-1))
        return bench.npz(states=np.concatenate([bench.states, ours], axis=-1))

    return save


def kinds(record):
    return {tuple(g["indices"]): g["kind"] for g in record.summary["task"]["state_groups"]}


@pytest.mark.parametrize(("kind", "columns"), [("quaternion", (3, 4, 5, 6)), ("angle", (3,))])
def test_an_undeclared_rotation_enters_no_distance(bench, poses, capsys, kind, columns):
    path = poses(kind)
    assert kinds(bench.score(path)) == {(0, 1, 2): "position", columns: "other"}
    Path("suite.json").write_text(re.search(r"\{.*\}", capsys.readouterr().err, re.DOTALL)[0])
    assert kinds(bench.score(path)) == {(0, 1, 2): "position", columns: kind}
    assert "suite.json" not in capsys.readouterr().err


def test_a_named_group_that_holds_a_rotation_must_give_its_kind(bench, poses):
    path = poses("quaternion")
    Path("suite.json").write_text(
        json.dumps({"task": "arm", "state_groups": {"pose": [*range(7)]}})
    )
    message = bench.refusal(path)
    assert "columns 3 to 6 are a quaternion" in message
    Path("suite.json").write_text(re.search(r"\{.*\}", message, re.DOTALL)[0])
    record = bench.score(path)
    assert record.summary["task"]["name"] == "arm"
    assert kinds(record) == {(0, 1, 2): "position", (3, 4, 5, 6): "quaternion"}
    declared = {"pose": {"indices": [*range(7)], "kind": "position"}}
    Path("suite.json").write_text(json.dumps({"state_groups": declared}))
    assert kinds(bench.score(path)) == {tuple(range(7)): "position"}
