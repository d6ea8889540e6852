"""On a log, the findings name a wiring fault from the one true future."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import wamprobe
from wamprobe import ModelCapabilities, Prediction
from wamprobe.plugin import CheckError
from wamprobe.testing import adapter_checks
from wamprobe_files import export, score

ARM = runpy.run_path(str(Path(__file__).parents[1] / "tasks/wamprobe-tasks-logs/tests/conftest.py"))
FAULTS = {
    None: lambda steps: steps,
    "weak-effect": lambda steps: 0.6 * steps,
    "reversed-effect": lambda steps: -steps,
    "mixed-axes": lambda steps: steps[..., [1, 0, 2]],
    "time-offset": lambda steps: np.concatenate([0 * steps[:, :1], steps[:, :-1]], axis=1),
    "ignores-actions": lambda steps: 0 * steps,
}


class Model:
    """It has the arm's lag nearly right, and a fault in the offsets of its targets."""

    capabilities = ModelCapabilities("model", states=True, state_groups="effector")

    def __init__(self, fault):
        self.fault = fault

    def predict(self, batch):
        start, reached, path = batch.state[:, None, :3], 0, []
        for target in self.fault(batch.actions[..., :3] - start).swapaxes(0, 1):
            path.append(reached := reached + 0.57 * (target - reached))
        return Prediction(states=start + np.stack(path, axis=1))


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    episodes = [ARM["record"](number, 32) for number in range(12)]
    return f"log,path={ARM['folder'](tmp_path_factory.mktemp('log'), episodes, video=None)}"


@pytest.mark.parametrize("finding", FAULTS)
def test_each_fault_gets_its_finding_and_no_other(finding, log):
    model = wamprobe.evaluate(Model(FAULTS[finding]), log).typed.models["model"]
    assert [found.id for found in model.findings] == ([finding] if finding else [])


@pytest.mark.parametrize(("fault", "failing"), [(None, []), ("ignores-actions", ["actions-reach"])])
def test_the_checks_of_an_adapter_work_with_one_branch(fault, failing, log):
    failed = []
    for check in adapter_checks(Model(FAULTS[fault]), log):
        try:
            assert check() is None
        except CheckError:
            failed.append(check.name.removesuffix("-the-model"))
    assert failed == failing


class Miswired:
    """It follows its absolute targets, after a fault in those or in what it returns."""

    capabilities = Model.capabilities

    def __init__(self, given=lambda targets, start: targets):
        self.given = given

    def path(self, state, actions):
        reached, path = state[:, :3], []
        for target in self.given(actions[..., :3], state[:, None, :3]).swapaxes(0, 1):
            path.append(reached := reached + 0.57 * (target - reached))
        return np.stack(path, axis=1)

    def predict(self, batch):
        return Prediction(states=self.path(batch.state, batch.actions))


@pytest.mark.parametrize(
    ("given", "finding"),
    [
        (lambda targets, start: -targets, "reversed-effect"),
        (lambda targets, start: targets[..., [1, 0, 2]], "mixed-axes"),
        (lambda targets, start: targets * [1, -1, 1], "mixed-axes"),
        (lambda targets, start: start + targets.cumsum(axis=1), "relative-actions"),
    ],
)
def test_a_slip_in_the_targets_themselves_is_named(given, finding, log):
    model = wamprobe.evaluate(Miswired(given), log).typed.models["model"]
    assert [found.id for found in model.findings] == [finding]


def test_teacher_forcing_is_named_from_one_future(log, tmp_path):
    suite = export(log, tmp_path / "suite")
    state, actions = (np.load(suite / "inputs" / f"{key}.npy") for key in ("state", "actions"))
    true = np.load(suite / "truth" / "states.npy")
    before = np.concatenate([state[:, None, None], true[:, :, :-1]], axis=2)[..., :3]
    np.savez(tmp_path / "model.npz", states=before + 0.45 * (actions[..., :3] - before))
    record = score(suite, f"{tmp_path / 'model.npz'},state_groups=effector")
    assert [found.id for found in record.typed.models["model"].findings] == ["truth-leak"]


@pytest.mark.parametrize(
    ("factor", "offset", "findings"),
    [
        (1, 0, []),
        (1, [0, 0, 0.1], ["state-scale"]),
        (1000, 0, ["state-scale"]),
        ([5, 6, 7], [-1, 0, 2], ["state-scale"]),
    ],
)
def test_states_in_other_units_are_no_leak_of_the_truth(factor, offset, findings, log, tmp_path):
    suite = export(log, tmp_path / "suite")
    state, actions = (np.load(suite / "inputs" / f"{key}.npy") for key in ("state", "actions"))
    paths = np.stack([Miswired().path(state, each) for each in actions.swapaxes(0, 1)], axis=1)
    np.savez(tmp_path / "model.npz", states=paths * factor + offset)
    record = score(suite, f"{tmp_path / 'model.npz'},state_groups=effector")
    assert [found.id for found in record.typed.models["model"].findings] == findings
