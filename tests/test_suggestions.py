"""Every command that the output suggests is run, and must then answer its question."""

import re
import shlex

import pytest
from click.testing import CliRunner

from wamprobe import RunRecord
from wamprobe.cli import main

MODELS = """
from wamprobe.testing import DotModel


def states():
    return DotModel(0.9)


def scores():
    return DotModel(states=False, scores=True)


def video():
    return DotModel(states=False, frames=True)
"""
TASK = "--task wamprobe.testing:DotTask,size=32"


def run(arguments, folder):
    line = [*arguments, "--contexts", "8", "--output", str(folder)]
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout, RunRecord.load(folder).verdict()


@pytest.mark.parametrize(
    ("command", "questions"),
    [
        (f"run {TASK} --model 'my models.py:states'", {"controls"}),
        (f"run {TASK} --model 'my models.py:scores'", {"controls"}),
        (
            f"run {TASK} --model 'my models.py:states' --metrics state_ade",
            {"follows_action", "accurate", "chooses_well", "controls"},
        ),
        (
            f"run {TASK} --model 'my models.py:video' --metrics global_ssim",
            {"follows_action", "accurate", "looks_right"},
        ),
        (
            f"closed-loop {TASK} --model 'my models.py:states' --curve 0",
            {"follows_action", "accurate"},
        ),
    ],
)
def test_a_suggested_command_answers_its_question(command, questions, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my models.py").write_text(MODELS)
    text, verdict = run(shlex.split(command), tmp_path / "first")
    suggested = {question: found.command for question, found in verdict.items() if found.command}
    assert questions <= suggested.keys()
    printed = re.findall(r"To test [^:]+: (.*)", text)
    assert set(printed) == set(suggested.values())
    for number, line in enumerate(printed):
        _, then = run(shlex.split(line)[1:], tmp_path / str(number))
        answers = [then[question].answer for question in suggested if suggested[question] == line]
        assert "untested" not in answers, line
