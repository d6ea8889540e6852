"""A small version of the study in docs/findings.md."""

import pytest
from click.testing import CliRunner

from examples.fault_study.__main__ import main
from examples.fault_study.study import LEARNED_LATE, hits, study


@pytest.mark.parametrize(("task", "draws"), [("gripper-catch", 3), ("pusht", 1)])
def test_planted_faults_are_named_and_healthy_models_left_alone(task, draws):
    outcomes = study(task, suites=1, draws=draws, seed=11)
    del outcomes[LEARNED_LATE]
    assert len(outcomes) >= 31
    wrong = {
        row.label: runs
        for row, runs in outcomes.items()
        if hits(row, runs) != (len(runs) if row.wanted else 0)
    }
    assert wrong == {}


def test_the_command_prints_both_tables():
    result = CliRunner().invoke(main, ["--task", "pointmass", "--suites", "1", "--draws", "1"])
    assert result.exit_code == 0, result.output
    assert "| `weak-effect`: gain 0.7 | 1/1 |  |" in result.stdout
    assert "| states, independent noise | 0/1 |  |" in result.stdout
