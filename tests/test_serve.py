"""`wamprobe serve` in a process of its own, probed from the command line."""

import contextlib
import hashlib
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import wamprobe
from wamprobe.cli import main
from wamprobe_adapter_remote._link import Link

MODEL = """
import os
from pathlib import Path

import numpy as np

from wamprobe import ModelCapabilities, Prediction


class Model:
    def __init__(self, weights: str):
        self.gain = float(Path(weights).read_text())

    def setup(self, task):
        self.capabilities = ModelCapabilities(
            task.name + "-model", states=True, frames=True, latents=True, scores=True, actions=True,
            stochastic=True, nfe=(1, 4), pixel_range=(0, 1), frame_size=16,
        )

    def predict(self, batch):
        if Path("crash").exists() and batch.context_ids[0].endswith("16"):
            os._exit(1)
        noise = [np.random.default_rng(seed).normal(0, 0.05, (4, 2)) for seed in batch.seeds]
        moves = self.gain * batch.actions + np.array(noise) / batch.nfe
        states = batch.state[:, None] + moves.cumsum(axis=1)
        (seen,) = batch.frames.values()
        frames = (seen / 255 * np.cos(states[:, :, :1, None, None]) ** 2).astype(np.float32)
        return Prediction(
            states=states, frames=frames, latents=self.encode(255 * frames),
            scores=-np.abs(states[:, -1] - batch.goal).sum(axis=1), actions=moves.tolist(),
        )

    def encode(self, frames):
        return frames.mean(axis=(3, 4))

    def close(self):
        Path("closed").touch()
"""
SOURCE = "model.py:Model,weights=weights.txt"
TOKEN = "open-sesame"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WAMPROBE_TOKEN", TOKEN)
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "weights.txt").write_text("0.9")
    return tmp_path


@contextlib.contextmanager
def serving():
    command = [sys.executable, "-m", "wamprobe", "serve", "--model", SOURCE, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as process:
        try:
            yield re.search(r"ws://127\.0\.0\.1:\d+", process.stdout.readline())[0], process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(model, output, *more):
    suite = ["--task", "pointmass", "--contexts", "20", "--metrics", "causal,policy,psnr"]
    return CliRunner().invoke(main, ["run", *suite, "--model", model, "--output", output, *more])


def lines_without_timings(path):
    lines = [json.loads(line) for line in (path / "results.jsonl").read_text().splitlines()]
    for line in lines:
        timings = [key for key in line["metrics"] if key.startswith(("latency", "peak_memory"))]
        line["metrics"].update(dict.fromkeys(timings))
    return lines


def test_two_workers_on_one_server_give_the_in_process_results(folder):
    with serving() as (url, process):
        result = run(url, "there", "--workers", "2", "--samples", "2")
        assert result.exit_code == 0, result.output
        process.terminate()
        assert process.wait(10) == 0
    assert (folder / "closed").exists()
    assert run(SOURCE, "here", "--samples", "2").exit_code == 0
    lines = lines_without_timings(folder / "there")
    assert lines == lines_without_timings(folder / "here")
    kinds = ("state_fde", "psnr", "latent_effect_gain", "top1_regret", "nfe_action_rms")
    assert all(lines[0]["metrics"][key] is not None for key in kinds)

    record = wamprobe.RunRecord.load(folder / "there")
    assert record.metric("latency").value > 0
    provenance = record.summary["provenance"]["models"]["pointmass-model"]
    assert provenance["code_sha256"] == hashlib.sha256(MODEL.encode()).hexdigest()
    assert hashlib.sha256(b"0.9").hexdigest() in str(provenance)
    files = [path.read_bytes() for path in (folder / "there").glob("*.*")]
    for text in (*files, result.output.encode()):
        assert TOKEN.encode() not in text
        assert url.removeprefix("ws://").encode() not in text


def test_a_run_outlives_its_server_but_not_a_change_of_weights(folder):
    (folder / "crash").touch()
    with serving() as (url, _):
        lost = run(url, "there")
    assert lost.exit_code == 3
    assert lost.stderr.count("Error: lost the connection to the server") == 1
    assert "Traceback" not in lost.stderr
    (folder / "crash").unlink()

    (folder / "weights.txt").write_text("0.5")
    with serving() as (url, _):
        (folder / "weights.txt").write_text("0.9")
        refused = run(url, "there", "--continue")
    assert refused.exit_code == 2
    assert "options, files or provenance of model" in refused.stderr

    with serving() as (url, _):
        resumed = run(url, "there", "--continue")
    assert "Continuing after 16 of 20" in resumed.stderr
    assert run(SOURCE, "here").exit_code == 0
    assert lines_without_timings(folder / "there") == lines_without_timings(folder / "here")


def test_sending_to_a_frozen_server_times_out():
    with serving() as (url, process), contextlib.closing(Link(url, TOKEN, timeout=1)) as link:
        os.killpg(process.pid, signal.SIGSTOP)
        with pytest.raises(wamprobe.ModelError, match="did not answer within 1 s"):
            link.ask({"frames": np.zeros(32 * 2**20, np.uint8)})


def test_what_cannot_be_served_is_refused():
    def serve(model, port):
        result = CliRunner().invoke(main, ["serve", "--model", model, "--port", port])
        assert result.exit_code == 2
        return result.stderr

    assert "reference model" in serve("oracle", "0")
    with serving() as (url, _):
        assert "cannot listen" in serve(SOURCE, url.rpartition(":")[2])
