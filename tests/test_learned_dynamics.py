"""examples/learned_dynamics: real networks get the verdicts that they should."""

from contextlib import closing

import numpy as np
import pytest
import torch
from click.testing import CliRunner

import wamprobe
from examples.learned_dynamics.__main__ import main, model_option, train
from examples.learned_dynamics.data import collect, training_contexts
from examples.learned_dynamics.miswired import SLIPS
from wamprobe.testing import adapter_checks


def save(models, task, predicts, folder):
    for name, model in models.items():
        torch.save(model.state_dict(), folder / f"{name}.pt")
    return [model_option(task.spec, predicts, folder / f"{name}.pt") for name in models]


def test_the_command_probes_reacher_and_the_late_checkpoint_wins(tmp_path):
    arguments = ["--train-contexts", "60", "--steps", "600", "--output", str(tmp_path)]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    record = wamprobe.RunRecord.load(tmp_path / "run")
    assert (record.summary["task"]["name"], len(record.context_ids)) == ("reacher", 100)
    for key in ("state_fde", "top1_regret"):
        assert record.metric(key, "late").ci[1] < record.metric(key, "early").ci[0]
    assert record.findings("late") == []

    weights = (tmp_path / "late.pt").read_bytes()
    again = CliRunner().invoke(main, [*arguments, "--steps", "1"])
    assert again.exit_code == 2
    assert "holds checkpoints" in again.output
    assert (tmp_path / "late.pt").read_bytes() == weights


@pytest.mark.parametrize("name", ["pusht", "fetch-push"])
def test_it_learns_the_pushing_tasks(name, tmp_path):
    with closing(wamprobe.load_task(name)) as task:
        models = save(train(task, "states", 20, 400), task, "states", tmp_path)
        record = wamprobe.evaluate(models, task, 12, metrics="state_fde,effect_direction")
    assert record.metric("state_fde", "late").value < record.metric("state_fde", "early").value
    assert record.metric("effect_direction", "late").value > 0.7


@pytest.fixture(scope="module")
def twins():
    return train(wamprobe.load_task("blockpush"), "frames", 40, 300)


@pytest.mark.parametrize(("predicts", "prefix"), [("frames", "pixel"), ("latents", "latent")])
def test_only_the_twin_with_actions_identifies_branches(twins, predicts, prefix, tmp_path):
    models = save(twins, wamprobe.load_task("blockpush"), predicts, tmp_path)
    record = wamprobe.evaluate(models, "blockpush", 24, metrics="causal")
    key = f"{prefix}_branch_identification"
    assert record.metric(key, "conditioned").ci[0] > 0.75
    low, high = record.metric(key, "blind").ci
    assert low < 0.5 < high
    assert [finding["id"] for finding in record.findings("blind")] == ["ignores-actions"]
    assert record.findings("conditioned") == []
    for check in adapter_checks(models[-1], "blockpush"):
        assert check() is None


@pytest.mark.parametrize(
    ("predicts", "reader", "expected"),
    [
        ("latents", "read", ["mixed-axes", "reversed-effect", "action-scale"]),
        ("frames", "motion", ["mixed-axes", "reversed-effect"]),
    ],
)
def test_slips_of_the_actions_are_named_through_a_reader(
    twins, predicts, reader, expected, tmp_path
):
    option = save(twins, wamprobe.load_task("blockpush"), predicts, tmp_path)[-1]
    slips = dict(zip(SLIPS, expected, strict=False))
    models = [f"{option.replace('networks:', 'miswired:')},module.slip={s},id={s}" for s in slips]
    record = wamprobe.evaluate(models, "blockpush", 20, metrics=reader)
    assert {slip: record.findings(slip)[0]["id"] for slip in slips} == slips


def test_training_contexts_are_not_the_probed_ones():
    task = wamprobe.load_task("blockpush")
    training = training_contexts(task, 500)
    for seed in range(10):
        probed = wamprobe.Chunk.make(task, seed, range(500)).contexts
        assert not set(training.seeds) & set(probed.seeds)
        assert not set(training.state[:, 2]) & set(probed.state[:, 2])


def test_each_action_stands_between_the_states_that_it_joins():
    data = collect(wamprobe.load_task("pointmass"), 5, frame_size=16)
    np.testing.assert_allclose(np.diff(data.states, axis=1), data.actions, atol=1e-12)
    assert data.frames.shape == (*data.states.shape[:2], 16, 16, 3)
