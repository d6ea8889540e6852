"""`export` and `score` with the real tasks, metric packs and reports."""

import json
import subprocess
import sys
from pathlib import Path

import attrs
import av
import numpy as np
import pytest
from click.testing import CliRunner

import wamprobe
from wamprobe import Futures, ModelCapabilities, Prediction, RunRecord
from wamprobe.cli import main
from wamprobe.testing import DotModel, DotTask
from wamprobe_core.plugin import normal
from wamprobe_files import export, score

REFERENCE = Path(__file__).parent / "data" / "reference"

MODEL = """
import numpy as np

def predict(state, actions, frames, seed):
    noise = np.random.default_rng(seed).normal(0, 0.01, state.shape)
    states = np.tile(state + noise, (len(actions), 1))
    states[:, :2] += 0.8 * actions.cumsum(axis=0)[:, :2]
    shifts = np.rint(20 * actions.cumsum(axis=0)[:, 0]).astype(int)
    clip = np.stack([np.roll(frames.mean(axis=0), shift, axis=1) for shift in shifts])
    return states[1::2], (clip[1::2] / 127.5 - 1).astype(np.float32)
"""

SCRIPT = """
import sys
sys.modules["wamprobe"] = None
state, actions, frames, seeds, ids = (
    np.load(f"suite/inputs/{key}.npy")[::-1]
    for key in ("state", "actions", "frames", "seeds", "context_ids")
)
contexts = zip(state, actions, frames, seeds)
rows = [[predict(s, a, f, seed) for a in branches] for s, branches, f, seed in contexts]
states, clips = ([[answer[part] for answer in row] for row in rows] for part in (0, 1))
np.savez_compressed("mine.npz", states=states, frames=clips, context_ids=ids)
"""


class Live:
    capabilities = ModelCapabilities(
        "mine", states=True, frames=True, stride=2, history=2, frame_size=24, pixel_range=(-1, 1)
    )

    def predict(self, batch):
        exec(MODEL, namespace := {})
        (frames,) = batch.frames.values()
        answers = map(namespace["predict"], batch.state, batch.actions, frames, batch.seeds)
        states, clips = map(np.array, zip(*answers, strict=True))
        return Prediction(states=states, frames=clips)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cli(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result


def test_the_reference_data_gives_every_expected_value():
    cli("score", REFERENCE / "truth.npz", REFERENCE / "predictions.npz", "--output", "run")
    record, expected = RunRecord.load("run"), json.loads((REFERENCE / "expected.json").read_text())
    aggregate = {key: record.metric(key).value for key in expected["aggregate"]}
    rows = [aggregate, *(row["metrics"] for row in record.results)]
    for row, values in zip(rows, [expected["aggregate"], *expected["contexts"]], strict=True):
        for key, value in values.items():
            tolerance = 1e-4 if key == "ssim" else 1e-6
            assert row[key] == (None if value is None else pytest.approx(value, abs=tolerance)), key


def test_a_script_without_wamprobe_gets_the_numbers_of_a_run():
    task = "blockpush,horizon=4"
    packs = "causal,pixel,motion"
    live = wamprobe.evaluate(Live(), task, contexts=36, seed=5, metrics=packs, output="live")
    options = ["--contexts", 36, "--seed", 5, "--history", 2, "--frame-size", 24]
    cli("export", "--task", task, *options, "--output", "suite")
    subprocess.run([sys.executable, "-c", MODEL + SCRIPT], check=True)
    options = ["--stride", 2, "--workers", 2, "--metrics", packs]
    cli("score", "suite", "mine.npz", *options, "--output", "stored")
    stored = RunRecord.load("stored")

    ours, theirs = (record.summary["models"]["mine"] for record in (stored, live))
    assert {"state_fde/object", "top1_regret", "pixel_effect_gain", "ssim"} <= set(ours["metrics"])
    for key, entry in theirs["metrics"].items():
        if "callable" not in live.card(key).requires:
            assert ours["metrics"][key] == entry, key
    for key, values in stored.tables["mine"].values.items():
        np.testing.assert_array_equal(values, live.tables["mine"].values[key], err_msg=key)
    assert ours["marks"] == theirs["marks"] != {}
    cli("compare", "live", "stored", "--gate", "state_fde:1%", "--strict")


class NoisyWalk(DotTask):
    """Its episodes also end, and start some steps after the reset."""

    def __init__(self):
        super().__init__()
        self.spec = attrs.evolve(self.spec, provides=[*self.spec.provides, "noise", "terminated"])

    def make_contexts(self, indices, seeds):
        return attrs.evolve(super().make_contexts(indices, seeds), elapsed=indices)

    def redrawn(self, contexts, actions, seeds):
        noise = 0.1 * normal(seeds, "noise", (1, *actions.shape[2:]))
        states = contexts.state[:, None, None] + (actions + noise).cumsum(axis=2)
        return Futures(states=states, terminated=np.maximum.accumulate(states[..., 0] > 1, axis=2))

    def rollout(self, contexts, actions, views=()):
        return self.redrawn(contexts, actions, contexts.seeds)


def test_a_suite_keeps_the_noise_and_the_ends_of_its_task():
    live = wamprobe.evaluate(DotModel(), NoisyWalk(), 40, seed=2)
    export(NoisyWalk(), "suite", 40, seed=2, frames=False)
    state, actions = (np.load(f"suite/inputs/{key}.npy") for key in ("state", "actions"))
    np.savez("mean.npz", states=state[:, None, None] + actions.cumsum(axis=2))
    stored = score("suite", "mean.npz")
    assert 0 < np.load("suite/truth/terminated.npy").mean() < 1
    assert np.load("suite/truth/elapsed.npy").tolist() == list(range(40))
    for key in ("noise_floor", "relative_error", "state_ade"):
        assert stored.metric(key).value == pytest.approx(live.metric(key).value), key
    assert stored.verdict()["accurate"].answer == "yes"


def test_a_frozen_column_of_small_numbers_is_not_hidden_by_the_others():
    rng = np.random.default_rng(0)
    units = np.array([100, 100, 0.01])
    start, actions = rng.uniform(-1, 1, (30, 3)), rng.uniform(-0.1, 0.1, (30, 5, 6, 3))
    moves = actions.cumsum(axis=2)
    np.savez(
        "robot.npz", initial_state=start * units, states=(start[:, None, None] + moves) * units
    )
    np.savez("frozen.npz", states=(start[:, None, None] + moves * [0.99, 0.99, 0]) * units)
    np.savez("right.npz", states=(start[:, None, None] + 0.99 * moves) * units)
    record = score("robot.npz", ["right.npz", "frozen.npz"])
    assert record.verdict("right")["accurate"].answer == "yes"
    assert record.verdict("frozen")["accurate"].answer == "no"


@pytest.mark.parametrize(
    "keys", [["states"], ["frames"], ["states", "frames", "initial_state"], ["returns"]]
)
def test_sparse_truth_skips_what_it_cannot_judge(keys, capsys):
    with np.load(REFERENCE / "truth.npz") as truth:
        np.savez("sparse.npz", **{key: truth[key] for key in keys})
    record = score("sparse.npz", REFERENCE / "predictions.npz", output="run")
    metrics = record.summary["models"]["predictions"]["metrics"]
    for metric, key in {"state_fde": "states", "psnr": "frames", "top1_regret": "returns"}.items():
        assert (metric in metrics) == (key in keys)
    assert "Warning" not in capsys.readouterr().err  # No reporter failed.


def save_videos(folder, ids, frames):
    for context, branch in np.ndindex(frames.shape[:2]):
        path = Path(folder, ids[context], f"{branch}.mp4")
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w") as video:
            stream = video.add_stream("libx264", rate=10)
            stream.height, stream.width = frames.shape[3:5]
            for frame in frames[context, branch]:
                video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
            video.mux(stream.encode())
    return folder


def test_h264_keeps_the_causal_verdict_and_is_marked_lossy():
    export("blockpush", "suite", contexts=4)
    ids, frames = (np.load(f"suite/truth/{key}.npy") for key in ("context_ids", "frames"))
    record = score("suite", save_videos("oracle-h264", ids, frames), output="run")
    assert record.metric("pixel_branch_identification").value > 0.95
    assert 25 < record.metric("psnr").value < 60
    for report in ("report.md", "report.html"):
        assert "lossy" in Path("run", report).read_text()
