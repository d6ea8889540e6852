"""The policy pack on a real sampler and a real task."""

import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wamprobe
from wamprobe.testing import adapter_checks

EXAMPLE = Path(__file__).parents[1] / "examples" / "flow_policy"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    checkpoint = tmp_path_factory.mktemp("flow") / "flow.pt"
    subprocess.run([sys.executable, EXAMPLE / "train.py", checkpoint], check=True)
    return f"{EXAMPLE / 'flow_policy.py'}:FlowPolicy,checkpoint={checkpoint}"


@pytest.fixture(scope="module")
def record(model):
    return wamprobe.evaluate(model, "pointmass", contexts=32, metrics="policy")


def test_actions_converge_as_nfe_grows(record):
    curve = record.summary["models"]["flow-policy"]["metrics"]["nfe_action_rms"]["curve"]
    assert curve["x"] == [1, 2, 4, 8, 16]
    assert all(later < 0.75 * earlier for earlier, later in itertools.pairwise(curve["value"]))
    assert curve["value"][-1] < 0.1 * curve["value"][0]


def test_seeds_take_different_paths_to_the_goal(record):
    assert record.metric("chunk_task_success").value > 0.9
    halfway, end = (record.metric(f"seed_endpoint_distance/{n}").value for n in (16, 32))
    assert halfway > 5 * end > 0


def test_the_example_conforms(model):
    skipped = [check.name for check in adapter_checks(model, "pointmass") if check()]
    assert skipped == ["actions-reach-the-model"]  # A policy takes none.


def test_a_steady_stub_moves_a_centimetre_a_step():
    class Stub:
        capabilities = wamprobe.ModelCapabilities("stub", actions=True)

        def predict(self, batch):
            return wamprobe.Prediction(actions=np.tile([0.01, 0.0], (len(batch), 32, 1)))

    record = wamprobe.evaluate(Stub(), "pointmass", contexts=4, metrics="policy")
    moved = [record.metric(f"effector_displacement/{n}").value for n in (8, 16, 32)]
    assert moved == pytest.approx([0.08, 0.16, 0.32])
    assert record.metric("seed_action_rms").value == 0
    assert record.metric("seed_endpoint_distance").value == 0
    assert record.metric("chunk_task_success/8").n == 4
