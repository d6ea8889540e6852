"""Trains the example's LeWM and probes it. `python noxfile.py -s swm` installs what it needs."""

import runpy
import sys
from pathlib import Path

import pytest

from wamprobe import evaluate

pytest.importorskip("stable_worldmodel")

EXAMPLE = Path(__file__).parents[1] / "examples" / "small_lewm"


def test_one_run_gives_pixels_and_tells_the_faults_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("STABLEWM_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(sys, "argv", ["train.py", str(tmp_path)])
    runpy.run_path(str(EXAMPLE / "train.py"), run_name="__main__")
    files = f"checkpoint={tmp_path / 'weights.pt'},stats={tmp_path / 'stats.json'}"
    faulty = [f"{EXAMPLE / 'faults.py'}:{name},id={name}" for name in ("Swapped", "Unnormalised")]
    record = evaluate([f"{model},{files}" for model in ("swm", *faulty)], "swm-tworoom", 40)
    found = {
        name: {finding["id"]: finding["text"] for finding in model["findings"]}
        for name, model in record.summary["models"].items()
    }
    assert record.metric("read_state_fde", "lewm").value < 10 and not found["lewm"]
    assert found["Swapped"].keys() == {"mixed-axes", "bad-predictor"}
    assert "swap" in found["Swapped"]["mixed-axes"].lower()
    assert found["Unnormalised"].keys() & {"weak-effect", "action-scale"}
