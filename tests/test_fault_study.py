"""A small version of the study in docs/fault-study.md."""

import re

from click.testing import CliRunner

from examples.fault_study.__main__ import main
from examples.fault_study.study import WIRING, study


def test_faults_in_trained_networks_are_named_and_right_wiring_is_left_alone():
    outcomes = study("blockpush", suites=1, networks=3, seed=11)
    plain = [outcome for outcome in outcomes if not outcome.fault]
    assert not any(outcome.found & WIRING for outcome in plain)
    assert max(outcome.asked for outcome in plain) <= 1.3
    planted = [outcome for outcome in outcomes if outcome.fault]
    assert len(planted) >= 20
    assert sum(outcome.is_named for outcome in planted) >= 0.9 * len(planted)


def test_the_command_prints_the_table():
    result = CliRunner().invoke(main, ["--task", "hovercraft", "--networks", "1"])
    assert result.exit_code == 0, result.output
    assert re.search(r"\| `hovercraft` \| 1 \| 0 \| 1.08 \| 1[56] of 16 \|", result.stdout)
