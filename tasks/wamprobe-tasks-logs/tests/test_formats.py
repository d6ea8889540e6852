import json
import re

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


@pytest.mark.parametrize("layout", ["v2.1", "folder", "robomimic"])
@pytest.mark.parametrize("frames", [25, 27])
def test_footage_of_another_length_is_refused(layout, frames, arm, episodes, tmp_path):
    episodes[2].frames["wrist"] = arm.frames(2, frames, 1)
    with pytest.raises(UsageError, match=f"2.*has {frames} frames, and its episode has 26 rows"):
        read_all(arm.WRITERS[layout](tmp_path, episodes))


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
    root = arm.folder(tmp_path, [arm.record(number, 14) for number in range(160)], video=None)
    task = LogTask(root)
    used = set(task.episodes(np.arange(task.spec.context_count)))
    assert task.spec.context_count == 200 and len(used) == 100
    for path in root.iterdir():
        if path.stem not in {*used, "ep_0"}:
            path.write_text("never parsed")
    other = LogTask(root)
    assert other.episodes(np.arange(200)) == task.episodes(np.arange(200))
    assert other.fingerprint(0) != task.fingerprint(0)
