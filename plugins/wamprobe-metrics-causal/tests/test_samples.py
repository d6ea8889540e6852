"""Sampled futures: a proper score, coverage, and the floor of a noisy task."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr

import wamprobe
from wamprobe import ModelCapabilities, Prediction
from wamprobe.testing import DotTask

JUDGED = "relative_error,energy_score,state_fde,noise_floor,coverage,reward_relative_error"


class Members:
    """An ensemble on `DotTask`, whose members miss by `misses(batch)`, [N,M,2] or [M,2]."""

    def __init__(self, misses, members):
        self.misses = misses
        self.capabilities = ModelCapabilities("members", states=True, members=members)

    def predict(self, batch):
        path = batch.state[:, None] + batch.actions.cumsum(axis=1)
        return Prediction(states=path[:, None] + np.asarray(self.misses(batch))[..., None, :])


def of_members(misses, metric):
    model = Members(lambda batch: misses, len(misses))
    return wamprobe.evaluate(model, DotTask(), 6, metrics=metric).metric(metric).value


class Draws(wamprobe.DirectModel):
    """A sampler whose nth sample misses by `misses[n]`."""

    def __init__(self, misses):
        self.misses = misses

    def declare(self, task, wanted):
        return ModelCapabilities("draws", states=True, stochastic=True)

    def answer(self, query, setup):
        return Prediction(states=query.chunk.truth.states + self.misses[query.sample])


def energy_of_draws(misses):
    record = wamprobe.evaluate(
        Draws(misses), DotTask(), 6, metrics="energy_score", samples=len(misses)
    )
    return record.metric("energy_score").value


def test_the_energy_score_on_paper():
    # Errors of 3 and 4, and the two samples are 5 apart. Half of an ensemble's pairs are 0 apart.
    assert energy_of_draws([[3, 0], [0, 4]]) == pytest.approx(3.5 - 2.5)
    assert of_members([[3, 0], [0, 4]], "energy_score") == pytest.approx(3.5 - 1.25)
    assert of_members([[3, 0], [0, 4]], "best_of_n_fde") == pytest.approx(3)


def test_members_that_err_in_opposite_directions_are_not_accurate():
    record = wamprobe.evaluate(Members(lambda batch: [[2, 0], [-2, 0]], 2), DotTask(), 20)
    assert record.metric("energy_score").value == pytest.approx(1)
    assert record.verdict()["accurate"].answer == "no"


def test_the_energy_score_matches_scipy_and_its_mean_over_subsets_of_the_samples():
    misses = np.random.default_rng(0).normal(0.3, 1, (4, 2))
    whole = energy_of_draws(misses)
    assert whole == pytest.approx(cdist(misses, [[0, 0]]).mean() - pdist(misses).mean() / 2)
    for size in (2, 3):
        subsets = [energy_of_draws(s) for s in itertools.combinations(misses, size)]
        assert np.mean(subsets) == pytest.approx(whole)


def test_coverage_on_paper():
    # Of five equal shares, the truth is in a middle one for x, and in the last for y.
    misses = [[-1, -1], [1, -2], [2, -3], [3, -4]]
    assert of_members(misses, "coverage") == pytest.approx((1 + 0.15 / 0.2) / 2)
    assert of_members([[0, 0], [0, 0]], "coverage") is None


def test_spread_error_spearman_matches_scipy():
    def misses(batch):
        spread, error = np.abs(batch.state.T)
        return np.stack([error + 2 * spread, error], axis=1)[..., None] * [1, 0]

    record = wamprobe.evaluate(Members(misses, 2), DotTask(), 30, metrics="spread_error_spearman")
    spread, error = np.abs(record.starts.T)
    expected = spearmanr(spread, error + spread).statistic
    assert record.metric("spread_error_spearman").value == pytest.approx(expected)


def test_best_of_n_runs_only_when_named(walk):
    record = wamprobe.evaluate(walk().model(spread=1), walk(), 6, samples=2, metrics="causal")
    assert "energy_score" in record.summary["cards"]
    assert "best_of_n_fde" not in record.summary["cards"]


@pytest.mark.parametrize("noise", ["gaussian", "heavy", "two-way"])
def test_the_true_law_scores_best_and_is_calibrated(walk, noise):
    task, spreads = walk(std=0.1, noise=noise), {"true": 1, "half": 0.5, "twice": 2, "mean": 0}
    models = [
        task.model(spread=spread, name=name, rewards=True) for name, spread in spreads.items()
    ]
    record = wamprobe.evaluate(models, task, 100, samples=16, metrics=JUDGED)
    scores = {name: record.metric("energy_score", name).value for name in spreads}
    assert min(scores, key=scores.get) == "true"
    assert record.metric("noise_floor", "true").value == pytest.approx(scores["true"], rel=0.1)
    assert record.metric("coverage", "true").value == pytest.approx(0.9, abs=0.03)
    assert record.verdict("true")["accurate"].metric == "energy_score"
    assert {record.verdict(name)["accurate"].answer for name in ("true", "mean")} == {"yes"}


def test_noise_blames_neither_one_true_sample_nor_excuses_a_frozen_model(walk):
    def frozen(outputs, batch):
        outputs["states"][:] = batch.state[:, None]

    task = walk(std=0.05)
    models = [task.model(spread=1, name="true"), task.model(frozen, name="frozen")]
    record = wamprobe.evaluate(models, task, 100, metrics=JUDGED)
    assert record.verdict("true")["accurate"].answer == "yes"
    assert record.metric("relative_error/place", "frozen").value == pytest.approx(1, abs=0.1)
    assert record.verdict("frozen")["accurate"].answer == "no"


def test_without_its_floor_noise_is_not_taken_for_error(walk):
    task = walk(std=0.1)
    record = wamprobe.evaluate(task.model(), task, 30, metrics="state_fde")
    assert record.verdict()["accurate"].answer not in ("partly", "no")
