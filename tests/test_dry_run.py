"""`--dry-run` against what a counting model really gets from the same command."""

import re
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import wamprobe
import wamprobe_closedloop
from wamprobe import Prediction
from wamprobe.cli import main
from wamprobe.testing import DotModel, DotTask

REFERENCE = Path(__file__).parent / "data" / "reference"
ASKED = Counter()
TASK = f"--task {__name__}:Task"
VERBS = {"predict": "predict", "encode": "encode", "give a cost for": "cost"}


class Task(DotTask):
    def rollout(self, contexts, actions, views=()):
        futures = super().rollout(contexts, actions, views)
        ASKED["frames"] += sum(np.prod(clip.shape[:3]) for clip in futures.frames.values())
        return futures

    def history_frames(self, contexts, view, history):
        ASKED["frames"] += len(contexts) * history
        return super().history_frames(contexts, view, history)


class Counting:
    def __init__(self, gives: str = "states", name: str = "model") -> None:
        declared = {"states": False, **dict.fromkeys(gives.split("+"), True)}
        if "actions" in declared:
            declared["nfe"] = (1, 2, 4)
        self.inner = DotModel(model_id=name, **declared)
        self.capabilities, self.name = self.inner.capabilities, name

    def predict(self, batch):
        ASKED[self.name, "predict"] += len(batch)
        return self.inner.predict(batch)


class Encoding(Counting):
    def encode(self, frames):
        ASKED[self.name, "encode"] += len(frames)
        return self.inner.encode(frames)

    def cost(self, latents, batch):
        ASKED[self.name, "cost"] += len(batch)
        return latents[:, -1, 0]


class Logged:
    capabilities = wamprobe.ModelCapabilities("model", states=True)

    def predict(self, batch):
        ASKED["model", "predict"] += len(batch)
        return Prediction(states=batch.state[:, None] + batch.actions.cumsum(axis=1))


MODEL, LATENT = f"--model {__name__}:Counting", f"--model {__name__}:Encoding,gives=latents"
POLICY = f"--policy {__name__}:Counting,gives=actions,name="


def cli(command):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def read_counts(text):
    """What a dry run printed, under the keys of `ASKED`."""
    counts, model = Counter(), None
    for line in text.splitlines():
        model = line if line[:1].strip() else model
        if found := re.fullmatch(r" *(?:Rows to (.*)|Frames to \w+): ([\d,]+)", line):
            key = (model, VERBS[found[1]]) if found[1] else "frames"
            counts[key] += int(found[2].replace(",", ""))
    return counts


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ASKED.clear()


def counted_and_run(command, folder):
    before = set(folder.rglob("*"))
    text = cli(f"{command} --dry-run")
    assert ASKED.keys() <= {"frames"}
    ASKED.clear()
    assert set(folder.rglob("*")) == before
    cli(command)
    return read_counts(text)


@pytest.mark.parametrize(
    "command",
    [
        f"run {TASK} {MODEL} --contexts 40",
        f"run {TASK} {MODEL} --contexts 40 --probe-contexts 9",
        f"run {TASK} {MODEL} --contexts 10 --metrics state_fde",
        f"run {TASK} {MODEL},gives=states+stochastic --contexts 10 --samples 3",
        f"run {TASK} {MODEL},gives=frames --contexts 10 --metrics pixel-causal,latency",
        f"run {TASK} {MODEL},gives=actions --contexts 40",
        f"run {TASK} {MODEL},gives=states+actions --contexts 10 --nfe 2",
        f"run {TASK} {LATENT} --contexts 10",
        f"run {TASK} {LATENT} --contexts 10 --metrics latent_effect_gain",
        f"closed-loop {TASK} {MODEL} --contexts 3 --curve 8",
        f"closed-loop {TASK} {MODEL} --contexts 3 --curve 0 --planner cem",
        f"closed-loop {TASK} {MODEL},gives=actions --contexts 3",
        f"closed-loop {TASK} {LATENT} --contexts 3 --curve 4",
        f"bench suite.toml {MODEL} {MODEL},gives=scores,id=other,name=other",
    ],
    ids=lambda command: command.replace(__name__, ""),
)
def test_a_sound_model_is_asked_what_the_dry_run_says(command, tmp_path):
    tasks = [f"{{name = 'k{k}', task = '{__name__}:Task,branches={k}'}}" for k in (3, 5)]
    (tmp_path / "suite.toml").write_text(f"contexts = 4\ntasks = [{', '.join(tasks)}]")
    counted = counted_and_run(command, tmp_path)
    del counted["frames"], ASKED["frames"]
    assert counted == pytest.approx(ASKED, rel=0.15)


def test_policies_are_counted_too(tmp_path):
    command = f"judge-policies {TASK} {MODEL} {POLICY}a {POLICY}b --contexts 3 --prefix 1"
    counted = counted_and_run(command, tmp_path)
    assert counted.keys() >= {("a", "predict"), ("b", "predict"), ("model", "predict")}
    assert all(0 < ASKED[key] <= count for key, count in counted.items() if key != "frames")


def test_frames_are_counted(tmp_path):
    counted = counted_and_run(
        f"run {TASK} {MODEL},gives=frames --contexts 5 --metrics psnr", tmp_path
    )
    assert counted["frames"] == ASKED["frames"] == 5 * (4 * 4 + 1)


def test_a_log_is_described_and_its_borrowed_actions_are_counted(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "log").mkdir()
    for episode in range(4):
        action = rng.normal(size=(40, 3))
        np.savez(f"log/{episode}.npz", state=action.cumsum(axis=0) - action, action=action)
    task = "log,path=log,actions=relative"
    command = f"run --task {task} --model {__name__}:Logged"
    assert wamprobe.load_task(task).spec.description in " ".join(
        cli(f"{command} --dry-run").split()
    )
    assert +counted_and_run(command, tmp_path) == pytest.approx(ASKED, rel=0.15)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("demo", "Frames to render: "),
        (f"score {REFERENCE / 'truth.npz'} {REFERENCE / 'predictions.npz'}", "Rows to read: "),
        (f"run {TASK} {MODEL} --workers 2", "Rows to predict: "),
    ],
    ids=["demo", "score", "workers"],
)
def test_nothing_is_written(command, expected, tmp_path):
    assert expected in cli(f"{command} --dry-run --output out")
    assert not list(tmp_path.iterdir())


def test_a_function_that_must_return_a_record_refuses_it():
    with pytest.raises(wamprobe.UsageError, match="nothing was run"):
        wamprobe_closedloop.closed_loop(Counting(), Task(), dry_run=True)
    assert not ASKED
