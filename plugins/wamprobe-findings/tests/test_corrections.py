import numpy as np
import pytest

from wamprobe_findings._corrections import simplest, try_correction

BEFORE = np.linspace(1, 2, 20)


def test_the_best_member_is_named_with_the_share_that_it_removes():
    found = try_correction(BEFORE, {"left": 0.9 * BEFORE, "right": 0.2 * BEFORE})
    assert (found.choice, found.works) == ("right", True)
    assert found.removed.value == pytest.approx(0.8)
    assert not try_correction(BEFORE, {"left": 0.6 * BEFORE}).works


def test_a_fit_to_the_contexts_that_chose_it_counts_for_nothing():
    def memorise(rows):
        return "table", np.where(rows, 0, BEFORE)

    assert try_correction(BEFORE, memorise).removed.value == 0


def test_an_episode_never_checks_itself_and_counts_once():
    episodes = np.arange(20) // 2

    def memorise(rows):
        return "table", np.where(np.isin(episodes, episodes[rows]), 0, BEFORE)

    assert try_correction(BEFORE, memorise).works
    assert try_correction(BEFORE, memorise, episodes).removed.value == 0
    assert not try_correction(BEFORE, {"all": 0 * BEFORE}, np.arange(20) // 5).works


def test_contexts_without_an_error_are_left_out():
    after = np.where(np.arange(20) < 8, 0.1 * BEFORE, np.nan)
    assert try_correction(BEFORE, {"some": after}).removed.count == 8
    assert not try_correction(BEFORE * np.nan, {"none": after}).works


@pytest.mark.parametrize(
    ("left", "wanted"), [((0.3, 0.2), 0), ((0.3, 0.05), 1), ((0.6, 0.4), 1), ((1e-9, 1e-12), 0)]
)
def test_a_later_correction_must_remove_most_of_what_a_simpler_one_leaves(left, wanted):
    tried = [try_correction(BEFORE, {index: share * BEFORE}) for index, share in enumerate(left)]
    assert simplest(tried).choice == wanted
