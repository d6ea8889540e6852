"""A small version of the study in docs/fault-study.md."""

from click.testing import CliRunner

from examples.fault_study.__main__ import main
from examples.fault_study.faults import FAULTS
from examples.fault_study.study import WIRING, study


def test_faults_in_trained_networks_are_named_and_right_wiring_is_left_alone():
    outcomes = study("blockpush", suites=1, networks=3, seed=11)
    assert not any(outcome.found & WIRING for outcome in outcomes if not outcome.fault)
    planted = [outcome for outcome in outcomes if outcome.fault]
    assert {outcome.fault for outcome in planted if outcome.is_named} == set(FAULTS)
    assert sum(outcome.is_named for outcome in planted) >= 0.95 * len(planted)


def test_the_command_prints_the_table():
    result = CliRunner().invoke(main, ["--task", "pointmass", "--suites", "1", "--networks", "1"])
    assert result.exit_code == 0, result.output
    assert "| `pointmass` | 1 | 0 | 0 of 0 | 19 of 19 |" in result.stdout
