import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from wamprobe import RunRecord
from wamprobe.cli import main
from wamprobe_metrics_ewmbench import _layout

T = np.linspace(0, 1, 40)
CURVE = np.stack([0.2 + 0.5 * T**2, 0.3 + 0.2 * np.sin(3 * T)], axis=-1)
MISSING = np.full((40, 2), -1.0)
RED, GREEN = (255, 0, 0), (0, 255, 0)
pytestmark = pytest.mark.usefixtures("pixel_encoder")


def save(clip, left, colours=(RED, RED)):
    (clip / "traj").mkdir(parents=True)
    np.save(clip / "traj/traj.npy", np.stack([left, np.full_like(left, -1)], axis=1))
    (clip / "video").mkdir()
    for number, colour in enumerate(colours, start=8):  # as text, frame_10 would come first
        Image.new("RGB", (4, 3), colour).save(clip / f"video/frame_{number}.png")


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for episode, track in ("2", CURVE), ("10", CURVE), ("11", MISSING):
        save(tmp_path / "gt_dataset/pour" / episode, track)
    mine = tmp_path / "mine_dataset/pour"
    save(mine / "2/1", (CURVE + CURVE[0]) / 2, [RED, RED, GREEN])
    save(mine / "2/2", CURVE[::2])
    save(mine / "10/1", MISSING)
    save(mine / "11/1", CURVE)
    (mine / "2/1/video/._frame_8.png").write_text("left by an archiver")
    return tmp_path


def score(*arguments):
    command = ["score-ewmbench", "gt_dataset", "mine_dataset", "--output", "run", *arguments]
    return CliRunner().invoke(main, command, catch_exceptions=False)


def test_trials_are_averaged_within_episodes_into_an_ordinary_run():
    assert score("gt_dataset,id=truth").exit_code == 0
    record = RunRecord.load("run")
    assert record.context_ids == ["pour/2", "pour/10", "pour/11"]
    mine = record.tables["mine"].values
    assert mine["scene_consistency"].tolist() == [(0.5 + 1) / 2, 1, 1]
    expected = [(0.253 + 0.030) / 2, 0, np.nan]
    assert mine["dynamic_consistency"] == pytest.approx(expected, abs=1e-3, nan_ok=True)
    assert record.metric("dynamic_consistency", "truth").value == 1
    assert record.metric("dynamic_consistency", "mine").reason == "the truth tracks neither hand"
    assert "a trial loses the hand" in record.metric("velocity_wasserstein", "mine").reason


@pytest.mark.parametrize(
    ("removed", "metric", "reason"),
    [
        ("mine_dataset/*/*/*/video", "scene_consistency", "its trials have no video/"),
        ("mine_dataset/*/*/*/traj", "dynamic_consistency", "its trials have no traj/traj.npy"),
        ("gt_dataset/*/*/traj", "dynamic_consistency", "the truth has no traj/traj.npy"),
    ],
)
def test_an_absent_kind_of_file_is_a_skip(folders, removed, metric, reason):
    for folder in list(folders.glob(removed)):
        shutil.rmtree(folder)
    assert score().exit_code == 0
    assert RunRecord.load("run").summary["models"]["mine"]["skipped"][metric] == reason


def test_tracks_are_scored_in_workers_without_the_encoder():
    assert score("--metrics", "dynamic_consistency", "--workers", "2").exit_code == 0
    record = RunRecord.load("run")
    assert "scene_consistency" not in record.summary["cards"]
    assert record.metric("dynamic_consistency").value == pytest.approx(0.283 / 4, abs=1e-3)


def test_sixteen_bit_frames_are_not_clipped_to_white(folders):
    for number, row in zip((8, 9), ([0, 100], [50, 100]), strict=True):
        path = folders / f"mine_dataset/pour/10/1/video/frame_{number}.png"
        Image.fromarray(np.array([row], np.uint16) * 257).save(path)
    frames = _layout.read_frames(_layout.frame_paths(folders / "mine_dataset/pour/10/1/video"))
    assert [frame[0, :, 0].tolist() for frame in frames] == [[0, 100], [50, 100]]


TRACKS = "mine_dataset/pour/2/1/traj/traj.npy"
VIDEO = "mine_dataset/pour/2/1/video"
DAMAGE = {
    "for 1 of the 3 episodes": lambda root: shutil.rmtree(root / "mine_dataset/pour/10"),
    "which the truth lacks": lambda root: save(root / "mine_dataset/pour/12/1", CURVE),
    "traj.npy is missing": lambda root: (root / TRACKS).unlink(),
    "as a NumPy array": lambda root: (root / TRACKS).write_bytes(b""),
    "Python objects": lambda root: np.save(root / TRACKS, np.array([{}])),
    "of shape (40, 2)": lambda root: np.save(root / TRACKS, CURVE),
    "divide x by the image's width": lambda root: np.save(root / TRACKS, np.full((9, 2, 2), 320)),
    "damaged or no image": lambda root: (root / VIDEO / "frame_9.png").write_text("broken"),
    "differs in size": lambda root: Image.new("RGB", (9, 9)).save(root / VIDEO / "frame_9.png"),
    "frame 9 twice": lambda root: Image.new("RGB", (4, 3)).save(root / VIDEO / "frame_9.jpg"),
    "cannot read the folder": lambda root: shutil.rmtree(root / "gt_dataset"),
}


@pytest.mark.parametrize(("message", "damage"), DAMAGE.items(), ids=DAMAGE)
def test_damaged_folders_are_refused_with_the_cause(folders, message, damage):
    damage(folders)
    result = score()
    assert result.exit_code == 2
    assert message in result.stderr
