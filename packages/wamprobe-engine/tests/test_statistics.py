import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from wamprobe._stats import intervals
from wamprobe._stats.quantiles import gamma_quantiles, t_quantile
from wamprobe.plugin import estimate

SIZES = (8, 12, 30, 100)
RUNS = 1500


def lognormal(rng, shape):
    return rng.lognormal(0, 1, shape), np.exp(0.5)


def successes(rng, shape):
    return (rng.random(shape) < 0.05).astype(float), 0.05


def regrets(rng, shape):
    return (rng.random(shape) < 0.15) * rng.random(shape), 0.075


def coverage(draw, n, runs=RUNS, **options):
    samples, truth = draw(np.random.default_rng(n), (runs, n))
    intervals = [estimate(sample, **options).ci for sample in samples]
    return 100 * np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize(
    ("draw", "options", "expected"),
    [
        (lognormal, {"bounds": (0, None)}, (91, 91, 94, 95)),
        (successes, {"bounds": (0, 1), "bounded": True}, (95, 98, 98, 93)),
        (regrets, {"bounds": (0, 1), "bounded": True}, (96, 96, 97, 96)),
    ],
)
def test_coverage(draw, options, expected):
    assert [coverage(draw, n, **options) for n in SIZES] == pytest.approx(expected, abs=3)


@pytest.mark.parametrize(
    ("draw", "bounded"), [(lognormal, False), (successes, True), (regrets, True)]
)
def test_moments_agree_with_resampling_where_they_take_over(draw, bounded, monkeypatch):
    sample, _ = draw(np.random.default_rng(0), 501)
    options = {"bounds": (0, 1 if bounded else None), "bounded": bounded}
    approximate = estimate(sample, **options).ci
    monkeypatch.setattr(intervals, "EXACT_UP_TO", 1000)
    low, high = estimate(sample, **options).ci
    assert approximate == pytest.approx((low, high), abs=0.04 * (high - low))


@pytest.mark.parametrize("n", [12, 5000])
def test_no_success_is_zero_with_the_jeffreys_interval(n):
    result = estimate(np.zeros(n), bounds=(0, 1), bounded=True)
    assert result.value == 0
    assert result.ci == pytest.approx((0, stats.beta.ppf(0.975, 0.5, n + 0.5)), rel=0.06)


def test_the_union_holds_the_t_interval():
    sample = np.random.default_rng(1).normal(size=20)
    low, high = estimate(sample).ci
    t_low, t_high = stats.ttest_1samp(sample, 0).confidence_interval()
    assert low <= t_low + 1e-12
    assert high >= t_high - 1e-12


def test_weights_give_a_ratio_of_sums_that_covers():
    assert estimate(np.array([1.0, 4.0]), np.array([3.0, 1.0])).value == 1.75
    rng = np.random.default_rng(2)
    weights = rng.lognormal(0, 0.7, (600, 30))
    values = 0.8 + rng.normal(size=weights.shape) / np.sqrt(weights)
    intervals = [estimate(*sample).ci for sample in zip(values, weights, strict=True)]
    assert np.mean([low <= 0.8 <= high for low, high in intervals]) == pytest.approx(0.95, abs=0.03)


def test_mostly_tied_values_do_not_explode():
    assert estimate(np.array([0.0] * 11 + [1.0])).ci[1] < 2


def test_few_or_equal_contexts_claim_no_certainty():
    assert estimate(np.array([2.0, np.nan])).ci is None
    assert estimate(np.array([np.nan])).value is None
    assert "no width" in estimate(np.full(9, 0.1)).note


@given(st.lists(st.floats(0, 1), min_size=2, max_size=30), st.booleans())
def test_an_interval_holds_its_estimate_whatever_the_order(values, bounded):
    result = estimate(np.array(values), bounds=(0, 1), bounded=bounded)
    assert 0 <= result.ci[0] <= result.value <= result.ci[1] <= 1
    backwards = estimate(np.array(values[::-1]), bounds=(0, 1), bounded=bounded)
    assert backwards.ci == pytest.approx(result.ci, abs=1e-6)


def test_an_episode_with_most_of_the_weight_widens_the_interval():
    values, weights = np.array([1.0, 0.0, 0.1, -0.1, 0.0]), np.array([16.0, 1, 1, 1, 1])
    without = [np.average(np.delete(values, i), weights=np.delete(weights, i)) for i in range(5)]
    margin = 2.7764 * np.sqrt(0.8 * np.square(np.subtract(without, 0.8)).sum())
    assert estimate(values, weights, episodes=np.arange(5)).ci[0] == pytest.approx(
        0.8 - margin, 1e-4
    )


@pytest.mark.parametrize("degrees", [1, 2, 4, 19, 499, 120_000])
@pytest.mark.parametrize("probability", [0.6, 0.95, 0.975, 0.9995])
def test_t_quantiles_equal_scipys(degrees, probability):
    assert t_quantile(degrees, probability) == pytest.approx(
        stats.t.ppf(probability, degrees), 1e-7
    )


@pytest.mark.parametrize("shape", [0.5, 0.7, 1.5, 10, 300, 4e6])
def test_gamma_quantiles_equal_scipys(shape):
    levels = [0.005, 0.025, 0.975, 0.995]
    expected = stats.gamma.ppf(levels, shape)
    assert gamma_quantiles(shape, levels) == pytest.approx(expected, abs=5e-4 * shape**0.5)
