"""The recipes for simulators whose pins rule out ours, each in an environment of its own."""

import json
import re
import shlex

import pytest

from tests.test_installs import ROOT, Environment

PAGE = (ROOT / "docs" / "own-simulator.md").read_text("utf-8")
MEMBERS = ("core", "engine", "tasks-gym", "adapter-baselines", "metrics-causal")


@pytest.mark.parametrize("simulator", ["DM Control", "Meta-World"])
def test_a_recipe_gives_states_and_frames_without_a_variable(simulator, tmp_path, monkeypatch):
    for variable in ("MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY"):
        monkeypatch.delenv(variable, raising=False)
    section = re.search(rf"^### {simulator}\n(.*?)^##", PAGE, re.M | re.S)[1]
    for name, code in re.findall(r'title="(.*?)"\n(.*?)^```', section, re.M | re.S):
        (tmp_path / name).write_text(code)
    install, run = map(shlex.split, re.findall(r"^\$ (.*)", section, re.M))
    assert install[:3] == ["pip", "install", ".[gymnasium]"]
    environment = Environment(tmp_path)
    members = (next(ROOT.glob(f"*/wamprobe-{name}")) for name in MEMBERS)
    environment.install(*members, *install[3:])
    assert "pymunk" not in environment.packages()

    briefly = "--contexts 1 --metrics effect_gain,pixel_effect_gain --output run"
    environment.run(*run, *briefly.split())
    models = json.loads((tmp_path / "run" / "summary.json").read_text())["models"]
    for name in ("effect_gain", "pixel_effect_gain"):
        gains = [models[model]["metrics"][name]["value"] for model in ("oracle", "copy-last")]
        assert gains == pytest.approx([1, 0])
