"""Set metrics, episodes as the sample, and the versions of cards."""

import json

import attrs
import numpy as np
import pytest

from wamprobe import Registry, RunRecord, SetMetric, UsageError, compare, evaluate
from wamprobe._compare.pairing import SetPairing
from wamprobe._record.summary import MetricEntry
from wamprobe._stats import resampling
from wamprobe.plugin import Features, estimate
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask, evaluate_arrays

CARD = attrs.evolve(FINAL_ERROR.card, name="median_error", aggregation="median over contexts")


def errors(trial):
    return FINAL_ERROR.compute(trial).values


def median(rows):
    ordered = np.sort(rows[:, 0])
    return (ordered[len(rows) // 2] + ordered[(len(rows) - 1) // 2]) / 2


MEDIAN = SetMetric(CARD, errors, median)


def run(gain, contexts=40, metrics=(MEDIAN, FINAL_ERROR), **options):
    model = DotModel(gain)
    return evaluate(model, DotTask(), contexts, metrics=metrics, registry=Registry([]), **options)


def test_the_value_is_that_of_all_contexts_and_its_interval_holds_it():
    record = run(0.5)
    found = record.metric("median_error")
    assert found.value == pytest.approx(np.median(record.tables["dot"].values["final_error"]))
    assert found.ci[0] < found.value < found.ci[1]
    assert "median_error" not in record.results[0]["metrics"]


@pytest.mark.parametrize("contexts", [12, 30, 100])
def test_the_interval_of_a_median_covers(contexts, monkeypatch):
    monkeypatch.setattr(resampling, "SET_RESAMPLES", 199)
    rng, covered = np.random.default_rng(contexts), 0
    for _ in range(300):
        low, high = resampling.estimate_aggregate(rng.lognormal(size=(contexts, 1, 1)), median)[
            0
        ].ci
        covered += low <= 1 <= high
    assert 0.93 <= covered / 300 <= 0.99


def test_stored_runs_are_gated_without_the_metrics_code(tmp_path):
    for gain in (0.5, 0.49, 0.2):
        run(gain, output=tmp_path / str(gain))
    old, near, far = (RunRecord.load(tmp_path / name) for name in ("0.5", "0.49", "0.2"))
    gates = [compare(old, new, ["median_error:5%"]).gates[0].status for new in (old, near, far)]
    assert gates == ["pass", "pass", "fail"]
    (difference,) = (d for d in compare(old, far).differences if d.metric == "median_error")
    assert (difference.verdict, difference.new) == ("worse", pytest.approx(1.6 * difference.old))
    assert difference.difference.value == pytest.approx(0.6 * difference.old)


def test_equal_models_seldom_differ_in_a_set_metric(monkeypatch):
    monkeypatch.setattr(resampling, "SET_RESAMPLES", 199)
    rng, failures = np.random.default_rng(0), 0
    for _ in range(200):
        hardness, entries = rng.lognormal(size=(20, 1, 1)), []
        for _ in range(2):
            rows = hardness * rng.lognormal(0, 0.3, hardness.shape)
            found, resamples = resampling.estimate_aggregate(rows, median)
            entries.append(MetricEntry(found.value, found.ci, found.n, resamples=tuple(resamples)))
        pairing = SetPairing.of(CARD, *entries)
        failures += pairing.p_above_zero(pairing.harm()) <= 0.05
    assert failures <= 14


def test_undefined_contexts_are_left_out_with_their_reason():
    def odd(trial):
        return Features(
            np.where(trial.chunk.indices % 2, trial.chunk.indices, np.nan), "it is even"
        )

    found = run(1, 10, SetMetric(CARD, odd, median)).metric("median_error")
    assert (found.value, found.n, found.undefined, found.reason) == (5, 5, 5, "it is even")


def test_a_summed_metric_gets_the_sum_and_cannot_be_gated():
    card = attrs.evolve(CARD, interval="none")
    total = SetMetric(card, lambda trial: trial.chunk.indices, lambda rows: rows[0, 0], summed=True)
    record = run(1, 100, total)
    assert (record.metric("median_error").value, record.metric("median_error").ci) == (4950, None)
    with pytest.raises(UsageError, match="cannot be a gate"):
        compare(record, run(1, 100, total), ["median_error:0"])


def test_two_versions_of_a_metric_are_never_paired_and_the_rest_is(tmp_path):
    run(0.5, output=tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    for card in summary["cards"].values():
        del card["version"]
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    second = attrs.evolve(FINAL_ERROR, card=attrs.evolve(FINAL_ERROR.card, version=2))
    old, new = RunRecord.load(tmp_path), run(0.4, metrics=[MEDIAN, second])
    comparison = compare(old, new)
    assert [difference.metric for difference in comparison.differences] == ["median_error"]
    assert "version 1 in one run and 2" in comparison.left_out["final_error"]
    with pytest.raises(UsageError, match="cannot be a gate"):
        compare(old, new, ["final_error:5%"])


def recorded(offsets, episodes, **options):
    """One true future per context, which the model misses by `offsets[C]`."""
    truth = np.zeros((len(offsets), 1, 2, 1))
    predicted = {"states": truth + np.reshape(offsets, (-1, 1, 1, 1))}
    options |= {"metrics": [FINAL_ERROR, MEDIAN], "registry": Registry([])}
    return evaluate_arrays({"states": truth, "episodes": episodes}, predicted, **options)


def test_copies_of_a_window_add_no_certainty(tmp_path):
    offsets, episodes = np.random.default_rng(0).lognormal(size=9), np.arange(9)
    once = recorded(offsets, episodes)
    recorded(offsets.repeat(5), episodes.repeat(5), output=tmp_path)
    copied = RunRecord.load(tmp_path)
    assert copied.episodes == episodes.repeat(5).astype(str).tolist()
    for key in ("final_error", "median_error"):
        assert copied.metric(key).n == 9
        assert copied.metric(key).ci == pytest.approx(once.metric(key).ci)
    worse = np.array([1.5, 1.2, 0.9, 1.1, 1.3, 1, 1.4, 0.8, 1.2]) * offsets
    few = compare(once, recorded(worse, episodes)).differences[0]
    many = compare(copied, recorded(worse.repeat(5), episodes.repeat(5))).differences[0]
    assert (many.difference.n, many.p_adjusted) == (9, pytest.approx(few.p_adjusted))


@pytest.mark.parametrize("bounded", [False, True])
def test_intervals_cover_when_the_windows_of_an_episode_agree(bounded):
    rng, covered = np.random.default_rng(1), 0
    for _ in range(500):
        episodes = np.arange(10).repeat(rng.integers(3, 30, 10))
        values = 1.0 * (rng.random(len(episodes)) < rng.beta(4, 1, 10)[episodes])
        found = estimate(values, bounds=(0, 1), bounded=bounded, episodes=episodes)
        assert found.value == pytest.approx(values.mean())
        covered += found.ci[0] <= 0.8 <= found.ci[1]
    assert covered >= 0.92 * 500
