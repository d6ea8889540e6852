import itertools
import json
import re
import struct
import subprocess
import sys

import cv2
import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest

from wamprobe import Chunk, UsageError, View
from wamprobe_tasks_logs import LogTask

VIDEO = "videos/chunk-000/observation.images.front/episode_000002.mp4"
ROWS = "data/chunk-000/episode_000002.parquet"


def read_all(path, **options):
    task = LogTask(path, **options)
    views = [View(camera, size) for camera, size in task.spec.cameras.items()]
    chunk = Chunk.make(task, 0, range(task.spec.context_count), views)
    return chunk, chunk.truth


def assert_frames_of_own_rows(chunk):
    rows = chunk.task.origins(chunk.indices)["rows"][:, 1:]
    for clips in chunk.truth.frames.values():
        assert np.array_equal(clips[:, 0, :, -1, 0, 0], 8 * rows)


def test_every_format_gives_the_recorded_rows_and_frames(arm, episodes, layout, tmp_path):
    named = {"positions": "0,1,2"} if "stable" in layout else {}  # Its columns have no names.
    chunk, truth = read_all(arm.WRITERS[layout](tmp_path, episodes), **named)
    origins = chunk.task.origins(chunk.indices)
    assert len(chunk) == 20 and list(chunk.task.spec.cameras) == list(arm.CAMERAS)
    for context, (label, rows) in enumerate(zip(origins["episodes"], origins["rows"], strict=True)):
        episode = episodes[int(label[-1])]
        assert np.array_equal(chunk.contexts.state[context], episode.states[rows[0]])
        assert np.array_equal(chunk.candidates.actions[context, 0], episode.actions[rows[:-1]])
        assert np.array_equal(truth.states[context, 0], episode.states[rows[1:]])
        assert chunk.contexts.instructions[context] == episode.text * ("stable" not in layout)
        for view in chunk.views:
            clip = episode.frames[view.camera]
            assert np.array_equal(truth.frames[view][context, 0], clip[rows[1:]])
            assert np.array_equal(chunk.history_frames(view)[context, 0], clip[rows[0]])


def test_a_moved_copy_is_the_same_suite(arm, episodes, layout, tmp_path):
    (tmp_path / "old").mkdir()
    path = arm.WRITERS[layout](tmp_path / "old", episodes)
    suite = LogTask(path, positions="0,1,2").fingerprint(0)
    moved = (tmp_path / "old").rename(tmp_path / "new") / path.relative_to(tmp_path / "old")
    assert LogTask(moved, positions="0,1,2").fingerprint(0) == suite


@pytest.mark.parametrize("layout", ["v2.1", "v3.0", "folder"])
def test_a_repaired_video_makes_another_suite(arm, episodes, layout, tmp_path):
    old = LogTask(arm.WRITERS[layout](tmp_path / "old", episodes))
    episodes[3].frames["wrist"][7] = 0
    new = LogTask(arm.WRITERS[layout](tmp_path / "new", episodes))
    assert new.fingerprint(0) != old.fingerprint(0)


def test_episodes_are_chosen_by_number_range_or_split(arm, episodes, tmp_path):
    path = arm.demos(tmp_path, episodes)
    for text, numbers in {"0,3-": "034", "1-2": "12", "valid": "13"}.items():
        chunk, _ = read_all(path, episodes=text)
        assert set(chunk.task.episodes(chunk.indices)) == {f"demo_{n}" for n in numbers}
    for text in ("7", "test"):
        with pytest.raises(UsageError, match=text):
            LogTask(path, episodes=text)


def test_a_list_of_episodes_that_was_edited_reads_alike(arm, episodes, tmp_path):
    suite = LogTask(arm.lerobot_2(tmp_path, episodes)).fingerprint(0)
    lines = [
        {"episode_index": float(n), "length": 26.0, "tasks": [n] if n else ""} for n in range(5)
    ]
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, reversed(lines)))
    (tmp_path / "meta/episodes.jsonl").write_bytes(text.encode())
    assert LogTask(tmp_path).fingerprint(0) == suite


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def point(path):
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")


DAMAGE = {
    "missing video": (VIDEO, "missing", lambda path: path.unlink()),
    "truncated video": (VIDEO, "truncated", truncate),
    "video pointer": (VIDEO, "Git LFS", point),
    "missing rows": (ROWS, "missing", lambda path: path.unlink()),
    "truncated rows": (ROWS, "truncated", truncate),
    "rows pointer": (ROWS, "Git LFS", point),
    "fewer rows": (ROWS, "25 rows.* says 26", lambda p: pq.write_table(pq.read_table(p)[:25], p)),
    "no column": (ROWS, "action", lambda p: pq.write_table(pq.read_table(p).drop("action"), p)),
    "truncated info": ("meta/info.json", "truncated", truncate),
    "truncated list": ("meta/episodes.jsonl", "truncated", lambda p: p.write_text('{"episode_i')),
    "empty list": ("meta/episodes.jsonl", "truncated", lambda path: path.write_text("")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named(damage, arm, episodes, tmp_path):
    name, cause, spoil = DAMAGE[damage]
    spoil(arm.lerobot_2(tmp_path, episodes) / name)
    with pytest.raises(UsageError, match=f"{re.escape(name)}.*{cause}"):
        read_all(tmp_path)


@pytest.mark.parametrize(
    ("layout", "frames"), [("v2.1", 25), *itertools.product(["folder", "robomimic"], [25, 28])]
)
def test_footage_of_another_length_is_refused_in_a_dry_run(layout, frames, arm, episodes, tmp_path):
    episodes[2].frames["wrist"] = arm.frames(2, frames, 1)
    task = LogTask(arm.WRITERS[layout](tmp_path, episodes))
    assert task.check_data(["front"]) == [] and "wrist" not in task.spec.description
    with pytest.raises(UsageError, match=f"2.*has {frames} frames, and .* has 26 rows"):
        task.check_data(["wrist"])


@pytest.mark.parametrize(("layout", "frames"), [("v2.1", 30), ("folder", 27), ("robomimic", 27)])
def test_spare_frames_at_the_end_are_named(layout, frames, arm, episodes, tmp_path):
    episodes[2].frames["wrist"] = arm.frames(2, frames, 1)
    chunk, _ = read_all(arm.WRITERS[layout](tmp_path, episodes))
    assert_frames_of_own_rows(chunk)
    chunk.task.check_data(["wrist"])
    assert "In 1 of the episodes, the camera wrist has more frames" in chunk.task.spec.description


@pytest.mark.parametrize("spare", [0, 3])
def test_frames_follow_the_timestamps(spare, arm, episodes, tmp_path):
    """The recorder ran 4% slow, and lost a tick after row 12."""
    arm.lerobot_2(tmp_path, episodes)
    ticks = 1.04 * (np.arange(26 + spare) + (np.arange(26 + spare) > 12)) / arm.FPS
    table = pq.read_table(tmp_path / ROWS).append_column("timestamp", [ticks[:26]])
    pq.write_table(table, tmp_path / ROWS)
    arm.write_video(tmp_path / VIDEO, arm.frames(2, 26 + spare, 0), times=ticks)
    chunk, _ = read_all(tmp_path)
    assert_frames_of_own_rows(chunk)
    origins = chunk.task.origins(chunk.indices)
    assert sorted(origins["rows"][origins["episodes"] == "2", 0]) == [0, 6, 13, 19]


def edit_episode_table(root, name, change):
    path = root / "meta/episodes/chunk-000/file-000.parquet"
    table = pq.read_table(path)
    column = change(table[name].to_numpy())
    pq.write_table(table.drop(name).append_column(name, [column]), path)


def test_a_shared_video_may_end_at_its_last_frame_but_not_lack_one(arm, episodes, tmp_path):
    key = "videos/observation.images.front"
    arm.lerobot_3(tmp_path, episodes)
    edit_episode_table(tmp_path, f"{key}/to_timestamp", lambda ends: ends - 1 / arm.FPS)
    assert_frames_of_own_rows(read_all(tmp_path)[0])
    arm.write_video(tmp_path / key / "chunk-000/file-000.mp4", arm.frames(0, 50, 0))
    with pytest.raises(UsageError, match=r"file-000\.mp4 has 50 frames, and its episodes 52 rows"):
        read_all(tmp_path, episodes="0")


def test_a_stale_index_of_the_data_file_is_mended(arm, episodes, tmp_path):
    before, _ = read_all(arm.lerobot_3(tmp_path, episodes))
    edit_episode_table(tmp_path, "data/file_index", lambda files: np.arange(len(files)))
    assert read_all(tmp_path)[0].ids == before.ids


def test_names_that_map_to_columns_keep_their_columns(arm, episodes, tmp_path):
    info = json.loads((path := arm.lerobot_2(tmp_path, episodes) / "meta/info.json").read_text())
    info["features"]["observation.state"]["names"] = {n: i for i, n in enumerate(arm.NAMES)}
    path.write_text(json.dumps(info, sort_keys=True))
    assert LogTask(tmp_path).spec.group("effector").indices == (0, 1, 2)


def test_pictures_are_read_from_their_own_row_groups(arm, episodes, tmp_path, monkeypatch):
    arm.lerobot_2(tmp_path, episodes, dtype="image")
    pq.write_table(pq.read_table(tmp_path / ROWS), tmp_path / ROWS, row_group_size=5)
    task, groups, read = LogTask(tmp_path, episodes="2"), [], pq.ParquetFile.iter_batches
    monkeypatch.setattr(
        pq.ParquetFile, "iter_batches", lambda *a, **k: groups.extend(a[2]) or read(*a, **k)
    )
    assert_frames_of_own_rows(Chunk.make(task, 0, range(1), [View("front", arm.SIZE)]))
    assert len(groups) <= 3


def test_the_picture_of_the_goal_is_no_camera(arm, episodes, tmp_path):
    with h5py.File(path := arm.columns(tmp_path, episodes), "r+") as file:
        file["goal"], file["pixels"] = file["front"], file["front"]
    assert list(LogTask(path, positions="0,1,2").spec.cameras) == ["pixels", "front", "wrist"]


def test_an_untidy_hdf5_file_opens_or_says_why_not(arm, episodes, tmp_path):
    episodes[1].frames["wrist"] = episodes[1].frames["wrist"] / 255
    with h5py.File(path := arm.demos(tmp_path, episodes), "r+") as file:
        file["data/total"] = 130
    assert_frames_of_own_rows(read_all(path, cameras="front")[0])
    with pytest.raises(UsageError, match="demo_1/obs/wrist as float64"):
        read_all(path)


def test_libero_is_aligned_once_for_a_file_though_its_replay_drifts(arm, episodes, tmp_path):
    with h5py.File(path := arm.demos(tmp_path, episodes, "after"), "r+") as file:
        for number, episode in enumerate(episodes):
            drift = np.arange(26)[:, None] / 500 + (0.3 if number else 0)
            file[f"data/demo_{number}/obs/joint_states"][:] = episode.states + drift
        file["data/demo_0/states"][:, 1:] = episodes[0].states  # Alone, it would mislead.
    chunk, _ = read_all(path, episodes="0")
    rows = chunk.task.origins(chunk.indices)["rows"]
    assert np.array_equal(chunk.candidates.actions[:, 0], episodes[0].actions[rows[:, :-1]])
    assert "after each action in 1 of 1 files" in chunk.task.spec.description


def test_robomimic_joins_every_robot_with_its_own_gripper(tmp_path):
    rng = np.random.default_rng(0)
    with h5py.File(tmp_path / "two.hdf5", "w") as file:
        for number, robot in itertools.product(range(6), range(2)):
            demo = file.require_group(f"data/demo_{number}")
            if not robot:
                demo["actions"] = rng.uniform(-1, 1, (60, 14))
            steps = demo["actions"][:, 7 * robot :][:, :3]
            demo[f"obs/robot{robot}_eef_pos"] = 0.01 * (steps.cumsum(axis=0) - steps)
            demo[f"obs/robot{robot}_eef_quat"] = np.tile([0.0, 0, 0, 1], (60, 1))
            demo[f"obs/robot{robot}_gripper_qpos"] = np.zeros((60, 2))
        file["data"].attrs["env_args"] = json.dumps({"env_kwargs": {"control_freq": 20}})
    spec = LogTask(tmp_path).spec
    assert spec.body_groups == ("effector", "effector_2") and spec.gripper_actions == (6, 13)
    assert spec.horizon == 20 and spec.options["actions"] == "relative"


@pytest.mark.parametrize("layout", ["ALOHA", "ALOHA with JPEG", "RoboTwin"])
def test_a_file_per_episode_opens_with_two_arms_and_true_colours(layout, arm, episodes, tmp_path):
    for e, other in zip(episodes, episodes[::-1], strict=True):
        states, clip = np.c_[e.states, other.states], e.frames["front"]
        pictures = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in clip]
        packed = np.array(pictures)  # Both pad each picture with zeros.
        with h5py.File(tmp_path / f"episode_{e.number}.hdf5", "w") as file:
            if layout == "RoboTwin":
                file["joint_action/vector"], file["observation/top/rgb"] = states, packed
                continue
            file["observations/qpos"], file["action"] = states, np.c_[e.actions, other.actions]
            padded = packed.view(np.uint8).reshape(len(clip), -1)
            file["observations/images/top"] = padded if "JPEG" in layout else clip
    told = {"actions": "next-state"} if layout == "RoboTwin" else {}
    if told:
        with pytest.raises(UsageError, match="actions=next-state"):
            LogTask(tmp_path)
    chunk, truth = read_all(tmp_path, **told)
    spec, origins = chunk.task.spec, chunk.task.origins(chunk.indices)
    assert spec.body_groups == ("left", "right") and spec.gripper_actions == (6, 13)
    pairs = zip(origins["episodes"], origins["rows"], strict=True)
    expected = np.array([episodes[int(label[-1])].frames["front"][r[1:]] for label, r in pairs])
    shown = truth.frames[View("top", arm.SIZE)][:, 0]
    assert np.abs(shown.astype(int) - expected)[:, :, 10:].mean() < 4


def test_json_episodes_get_one_message_for_all_that_is_missing(arm, episodes, tmp_path):
    for e in episodes:
        facts = {"texts": [e.text], "states": e.states.tolist(), "videos": [{"path": "a"}], "id": 1}
        (tmp_path / f"{e.number}.json").write_text(json.dumps(facts))
        for camera, clip in enumerate(e.frames.values()):
            arm.write_video(tmp_path / f"{e.number}/{camera}.mp4", clip)
    with pytest.raises(UsageError, match=r"actions=next-state.*positions=0,1,2"):
        LogTask(tmp_path)
    chunk, _ = read_all(tmp_path, actions="next-state", positions="0,1,2")
    assert_frames_of_own_rows(chunk)
    blues = [clips[..., -1, 0, 2].max() for clips in chunk.truth.frames.values()]
    assert blues == [0, 200] and set(chunk.contexts.instructions) == {"task 0", "task 1"}


def test_a_log_without_a_state_opens_and_offers_its_other_arrays(episodes, tmp_path):
    for e in episodes:
        np.savez(tmp_path / f"{e.number}.npz", action=e.actions, pose=e.states)
    with pytest.raises(UsageError, match=r"actions=relative.*state_key= can name pose"):
        LogTask(tmp_path)
    assert "momentum cannot be told" in LogTask(tmp_path, actions="absolute").spec.description


@pytest.mark.parametrize("layout", ["v2.1", "v3.0", "folder", "robomimic", "stable-worldmodel"])
def test_rows_that_are_not_numbers_are_named(layout, arm, episodes, tmp_path):
    episodes[2].actions[7, 1] = np.nan
    path = arm.WRITERS[layout](tmp_path, episodes)
    with pytest.raises(UsageError, match=f"{re.escape(str(tmp_path))}.* NaN .* row 7"):
        LogTask(path)
    assert LogTask(path, episodes="0,1,3,4", positions="0,1,2").spec.context_count == 16


@pytest.mark.parametrize(
    "template",
    [
        "../{episode_index}.parquet",
        "ROOT/{episode_index}.parquet",
        "data/..\\..\\{episode_index}.parquet",
        "{episode_index.real}",
        "{episode_index:0999d}",
        "{other}",
    ],
)
def test_a_template_stays_inside_and_fills_known_fields(template, arm, episodes, tmp_path):
    info = arm.lerobot_2(tmp_path / "data", episodes) / "meta/info.json"
    changed = {"data_path": template.replace("ROOT", str(tmp_path))}
    info.write_text(json.dumps(json.loads(info.read_text()) | changed))
    with pytest.raises(UsageError, match=r"info\.json has the data_path"):
        LogTask(tmp_path / "data")


def test_flat_columns_that_end_early_are_refused(arm, episodes, tmp_path):
    with h5py.File(path := arm.columns(tmp_path, episodes), "r+") as file:
        file["ep_len"][-1] += 1
    with pytest.raises(UsageError, match=r"data\.h5 has 130 rows"):
        LogTask(path)


def test_only_the_episodes_in_use_are_read(arm, tmp_path):
    root = arm.folder(tmp_path, [arm.record(number, 100) for number in range(160)], video=None)
    task = LogTask(root)
    used = set(task.episodes(np.arange(task.spec.context_count)))
    assert task.spec.context_count == 200 and len(used) == 100
    for path in root.iterdir():
        if path.stem not in {*used, "ep_0"}:
            path.write_text("never parsed")
    other = LogTask(root)
    assert other.episodes(np.arange(200)) == task.episodes(np.arange(200))
    assert other.fingerprint(0) != task.fingerprint(0)


@pytest.mark.parametrize("layout", ["v3.0", "folder"])
def test_opening_a_log_imports_no_library_that_it_does_not_need(layout, arm, episodes, tmp_path):
    code = (
        "import sys, wamprobe_tasks_logs as logs; spec = logs.LogTask(sys.argv[1]).spec\n"
        "print(spec.cameras['front'], {'av', 'h5py', 'pandas', 'scipy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, arm.WRITERS[layout](tmp_path, episodes)]
    assert subprocess.check_output(command, text=True).strip() == f"{arm.SIZE} set()"


def test_a_video_that_is_shown_turned_has_its_turned_size(arm, episodes, tmp_path):
    upright, turned = (
        struct.pack(">9i", *(2**16 * n for n in (a, b, 0, -b, a, 0, 0, 0)), 2**30)
        for a, b in ((1, 0), (0, 1))
    )
    for video in arm.folder(tmp_path, episodes).glob("*.front.mp4"):
        before, _, after = video.read_bytes().rpartition(upright)
        video.write_bytes(before + turned + after)
    cameras = read_all(tmp_path)[0].task.spec.cameras
    assert cameras == {"front": arm.SIZE[::-1], "wrist": arm.SIZE}
