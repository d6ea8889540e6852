"""On each analytic task, the reference models come in the orders that the cards require."""

import functools

import pytest

import wamprobe
from wamprobe.testing import broken_orders

TASKS = ["pointmass", "blockpush", "gripper-catch", "occluded-object"]
MODELS = wamprobe.Registry().references()
NOISE = [0.03, 0.2, 1.0]

pytestmark = pytest.mark.parametrize("task", TASKS)


@functools.cache
def reference_run(task):
    return wamprobe.evaluate(MODELS, f"{task},size=32", 32, metrics="causal,pixel")


def test_every_card_holds(task):
    record = reference_run(task)
    assert len(record.summary["models"]) == 6
    for model in record.summary["models"].values():
        assert {"state_fde", "top1_regret", "pixel_effect_gain", "ssim"} <= set(model["metrics"])
    assert broken_orders(record) == []


def test_each_fault_shows_where_it_should(task):
    def value(metric, model):
        return reference_run(task).metric(metric, model).value

    for blind in ("copy-last", "action-agnostic"):
        assert value("action_dependence", blind) == 0
        assert value("crc_pairwise_accuracy", blind) == 0.5
    assert value("action_dependence", "wrong-direction") == pytest.approx(1)
    assert value("effect_direction", "wrong-direction") == pytest.approx(-1)
    for metric in ("state_fde", "crc_spearman", "top1_regret"):
        assert value(metric, "appearance-corrupted") == value(metric, "oracle")
    assert value("psnr", "appearance-corrupted") < 10
    assert value("global_ssim", "appearance-corrupted") < 0


def test_more_noise_is_worse(task):
    models = ["oracle", *(f"noisy,std={std},id={std}" for std in NOISE)]
    metrics = ["state_ade", "state_fde", "crc_spearman", "crc_pairwise_accuracy", "top1_regret"]
    record = wamprobe.evaluate(models, task, 200, metrics=metrics)
    for metric in metrics:
        card = record.card(metric)
        badness = [card.badness(record.metric(metric, m).value) for m in record.summary["models"]]
        assert badness == sorted(set(badness)), metric
