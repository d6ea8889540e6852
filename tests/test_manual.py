"""Runs every `bash` and `python` block of the manual, page by page, as a reader would."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import wamprobe

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def steps(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [block for block in blocks if block[0] in ("bash", "python") or block[1]]


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if steps(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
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
        done = subprocess.run(
            command, cwd=tmp_path, env={**os.environ, "PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}\n{done.stderr}"


def test_the_pages_of_cards_and_rules_are_current():
    for page, generated in runpy.run_path(ROOT / "docs" / "cards.py")["pages"]().items():
        assert page.read_text("utf-8") == generated, "python docs/cards.py"


def test_the_api_reference_explains_every_hook_and_export():
    reference = runpy.run_path(ROOT / "docs" / "api.py")
    items = {name: item for part in reference["exports"]().values() for name, item in part.items()}
    assert set(wamprobe.__all__) | {"wamprobe_metrics", "Predictor"} <= set(items)
    assert [name for name, item in items.items() if not item.docstring] == []
