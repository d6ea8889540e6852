"""Installs as users make them, each in a new environment outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
_OWNERS_OF_CV2 = """
import cv2, importlib.metadata
print(*(name.replace("-", "_") for name in importlib.metadata.packages_distributions()["cv2"]))
"""


class Environment:
    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "env")

    def run(self, program, *arguments):
        command = [self.folder / "env" / "bin" / program, *arguments]
        variables = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        done = subprocess.run(
            command, cwd=self.folder, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, *what):
        python = self.folder / "env" / "bin" / "python"
        pip = [sys.executable, "-m", "pip", "--python", python]
        subprocess.run([*pip, "install", "--quiet", "--no-compile", *what], check=True)

    def plugins(self):
        listed = json.loads(self.run("wamprobe", "list-plugins", "--json"))
        return {entry["distribution"]: entry for entry in listed}

    def packages(self):
        return {path.name for path in self.folder.glob("env/lib/*/site-packages/*")}


def test_an_install_from_git_runs_the_demo_without_torch_or_mujoco(tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "runs", "dist", "__pycache__"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        subprocess.run(["git", *arguments], cwd=clone, check=True, capture_output=True)
    environment = Environment(tmp_path)
    environment.install(f"git+{clone.as_uri()}")
    shutil.rmtree(clone)
    assert [plugin["status"] for plugin in environment.plugins().values()] == ["ok"] * 15
    assert "wrong-direction" in environment.run("wamprobe", "demo", "--contexts", "4")
    assert len(list(tmp_path.glob("runs/*/report.html"))) == 1
    assert "opencv_python_headless" in environment.run("python", "-c", _OWNERS_OF_CV2)
    assert not environment.packages() & {"torch", "mujoco"}


@pytest.fixture(scope="module")
def minimal(tmp_path_factory):
    """Core, the engine, the analytic tasks, the baselines and one metric pack."""
    environment = Environment(tmp_path_factory.mktemp("minimal"))
    names = ("core", "engine", "tasks-analytic", "adapter-baselines", "metrics-causal")
    environment.install("pytest", *(next(ROOT.glob(f"*/wamprobe-{name}")) for name in names))
    return environment


def test_core_and_one_pack_write_the_json_files(minimal):
    minimal.run("wamprobe", "run", "--task", "pointmass", "--model", "noisy", "--output", "one")
    assert {path.name for path in minimal.folder.glob("one/[!.]*.*")} == {
        "summary.json",
        "results.jsonl",
    }
    model = json.loads((minimal.folder / "one" / "summary.json").read_text())["models"]["noisy"]
    assert "state_fde" in model["metrics"]
    assert {*model["metrics"], *model["skipped"]} <= set(
        minimal.plugins()["wamprobe-metrics-causal"]["metrics"]
    )
    assert "torch" not in minimal.packages()


def test_scaffolds_install_pass_their_tests_and_run_beside_a_broken_plugin(minimal):
    kinds = {"my-adapter": "adapter", "my-metric": "metric", "my-task": "task", "my-wreck": "task"}
    for name, kind in kinds.items():
        command = [sys.executable, "-m", "wamprobe", "new", kind, name]
        subprocess.run(command, cwd=minimal.folder, check=True, capture_output=True)
    (minimal.folder / "my-wreck/src/my_wreck/__init__.py").write_text("raise OSError('no libfoo')")
    minimal.install(*(minimal.folder / name for name in kinds))
    assert " passed" in minimal.run("pytest", "my-adapter", "my-metric", "my-task")
    plugins = minimal.plugins()
    assert plugins["my-wreck"]["error"] == "OSError: no libfoo"
    assert plugins["my-task"]["tasks"] == ["my-task"]
    line = "run --task my-task --model my-adapter,gain=0.1 --metrics my_metric --all"
    assert "my_metric" in minimal.run("wamprobe", *line.split())
