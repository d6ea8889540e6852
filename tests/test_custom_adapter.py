"""The starter kit, used as its README says."""

import json
import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import wamprobe
from examples.custom_adapter import LinearStateBackend, PredictionRequest, StateFutureAdapter
from examples.custom_adapter.run import main
from wamprobe.cli import main as cli
from wamprobe.testing import adapter_checks
from wamprobe_closedloop import closed_loop

KIT = Path(__file__).parents[1] / "examples" / "custom_adapter"


class Altered:
    def __init__(self, alter):
        self.alter = alter

    def predict_positions(self, request):
        return self.alter(LinearStateBackend().predict_positions(request))


def probe(backend, task="pointmass"):
    return wamprobe.evaluate(StateFutureAdapter(backend), task, 3, metrics="state_fde")


def models_in(folder):
    return json.loads((folder / "summary.json").read_text())["models"]


def test_the_command_writes_the_run_files_with_no_regret(tmp_path):
    command = "-m examples.custom_adapter.run --contexts 8 --seed 7 --output"
    done = subprocess.run(
        [sys.executable, *command.split(), tmp_path / "run"],
        cwd=KIT.parents[1],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "wiring check, not evidence" in done.stdout
    written = {path.name for path in (tmp_path / "run").iterdir()}
    assert written >= {"summary.json", "results.jsonl", "report.md", "report.html"}
    regret = models_in(tmp_path / "run")["linear-wiring-check"]["metrics"]["top1_regret"]
    assert (regret["value"], regret["n"]) == (0, 8)


def test_a_copy_loads_as_a_model_with_the_readmes_backend(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copy(KIT / "adapter.py", tmp_path)
    source = re.search(r'"my_backend.py"\n(.*?)```', (KIT / "README.md").read_text(), re.S)[1]
    Path("my_backend.py").write_text(source)
    model = "adapter.py:StateFutureAdapter,backend=my_backend.py:Damped"
    arguments = f"run --task pointmass --model {model} --metrics effect_gain --output run"
    result = CliRunner().invoke(cli, arguments.split())
    assert result.exit_code == 0, result.output
    gain = models_in(Path("run"))["Damped"]["metrics"]["effect_gain"]
    assert gain["value"] == pytest.approx(0.6)


@pytest.mark.parametrize("check", adapter_checks(StateFutureAdapter(), "pointmass"), ids=str)
def test_conformance(check):
    if reason := check():
        pytest.skip(reason)


@pytest.mark.parametrize("form", [np.array, tuple, lambda path: [np.array(p) for p in path]])
def test_any_sequence_of_pairs_is_accepted(form):
    assert probe(Altered(form)).metric("state_fde").value == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda path: path[:-1], "expected 4 .* got 3 steps"),
        (lambda path: [*path, path[-1]], "expected 4 .* got 5 steps"),
        (lambda path: None, "got NoneType"),
        *[
            (lambda path, bad=bad: [*path[:2], bad, path[3]], "step 2: expected an")
            for bad in (
                *[(0.0,), (0.0, 0.0, 0.0), 0.0, "01", ("0", "1"), (None, 0), (True, 0), (1j, 0)],
                *[(math.nan, 0), (0, math.inf), (0, -math.inf)],
            )
        ],
    ],
)
def test_a_malformed_answer_is_rejected_with_its_place(alter, message):
    with pytest.raises(wamprobe.PredictionError, match=f"context pointmass-.*branch .*{message}"):
        probe(Altered(alter))


def test_a_horizon_below_one_is_rejected(tmp_path, capsys):
    with pytest.raises(wamprobe.UsageError, match="horizon"):
        PredictionRequest("context", "noop", (0, 0), (1, 1), (0, 0), horizon=0, seed=0)
    assert main(["--horizon", "0", "--output", str(tmp_path / "run")]) == 2
    assert "horizon must be between 1" in capsys.readouterr().err


def test_what_a_request_cannot_express_is_refused():
    with pytest.raises(wamprobe.UsageError, match="fits the task pointmass"):
        probe(LinearStateBackend(), task="blockpush")
    with pytest.raises(wamprobe.UsageError, match="these actions vary"):
        closed_loop(StateFutureAdapter(), "pointmass", 2, planner="cem")
