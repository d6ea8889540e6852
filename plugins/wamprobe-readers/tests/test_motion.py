"""`motion` against moves that are known on paper."""

import cv2
import numpy as np
import pytest

from wamprobe.testing import evaluate_arrays
from wamprobe_readers._tracking import Tracker


def generated(clips):
    """Blurred, tinted and grainy."""
    frames = np.array([cv2.GaussianBlur(f, (0, 0), 1) for f in clips.reshape(-1, *clips.shape[3:])])
    grain = np.random.default_rng(0).normal(0, 4, frames.shape)
    return (frames * (1.05, 1, 0.92) + grain).clip(0, 255).astype(np.uint8).reshape(clips.shape)


def score(truth, frames, **options):
    return evaluate_arrays(truth, {"frames": frames}, **{"metrics": "motion", **options})


@pytest.fixture(scope="module")
def film(make_film):
    return make_film()


@pytest.mark.parametrize("gain", [1, 0.6, 1.5, 0, -1])
def test_the_gain_and_the_error_are_those_of_the_moves(film, gain):
    record = score(film.truth(), generated(film.clips(gain * film.moves)))
    error = abs(gain - 1) * np.linalg.norm(film.moves[:, :, -1], axis=-1).mean()
    assert record.metric("motion_effect_gain").value == pytest.approx(gain, abs=0.08)
    assert record.metric("motion_error").value == pytest.approx(error, rel=0.12, abs=0.4)
    assert record.metric("motion_error").n == 8


@pytest.mark.parametrize("recolour", [np.invert, lambda x: x[..., ::-1], lambda x: x // 2 + 90])
def test_other_colours_are_no_motion(film, recolour):
    truth = film.truth()
    record = score(truth, recolour(truth["frames"]))
    assert record.metric("motion_effect_gain").value == pytest.approx(1, abs=0.03)
    assert record.metric("motion_error").value < 0.3


def test_the_error_is_in_the_frames_own_pixels_and_needs_one_branch_only(make_film):
    film = make_film(contexts=3, branches=1, size=(256, 384))
    truth = {key: value for key, value in film.truth().items() if key != "noop"}
    record = score(truth, film.clips(film.moves + np.array([3, 0])))
    assert record.metric("motion_error").value == pytest.approx(12, abs=1)
    assert "one future" in record.summary["models"]["arrays"]["skipped"]["motion_effect_gain"]


def test_without_an_initial_frame_both_sides_start_from_the_first_true_one(film):
    record = score({"frames": film.truth()["frames"]}, film.clips(0.6 * film.moves))
    assert record.metric("motion_effect_gain").value == pytest.approx(0.6, abs=0.08)


@pytest.mark.parametrize("spread", [1, 256], ids=["black", "static"])
def test_frames_that_show_nothing_have_no_gain_and_are_no_better_than_still(film, spread):
    truth = film.truth()
    frames = np.random.default_rng(0).integers(0, spread, truth["frames"].shape, dtype=np.uint8)
    record = score(truth, frames)
    gain = record.metric("motion_effect_gain")
    assert gain.value is None
    assert gain.reason == "optical flow loses what moves in the predicted frames"
    moved = np.linalg.norm(film.moves[:, :, -1], axis=-1).mean()
    assert record.metric("motion_error").value > 0.9 * moved


def test_a_small_thing_that_fades_is_lost_and_not_slow():
    rng = np.random.default_rng(0)
    start, ways = rng.uniform(26, 38, (8, 1, 1, 2)), np.array([(0, 0), (2, 0), (0, 2), (-2, -2)])
    y, x = np.mgrid[:64, :64]

    def clips(steps, strength):
        at = start + ways[:, None] * steps[:, None]
        far = np.hypot(x - at[..., 0, None, None], y - at[..., 1, None, None])
        cover = (2.3 - far).clip(0, 1) * strength[:, None, None]
        return (255 - cover[..., None] * (180, 130, 0)).astype(np.uint8)

    steps = np.arange(1, 5)
    first = clips(np.zeros(1), np.ones(1))[:, 0, 0]
    truth = {"frames": clips(steps, np.ones(4)), "initial_frame": first}
    record = score(truth, clips(steps, np.array([1, 0.5, 0, 0])))
    assert "loses" in record.metric("motion_effect_gain").reason
    assert record.metric("motion_lost").value > 0.9


def test_motion_that_cannot_be_followed_is_not_called_stillness(film):
    first = np.full((8, 64, 64, 3), 90, np.uint8)
    frames = np.full((8, 4, 4, 64, 64, 3), 90, np.uint8)
    truth = {"frames": frames, "initial_frame": first}
    assert score(truth, frames).metric("motion_error").reason == "nothing truly moves"
    frames[:, :, 2:, :9, :9] = 200  # It comes from outside the picture.
    assert "cannot follow" in score(truth, frames).metric("motion_error").reason


def test_a_small_thing_that_leaps_away_is_lost_and_not_read_as_still():
    rng = np.random.default_rng(0)
    start, ways = rng.uniform(13, 19, (8, 1, 1, 2)), np.array([(0, 0), (1, 0), (0, 1), (-1, -1)])
    y, x = np.mgrid[:32, :32]

    def clips(gain, steps):
        at = start + gain * ways[:, None] * steps[:, None]
        far = np.hypot(x - at[..., 0, None, None], y - at[..., 1, None, None])
        return (235 - np.exp(-((far / 1.2) ** 2))[..., None] * (235, 150, 40)).astype(np.uint8)

    steps, first = np.arange(1, 5), clips(0, np.zeros(1))[:, 0, 0]
    truth = {"frames": clips(1, steps), "initial_frame": first}
    assert score(truth, clips(1, steps)).metric("motion_effect_gain").value == pytest.approx(1)
    gain = score(truth, clips(12, steps)).metric("motion_effect_gain")
    assert gain.value is None and "loses" in gain.reason


def test_a_flat_truth_gets_null(film):
    flat = np.full((2, 2, 2, 5, 7, 3), 90, np.uint8)
    assert score({"frames": flat}, flat).metric("motion_error").value is None


def test_a_contexts_value_owes_nothing_to_the_others(film):
    truth, frames = film.truth(), generated(film.clips(0.6 * film.moves))
    last = score({key: value[5:] for key, value in truth.items()}, frames[5:])
    whole, part = (r.tables["arrays"].values["motion_error"] for r in (score(truth, frames), last))
    np.testing.assert_array_equal(whole[5:], part)


def test_the_example_holds_the_paths_as_shares_of_the_frame(film):
    record = score(film.truth(), film.clips(-film.moves))
    shown = record.summary["models"]["arrays"]["examples"]["worst"]
    arrays, row = record.examples[shown["file"]], record.context_ids.index(shown["context_id"])
    for key, sign in (("true_paths.main", 1), ("predicted_paths.main", -1)):
        moved = np.nanmedian(arrays[key][:, 1:] - arrays[key][:, :1], axis=2)
        np.testing.assert_allclose(64 * moved, sign * film.moves[row], rtol=0.1, atol=0.5)


def test_a_grid_is_followed_where_the_truth_stands_still(film):
    truth = film.truth()
    for initial, clips, true in zip(
        truth["initial_frame"][:2], truth["frames"], film.moves, strict=False
    ):
        scene = Tracker(initial, np.broadcast_to(initial, clips.shape), (), grid=True)
        for moves, move in zip(scene.tracks(clips)[2], true[:, -1], strict=True):
            farthest = moves[np.linalg.norm(moves, axis=1).argsort()[-9:]]
            np.testing.assert_allclose(np.median(farthest, axis=0), move, rtol=0.1, atol=0.5)


@pytest.mark.parametrize("size", [(64, 64), (67, 93), (33, 150)])
@pytest.mark.parametrize("radius", [2.5, 6])
def test_a_thing_on_flat_colour_is_followed_as_it_turns_back_stops_and_leaves(size, radius):
    y, x = np.indices(size)
    across = [[4, 8, 4, 0, 4, 0], [5, 10, 10, 10, 10, 10], [-5, -10, -15, -20, -25, -30]]
    moves = np.array(across)[..., None] * [1, 0.2]

    def drawn(moves):
        far = np.hypot(x - 16 - moves[..., :1, None], y - 16 - moves[..., 1:, None])
        return (240 - (radius - far).clip(0, 1)[..., None] * (200, 130, 30)).astype(np.uint8)

    clips = drawn(moves)
    tracker = Tracker(drawn(np.zeros(2)), clips, ())
    paths, lost, _ = tracker.tracks(clips)
    np.testing.assert_allclose((paths - tracker.starts).mean(axis=3)[:2, :, 0], moves[:2], atol=0.5)
    assert not lost[:2].any() and lost[2, -1].all()
