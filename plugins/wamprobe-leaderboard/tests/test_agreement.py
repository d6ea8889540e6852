import itertools
import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats

from wamprobe_leaderboard import average_ranks, rank_agreement

quick = settings(derandomize=True, deadline=None, max_examples=60)
tied_rows = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), min_size=2, max_size=7)


@quick
@given(tied_rows)
def test_the_exact_null_equals_listing_every_ordering(rows):
    x, y = np.array(rows).T
    assume(np.ptp(x) and np.ptp(y))
    a, b = (stats.zscore(stats.rankdata(column)) for column in (x, y))
    listed = np.array(list(itertools.permutations(b))) @ a / len(a)

    agreement = rank_agreement(x, y)
    null = agreement.null
    assert null.exact
    assert np.repeat(null.rho, null.counts) == pytest.approx(np.sort(listed))
    assert null.p_one_sided == np.mean(listed >= listed[0] - 1e-9)
    assert null.p95 == pytest.approx(np.quantile(listed, 0.95, method="inverted_cdf"))
    assert (agreement.spearman > null.p95) == (null.p_one_sided <= 0.05)


@pytest.mark.parametrize("n", [5, 12, 20, 60])
def test_tied_columns_agree_with_scipy(n):
    rng = np.random.default_rng(n)
    x, y = rng.normal(size=n).round(1), rng.normal(size=n).clip(0)
    agreement = rank_agreement(x, y)
    assert average_ranks(y).tolist() == stats.rankdata(y).tolist()
    assert agreement.spearman == pytest.approx(stats.spearmanr(x, y).statistic, abs=1e-12)
    assert agreement.kendall_tau_b == pytest.approx(stats.kendalltau(x, y).statistic, abs=1e-12)


def test_fourteen_rows_are_exact_with_the_moments_that_theory_gives():
    rng = np.random.default_rng(0)
    null = rank_agreement(rng.integers(9, size=14), rng.integers(9, size=14)).null
    assert null.exact
    assert null.orderings == math.factorial(14)
    assert np.average(null.rho, weights=null.counts) == pytest.approx(0, abs=1e-12)
    assert np.average(np.square(null.rho), weights=null.counts) == pytest.approx(1 / 13)


def test_one_swap_in_fourteen_is_matched_by_the_identity_and_thirteen_swaps():
    agreement = rank_agreement(range(14), [1, 0, *range(2, 14)])
    assert agreement.null.p_one_sided == 14 / math.factorial(14)


def test_two_valued_columns_give_fishers_exact_test():
    def table(counts):
        return np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], np.ravel(counts), axis=0).T

    for counts, exact in ([[5, 2], [3, 4]], True), ([[9, 4], [5, 8]], False):
        null = rank_agreement(*table(counts)).null
        fisher = stats.fisher_exact(counts, alternative="greater").pvalue
        assert null.exact == exact
        assert null.p_one_sided == pytest.approx(fisher, abs=1e-12 if exact else 0.004)


def test_the_sampled_null_depends_on_the_seed_and_not_on_the_order_of_rows():
    x, y = np.random.default_rng(0).normal(size=(2, 15))
    assert rank_agreement(x, y) == rank_agreement(x[::-1], y[::-1])
    assert rank_agreement(x, y).null != rank_agreement(x, y, seed=1).null


def test_a_sampled_p_is_never_zero():
    assert rank_agreement(range(30), range(30)).null.p_one_sided == 1 / 100_000


@pytest.mark.parametrize(("x", "y"), [([1, 2, 3], [5, 5, 5]), ([1], [2]), ([], [])])
def test_a_constant_column_has_no_agreement(x, y):
    assert rank_agreement(x, y) is None
    assert rank_agreement(y, x) is None


@pytest.mark.parametrize("y", [[1, np.nan, 2], [1, 2]])
def test_missing_values_are_refused(y):
    with pytest.raises(ValueError, match=r"finite|3 values"):
        rank_agreement([1, 2, 3], y)
