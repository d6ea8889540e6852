"""The rules of evidence, each on both sides of its limit."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from wamprobe import FindingCard
from wamprobe.plugin import estimate
from wamprobe_findings._evidence import (
    Cause,
    best_pairing,
    exceeds,
    name_contexts,
    simplest,
    try_correction,
)

BEFORE = np.linspace(1, 2, 20)


def case(episodes=None):
    ids = [f"c{index}" for index in range(20)]
    return SimpleNamespace(
        episodes=episodes, estimate=partial(estimate, episodes=episodes), ids=ids, contexts=20
    )


def tried(members, before=BEFORE, baseline=4 * BEFORE, episodes=None, **options):
    return try_correction(case(episodes), before, members, baseline, **options)


@pytest.mark.parametrize(("left", "works"), [(0.45, True), (0.55, False)])
def test_a_correction_must_remove_half_of_the_error(left, works):
    found = tried({"left": 0.9 * BEFORE, "right": left * BEFORE})
    assert (found.choice, found.works) == ("right", works)
    assert found.removed == pytest.approx(1 - left)


@pytest.mark.parametrize(("left", "works"), [(0.45, True), (0.55, False)])
def test_the_corrected_model_must_be_good(left, works):
    assert tried({"shrunk": left * BEFORE}, 100 * BEFORE, BEFORE).works == works


@pytest.mark.parametrize(("error", "works"), [(0.012, True), (0.008, False)])
def test_a_negligible_error_needs_no_cause(error, works):
    assert tried({"exact": 0 * BEFORE}, error * BEFORE, BEFORE).works == works


@pytest.mark.parametrize(("squared", "cut"), [(True, "80%"), (False, "96%")])
def test_the_sentence_says_what_was_tried_and_what_it_did(squared, cut):
    cause = Cause(FindingCard("late", "", ""), "It is late.", "Shifting it")
    finding = tried({cause: 0.04 * BEFORE}, squared=squared).finding(cause)
    assert finding.text == f"It is late. Shifting it cuts the error by {cut}."
    assert [shown.value for shown in finding.evidence.values()] == [pytest.approx(0.96)]


def test_a_fit_to_the_contexts_that_chose_it_counts_for_nothing():
    assert tried(lambda rows: ("table", np.where(rows, 0, BEFORE))).removed == 0


def test_an_episode_never_tests_itself_and_counts_once():
    pairs = np.arange(20) // 2

    def memorise(rows):
        return "table", np.where(np.isin(pairs, pairs[rows]), 0, BEFORE)

    assert tried(memorise).works
    assert tried(memorise, episodes=pairs).removed == 0
    assert tried({"all": 0 * BEFORE}, episodes=np.arange(20) // 4).works
    assert not tried({"all": 0 * BEFORE}, episodes=np.arange(20) // 5).works


def test_one_context_with_most_of_the_error_confirms_nothing():
    assert not tried({"lucky": BEFORE}, BEFORE + 100 * (np.arange(20) == 3)).works


def test_contexts_without_an_error_are_left_out():
    after = np.where(np.arange(20) < 8, 0.1 * BEFORE, np.nan)
    assert np.isfinite(tried({"some": after}).before).sum() == 8
    assert not tried({"none": after}, BEFORE * np.nan).works


@pytest.mark.parametrize(
    ("left", "wanted"),
    [((0.3, 0.2), 0), ((0.3, 0.1), 1), ((0.6, 0.4), None), ((1e-9, 1e-12), 0)],
)
def test_a_later_correction_must_remove_most_of_what_a_simpler_one_leaves(left, wanted):
    found = simplest(tried({index: share * BEFORE}) for index, share in enumerate(left))
    assert (found and found.choice) == wanted


@pytest.mark.parametrize(
    ("mean", "spread", "claimed"), [(1.1, 0.8, True), (0.9, 0.1, False), (1.1, 1, False)]
)
def test_a_value_must_reach_its_limit_and_be_above_half_of_it_at_99_percent(mean, spread, claimed):
    # With 20 values, the t interval has the half-width 0.66 * spread at 99%, and 0.48 at 95%.
    assert exceeds(case(), 1, mean + spread * np.resize([1, -1], 20)) == claimed


@pytest.mark.parametrize(("count", "end"), [(5, "c3 and c4"), (6, "c3 and 2 more")])
def test_five_contexts_are_named(count, end):
    assert name_contexts(case(), np.arange(20) < count).endswith(end)


@pytest.mark.parametrize("size", range(1, 9))
def test_the_best_pairing_is_scipys(size):
    for matches in np.random.default_rng(size).normal(size=(10, size, size)):
        expected = linear_sum_assignment(matches, maximize=True)[1]
        assert np.array_equal(best_pairing(matches), expected)
