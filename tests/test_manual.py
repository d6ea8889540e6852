"""Runs every `bash` and `python` block of the manual, page by page, as a reader would."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

import wamprobe

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def steps(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [block for block in blocks if block[0] in ("bash", "python") or block[1]]


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout}\n{done.stderr}"


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if steps(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs(page, tmp_path):
    session = ""  # Python blocks that follow one another share their names.
    blocks = steps(page)
    for (language, title, code), following in zip(blocks, [*blocks[1:], None], strict=True):
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(code)
            continue
        command = ["bash", "-euo", "pipefail", "-c", code]
        if language == "python":
            session += code
            if following and following[:2] == ("python", ""):
                continue
            command, session = [sys.executable, "-c", session], ""
        run(command, tmp_path)


def test_the_pages_of_cards_and_rules_are_current():
    for page, generated in runpy.run_path(ROOT / "docs" / "cards.py")["pages"]().items():
        assert page.read_text("utf-8") == generated, "python docs/cards.py"


def test_the_api_reference_explains_every_hook_and_export():
    reference = runpy.run_path(ROOT / "docs" / "api.py")
    items = {name: item for part in reference["exports"]().values() for name, item in part.items()}
    assert set(wamprobe.__all__) | {"wamprobe_metrics", "Predictor"} <= set(items)
    assert [name for name, item in items.items() if not item.docstring] == []


def test_the_commands_on_a_log_run(tmp_path, monkeypatch):
    """The page's `console` blocks need recordings, so this films a moving square."""
    monkeypatch.chdir(tmp_path)
    for episode in range(6):
        folder = tmp_path / "droid" / str(episode)
        folder.mkdir(parents=True)
        states = 24 + np.random.default_rng(episode).integers(-2, 3, (13, 2)).cumsum(axis=0)
        np.savez(folder / "rows.npz", state=states / 100, action=np.diff(states, axis=0) / 100)
        with av.open(folder / "front.mp4", "w") as video:
            stream = video.add_stream("libx264", rate=5, width=64, height=64)
            for x, y in states:
                frame = np.zeros((64, 64, 3), np.uint8)
                frame[y : y + 12, x : x + 12] = 200
                video.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
            video.mux(stream.encode())
    models, logs = (ROOT / "docs" / name for name in ("models.md", "logs.md"))
    for _, title, code in steps(models) + steps(logs):
        if title:
            Path(title).write_text(code)
    commands = re.findall(r"^\$ (.*)", logs.read_text("utf-8"), re.MULTILINE)
    run(["bash", "-euc", "\n".join(commands)], tmp_path)
    _, scored = sorted(Path("runs").iterdir(), key=lambda folder: folder.stat().st_mtime)
    assert wamprobe.RunRecord.load(scored).verdict()["follows_action"].answer == "no"
