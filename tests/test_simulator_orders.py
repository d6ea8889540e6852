"""On each simulator, the reference models come in the orders that the cards require."""

import pytest

import wamprobe
from wamprobe.testing import broken_orders

MODELS = wamprobe.Registry().references()
TASKS = ["reacher", "pusher", "pusht", "fetch-push", "fetch-pick"]
RANKING = ["crc_spearman", "crc_pairwise_accuracy", "top1_regret"]


@pytest.mark.parametrize("task", TASKS)
def test_every_card_holds_on_states(task):
    models = [*MODELS, "noisy,std=1,id=noisier"]
    metrics = ["action_dependence", "effect_direction", "counterfactual_direction", "state_ade"]
    record = wamprobe.evaluate(models, task, 16, metrics=[*metrics, "state_fde", *RANKING])
    assert broken_orders(record) == []
    assert record.metric("effect_direction", "wrong-direction").value == pytest.approx(-1)
    for metric in ("state_fde", "crc_spearman"):
        values = [record.metric(metric, model).value for model in ("oracle", "noisy", "noisier")]
        oracle, noisy, noisier = map(record.card(metric).badness, values)
        assert oracle <= noisy < noisier, metric


@pytest.mark.parametrize("task", TASKS)
def test_every_card_holds_on_frames(task, tmp_path, monkeypatch):
    monkeypatch.setenv("WAMPROBE_CACHE", str(tmp_path))
    small = f"{task},size=32,horizon=4,branches=4"
    record = wamprobe.evaluate(MODELS, small, 4, metrics="pixel,pixel_effect_direction")
    assert record.metric("pixel_effect_direction", "oracle").value == pytest.approx(1)
    assert record.metric("psnr", "appearance-corrupted").value < 15  # Greys invert to greys.
    assert broken_orders(record) == []


def test_a_users_environment_skips_what_it_was_not_given():
    record = wamprobe.evaluate(MODELS, "gym,id=Pendulum-v1,frames=false", 12, metrics="causal")
    assert broken_orders(record) == []
    oracle = record.summary["models"]["oracle"]
    assert oracle["metrics"]["relative_error"]["value"] == 0
    assert "no-op" in oracle["skipped"]["noop_fidelity"]
