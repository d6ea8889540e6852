"""Your own truth, with and without a hand-written `suite.json`."""

import json
from pathlib import Path

import numpy as np
import pytest

GROUPS = [
    {"name": "effector", "indices": [0], "unit": "m", "resolution": 0.001},
    {"name": "object", "indices": [1, 2], "unit": "m"},
]


def groups_of(record):
    return {g["name"]: (g["indices"], g["kind"]) for g in record.summary["task"]["state_groups"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "groups", [GROUPS, {"effector": [0], "object": {"indices": [1, 2]}}], ids=["list", "mapping"]
)
def test_a_hand_written_suite_names_the_groups(bench, groups, encoding):
    text = json.dumps({"task": "my robot", "state_groups": groups})
    Path("Suite.JSON").write_text(text, encoding=encoding)
    for suite in ("truth.npz", ".", "Suite.JSON"):
        record = bench.score(bench.npz(states=bench.states), suite)
        assert record.summary["task"]["name"] == "my robot"
        assert groups_of(record) == {"effector": ([0], "position"), "object": ([1, 2], "position")}


def test_a_column_in_no_group_is_a_group_of_its_own(bench):
    Path("suite.json").write_text(json.dumps({"state_groups": GROUPS[:1]}))
    rest = {"column_1": ([1], "other"), "column_2": ([2], "other")}
    assert groups_of(bench.score("truth.npz")) == {"effector": ([0], "position"), **rest}


def test_without_groups_each_column_is_a_position_of_its_own(bench, capsys):
    assert groups_of(bench.score("truth.npz")) == {
        f"column_{i}": ([i], "position") for i in range(3)
    }
    assert "each state column is judged on its own" in capsys.readouterr().err
    wide = bench.npz(states=bench.states.repeat(200, axis=3))
    assert groups_of(bench.score(wide, wide)) == {"unnamed": ([*range(600)], "position")}


@pytest.mark.parametrize(("kind", "columns"), [("quaternion", [3, 4, 5, 6]), ("angle", [3])])
def test_an_undeclared_rotation_is_no_position(bench, kind, columns):
    angle = np.pi + 0.05 * np.arange(-2, 2) + 0.01 * bench.states[..., 0]
    turn = ((angle + np.pi) % (2 * np.pi) - np.pi)[..., None]
    if kind == "quaternion":
        turn = np.stack([np.sin(angle / 2), 0 * angle, 0 * angle, np.cos(angle / 2)], axis=-1)
    path = bench.truth(states=np.concatenate([bench.states, turn], axis=-1))
    assert groups_of(bench.score(path))["rotation_3"] == (columns, kind)
    pose = [0, 1, 2, *columns]
    Path("suite.json").write_text(json.dumps({"state_groups": {"pose": pose}}))
    assert f'{columns} are a rotation. Give them a group with "kind": "{kind}"' in bench.refusal(
        path
    )
    declared = {"pose": {"indices": pose, "kind": "position"}}
    Path("suite.json").write_text(json.dumps({"state_groups": declared}))
    assert groups_of(bench.score(path)) == {"pose": (pose, "position")}


def test_velocities_and_discrete_actions_are_declared(bench):
    groups = {"cart": {"indices": [0], "unit": "m"}, "speed": {"indices": [1], "kind": "velocity"}}
    Path("suite.json").write_text(
        json.dumps({"state_groups": groups, "spec": {"discrete_actions": [0]}})
    )
    record = bench.score(bench.truth(actions=(bench.states[..., :1] > 0).astype(int)))
    assert groups_of(record)["speed"] == ([1], "velocity")
    assert record.summary["task"]["discrete_actions"] == [0]


@pytest.mark.parametrize("padding", [0, np.nan])
def test_steps_after_the_end_are_not_scored(bench, padding):
    terminated = np.zeros((3, 2, 4), bool)
    terminated[1, 0, 1] = True  # As Gymnasium gives it: only at the ending step.
    padded, ours = bench.states.copy(), bench.states.copy()
    padded[1, 0, 2:], ours[1, 0, 2:] = padding, 50
    bench.truth(states=padded, terminated=terminated, elapsed=[0, 7, 30])
    record = bench.score(bench.npz(states=ours, terminated=terminated))
    assert record.metric("states").value == 0
    assert record.summary["models"]["model"]["capabilities"]["terminated"]
    ours[1, 0, 1] += 2
    assert bench.error("states", bench.npz(states=ours)) == pytest.approx(2)


def test_a_subset_of_the_groups_in_any_order(bench):
    Path("suite.json").write_text(json.dumps({"state_groups": GROUPS}))
    path = bench.npz(states=bench.states[..., 1:])
    assert "effector (1), object (2), pass --state-groups" in bench.refusal(path)
    assert bench.error("states", path, state_groups="object") == 0
    path = bench.npz(states=bench.states[..., [1, 2, 0]])
    assert bench.error("states", f"{path},state_groups=object,effector") == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"state_groups": [],}', "no valid JSON"),
        ('{"state_groups": {"a": {"indices": [0], "resolution": Infinity}}}', "no valid JSON"),
        ("[]", "not of type 'object'"),
        ('{"stategroups": []}', "did you mean 'state_groups'"),
        ('{"schema_version": 2}', "newer"),
        ('{"state_groups": {"a": [0], "a": [1]}}', "'a' twice"),
        ('{"state_groups": {"a": [0, 1], "b": [1, 2]}}', "share a name or a column"),
        ('{"state_groups": {"a": [1, 2, 3]}}', "columns 0 to 2"),
        ('{"state_groups": {"a": "0:2"}}', "$.state_groups.a"),
        ('{"state_groups": [{"name": "a", "indices": [0], "knid": "flag"}]}', "'knid'"),
    ],
)
def test_slips_in_a_hand_written_suite(bench, text, cause):
    Path("suite.json").write_text(text)
    message = bench.refusal("truth.npz")
    assert message.startswith("suite.json")
    assert cause in message


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"noop": [0, 1, 2]}, "(noop) must hold each context's no-op as a branch index"),
        ({"noop": [0, -1, 0]}, "branch index"),
        ({"returns": np.zeros((3, 2, 4))}, "(returns) has the shape [3, 2, 4]"),
        ({"initial_state": np.zeros((3, 2))}, "state size: 3"),
        ({"initial_frame": np.zeros((3, 8, 8, 3), np.uint8)}, "(initial_frame) has frames of 8×8"),
        ({"actions": np.zeros((3, 2, 3, 2))}, "drop_first=true"),
        ({"context_ids": ["a", "b", "a"]}, "'a' 2 times"),
        ({"states": np.zeros((3, 1, 4, 3))}, "branches: 1"),
        ({"episodes": [0, 1]}, "the episode of each of the 3 contexts"),
        ({"episode_index": [0, 0, 1]}, "no 'episodes'"),
        ({"states": None, "frames": None}, "holds no truth"),
        ({"return": np.zeros((3, 2))}, "no 'returns'"),
    ],
)
def test_truth_that_does_not_agree_with_itself(bench, change, cause):
    message = bench.refusal(bench.npz(states=bench.states), bench.truth(**change))
    assert message.startswith("truth.npz")
    assert cause in message


def test_truth_that_starts_with_the_present(bench):
    steps = [3, 0, 1, 2, 3]
    bench.npz(states=bench.states, frames=bench.frames)
    bench.truth(states=bench.states[:, :, steps], frames=bench.frames[:, :, steps])
    assert "drop_first=true" in bench.refusal("model.npz")
    for metric in ("states", "frames"):
        assert bench.error(metric, "model.npz", "truth.npz,drop_first=true") == 0


def test_true_clips_beside_arrays(bench):
    path = bench.npz(frames=bench.frames, scores=np.tile([0, 1], (3, 1)))
    bench.videos(bench.frames[::-1], "take{c}/{k}.mp4", root="robot")
    np.save("robot/returns.npy", [[1, 0], [5, 0], [0, 1]])
    assert "add context_ids.npy" in bench.refusal(path, "robot")
    np.save("robot/context_ids.npy", ["take2", "take1", "take0"])
    values = bench.score(path, "robot").tables["model"].values
    assert values["frames"].tolist() == [0, 0, 0]
    assert values["regret"].tolist() == [1, 5, 0]


def test_own_truth_is_named_by_its_content(bench):
    def fingerprint(suite):
        return bench.score("truth.npz", suite).summary["provenance"]["suite_fingerprint"]

    first = fingerprint("truth.npz")
    arrays = {"states": bench.states, "frames": bench.frames}
    assert fingerprint(bench.npz("copy.npz", np.savez_compressed, **arrays)) == first
    assert fingerprint(bench.npz("other.npz", **{**arrays, "states": -bench.states})) != first
    Path("suite.json").write_text(json.dumps({"state_groups": GROUPS[:1]}))
    assert fingerprint("truth.npz") != first
