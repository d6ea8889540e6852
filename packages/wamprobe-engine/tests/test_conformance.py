from pathlib import Path

import attrs
import numpy as np
import pytest

from wamprobe import Prediction, Registry, WAMProbeError
from wamprobe.testing import DotModel, DotTask, adapter_checks, task_checks


def failures(checks):
    failed = {}
    for check in checks:
        try:
            check()
        except WAMProbeError as error:
            failed[check.name] = str(error)
    return failed


class Changed(DotModel):
    def __init__(self, change, **capabilities):
        super().__init__(**capabilities)
        self.change = change

    def predict(self, batch):
        return Prediction(self.change(super().predict(batch).states, batch))


def seeded_noise(states, batch):
    return states + np.array([np.random.default_rng(s).normal(size=(4, 2)) for s in batch.seeds])


@pytest.mark.parametrize(
    "model",
    [
        DotModel(),
        DotModel(frames=True, latents=True, scores=True, actions=True, stride=2, max_batch=3),
        DotModel(states=False, actions=True),
        DotModel(0, action_conditioned=False),
        Changed(seeded_noise, stochastic=True),
        Changed(lambda s, b: s.astype(np.float16)),
        Changed(lambda s, b: s + np.random.default_rng().normal(), deterministic_seed=False),
    ],
)
def test_sound_adapters_pass(model):
    assert failures(adapter_checks(model, registry=Registry([]))) == {}


@pytest.mark.parametrize(
    ("model", "check", "cause"),
    [
        (DotModel(0), "actions-reach-the-model", "never reaches"),
        (
            Changed(lambda s, b: s + 1e-3 * np.random.default_rng().normal(size=s.shape)),
            "one-seed-repeats",
            "batch.seeds",
        ),
        (DotModel(stochastic=True), "one-seed-repeats", "ignores batch.seeds"),
        (Changed(seeded_noise), "one-seed-repeats", "stochastic=True"),
        (Changed(lambda s, b: s[::-1]), "rows-keep-their-identity", "Row i must answer"),
        (Changed(lambda s, b: np.roll(s, 4, axis=0)), "rows-keep-their-identity", "Row i"),
        (Changed(lambda s, b: s[np.argsort(b.action_names)]), "rows-keep-their-identity", "Row i"),
        (Changed(lambda s, b: s - s.mean(axis=0)), "rows-keep-their-identity", "batch statistics"),
        (
            Changed(lambda s, b: s, scores=True),
            "smoke-run-returns-what-is-declared",
            "declares scores",
        ),
    ],
)
def test_faulty_adapters_fail_with_the_cause(model, check, cause):
    assert cause in failures(adapter_checks(model, registry=Registry([])))[check]


def test_the_dot_task_passes():
    assert failures(task_checks(DotTask(), registry=Registry([]))) == {}


def test_a_task_with_a_shared_random_stream_fails():
    class Drifting(DotTask):
        rng = np.random.default_rng(0)

        def make_contexts(self, indices, seeds):
            contexts = super().make_contexts(indices, seeds)
            return attrs.evolve(contexts, state=self.rng.random((len(seeds), 2)))

    assert "own seed" in failures(task_checks(Drifting(), registry=Registry([])))["contexts-repeat"]


def test_the_command_exits_1_on_a_failure_or_a_missing_piece(cli):
    Path("m.py").write_text(
        "from wamprobe.testing import DotModel\n"
        "class Big(DotModel):\n"
        "    preflight = lambda self: ['the checkpoint']\n"
        "    setup = lambda self, task: 1 / 0\n"
    )
    assert cli("check --model dot").exit_code == 0
    assert cli("check --model dot,gain=0").exit_code == 1
    result = cli("check --model m.py:Big")
    assert (result.exit_code, result.stdout) == (1, "MISSING  the checkpoint\n")
