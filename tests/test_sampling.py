"""Sampled futures from end to end: a noisy environment, a trained ensemble and a video sampler."""

from contextlib import closing

import pytest

import wamprobe
from examples.learned_dynamics import ensemble
from examples.motion_study.models import RIGHT, SLIPS, Video
from examples.motion_study.training import WORLDS, trained
from examples.noise_study.study import NOISES, SPREADS, trial


@pytest.mark.parametrize("noise", NOISES)
def test_noise_is_not_blamed_and_a_wrong_spread_is_named(noise):
    record = trial(noise, seed=0)
    found = {name: [finding["id"] for finding in record.findings(name)] for name in SPREADS}
    assert found["true-law"] == found["exact-mean"] == []
    assert "overconfident" in found["half"]
    assert "underconfident" in found["twice"]
    for name in ("true-law", "exact-mean"):
        verdict = record.verdict(name)
        assert verdict["accurate"].answer == verdict["follows_action"].answer == "yes"


def test_an_ensemble_is_unsure_outside_its_training_range():
    with closing(wamprobe.load_task("reacher")) as task:
        model = ensemble.train(task, members=3, contexts=40, steps=300)
        record = wamprobe.evaluate(model, task, 40, metrics="energy_score,spread_error_spearman")
    scores = record.by(ensemble.region, "energy_score")
    assert scores["inside"].value < scores["outside"].value
    assert record.metric("spread_error_spearman").ci[0] > 0


def test_a_video_sampler_is_judged_through_a_reader(tmp_path):
    world = WORLDS["blockpush"]
    video = Video("sampler", trained(world, "sampler", 3, tmp_path), world, SLIPS[RIGHT])
    names = ("error", "energy_score", "coverage", "spread_error_spearman", "best_of_n_fde")
    metrics = [f"motion_{name}" for name in names]
    record = wamprobe.evaluate(video, world.task, 8, samples=3, metrics=metrics)
    assert record.metric("motion_energy_score").n == record.metric("motion_coverage").n == 8
    assert record.metric("motion_coverage").value < 0.9  # It has learnt nothing yet.
    assert record.verdict()["accurate"].metric.startswith("motion_energy_score")
    assert record.verdict()["accurate"].answer == "no"
