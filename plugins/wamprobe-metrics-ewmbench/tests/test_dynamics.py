import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

from wamprobe_metrics_ewmbench import compare_hands, compare_motion

T = np.linspace(0, 1, 40)
CURVE = np.stack([0.2 + 0.5 * T**2, 0.3 + 0.2 * np.sin(3 * T)], axis=-1)
LINE = np.stack([0.2 + 0.39 * T, np.full(40, 0.3)], axis=-1)  # 0.01 a frame
SPEEDING_LINE = np.stack([0.2 + 0.5 * T**2, np.full(40, 0.3)], axis=-1)
STILL = np.tile([0.2, 0.3], (40, 1))
MISSING = np.full((40, 2), -1.0)
quick = settings(derandomize=True, deadline=None, max_examples=50)


def hands(left, right=None):
    right = np.full_like(left, -1) if right is None else right
    return np.stack([left, right], axis=1).astype(np.float32).astype(np.float64)


def score(predicted, true, **options):
    return float(compare_motion(predicted, true, **options).score)


@pytest.mark.parametrize(
    ("predicted", "published"),
    [
        (CURVE + 0.1, 1.0),
        (CURVE + 0.02, 1.0),
        (2 * CURVE[0] - CURVE + (0.6, 0.2), 1.0),
        (STILL, 0.0),
        ((CURVE + CURVE[0]) / 2, 0.253),
        (CURVE[::2], 0.030),
        (CURVE + np.random.default_rng(1).normal(0, 0.01, CURVE.shape), 0.015),
    ],
    ids=["far", "near", "opposite", "frozen", "half", "every second frame", "noisy"],
)
def test_matches_what_ewmbench_gives(predicted, published):
    assert compare_hands(hands(predicted), hands(CURVE)).score == pytest.approx(published, abs=1e-3)


@quick
@given(st.integers(0, 2**32), st.integers(4, 30), st.integers(4, 30))
def test_ordinary_tracks_follow_the_published_formula(seed, n, m):
    rng = np.random.default_rng(seed)
    p, g = (rng.normal(0, 0.02, (length, 2)).cumsum(axis=0) for length in (n, m))
    speeds = [np.hypot(*np.diff(track, axis=0).T) for track in (p, g)]
    samples = [speeds, [np.diff(speed) for speed in speeds]]
    w_v, w_a = (wasserstein_distance(*pair) for pair in samples)
    vr, ar = ((min(map(np.ptp, s)) + 1e-8) / (max(map(np.ptp, s)) + 1e-8) for s in samples)

    motion = compare_motion(p, g)
    assert motion.velocity_distance == pytest.approx(w_v)
    assert motion.acceleration_distance == pytest.approx(w_a)
    assert motion.score == pytest.approx(min(1, (0.007 * vr / w_v + 0.003 * ar / w_a) / 22.519))


@pytest.mark.parametrize("track", [CURVE, LINE, SPEEDING_LINE, STILL, CURVE[:2], CURVE[:3]])
@pytest.mark.parametrize("scale", [1, 512, 1e5])
def test_a_perfect_prediction_scores_one_in_float32_too(track, scale):
    track = track * scale
    assert score(track, track) == score(track.astype(np.float32), track) == 1
    assert score(track[::-1], track) == 1
    assert compare_motion(track.astype(np.float32), track).velocity_distance == 0


@pytest.mark.parametrize("track", [CURVE, LINE, SPEEDING_LINE, LINE / 100])
def test_a_frozen_prediction_of_motion_scores_zero(track):
    assert score(np.tile(track[0], (40, 1)), track) == 0


def test_at_a_steady_true_speed_only_the_speeds_count():
    nearly = LINE + np.random.default_rng(0).normal(0, 1e-4, LINE.shape)
    assert score(nearly, LINE) == 1
    assert score(LINE / 2, LINE) == pytest.approx(0.007 / 22.519 / 0.005)
    assert score(LINE, STILL) == pytest.approx(0.007 / 22.519 / 0.01)


def test_motion_below_the_resolution_is_stillness():
    creep = 100 + LINE
    frozen = np.tile(creep[0], (40, 1))
    assert score(frozen, creep, resolution=0.5) == 1
    assert score(frozen, creep, resolution=0.3) == 0


def test_two_points_have_a_speed_but_no_acceleration():
    motion = compare_motion([[0, 0], [0.3, 0.4]], [[0, 0], [0, 0.1]])
    assert motion.velocity_distance == pytest.approx(0.4)
    assert np.isnan(motion.acceleration_distance)
    assert motion.score == pytest.approx(0.007 / 22.519 / 0.4)


def test_many_tracks_at_once_score_as_each_alone():
    p, g = np.stack([CURVE / 2, STILL, LINE / 2]), np.stack([CURVE, STILL, LINE])
    assert compare_motion(p, g).score == pytest.approx(list(map(score, p, g)))


def test_the_right_hand_is_scored_when_the_truth_lacks_the_left():
    assert compare_hands(hands(MISSING, CURVE), hands(MISSING, CURVE)).score == 1


def test_the_hand_of_largest_diameter_is_scored():
    # It never gets as far from its start as the left does, but its ends are further apart.
    right = 0.5 + 0.25 * np.sin(2 * np.pi * T)[:, None] * [1, 0]
    assert compare_hands(hands(STILL, right), hands(LINE, right)).score == 1
    assert compare_hands(hands(LINE, STILL), hands(LINE, right)).score == 0


@pytest.mark.parametrize("gap", [-1, np.nan])
@pytest.mark.parametrize(("detections", "expected"), [(8, 1), (7, 0)])
def test_a_hand_needs_a_fifth_of_its_frames_and_gaps_are_filled(detections, expected, gap):
    sparse = np.full((40, 2), gap, dtype=float)
    seen = np.linspace(0, 39, detections).astype(int)
    sparse[seen] = LINE[seen]
    assert compare_hands(hands(sparse), hands(LINE)).score == expected


def test_a_lost_hand_scores_zero_and_an_untracked_truth_has_no_score():
    lost = compare_hands(hands(MISSING, STILL), hands(STILL))
    assert lost.score == 0
    assert np.isnan(lost.velocity_distance)
    assert compare_hands(hands(CURVE), hands(MISSING)) is None
