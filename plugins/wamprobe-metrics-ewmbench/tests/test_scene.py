import numpy as np
import pytest
from scipy.spatial.distance import cosine

from wamprobe_metrics_ewmbench import scene_consistency


def pixels_as_patches(frame):
    return frame.reshape(-1, 3) - 100.0


def video(*rows):
    return np.array(rows, dtype=np.uint8)[:, None]


def test_the_cosine_is_between_patches_not_along_channels():
    # Each patch keeps its direction; along the patch axis, the cosine would be 0.6.
    frames = video([[110, 110, 110], [130, 130, 130]], [[130, 130, 130], [110, 110, 110]])
    assert scene_consistency(frames, pixels_as_patches) == pytest.approx(1)


def test_each_frame_is_compared_with_the_previous_and_the_first_and_floored_at_zero():
    x, y, minus_x = [[101, 100, 100]], [[100, 101, 100]], [[99, 100, 100]]
    # (previous, first) is (1, 1), (0, 0), (1, 0), (0, -1 floored) and (-1 floored, 1).
    frames = video(x, x, y, y, minus_x, x)
    assert scene_consistency(frames, pixels_as_patches) == pytest.approx(4 / 10)


def test_agrees_with_the_definition_written_out():
    frames = np.random.default_rng(0).integers(0, 256, (5, 4, 4, 3), dtype=np.uint8)
    f = [pixels_as_patches(frame) for frame in frames]

    def s(a, b):
        return max(0, np.mean([1 - cosine(u, v) for u, v in zip(a, b, strict=True)]))

    expected = np.mean([(s(f[t - 1], f[t]) + s(f[0], f[t])) / 2 for t in range(1, 5)])
    assert scene_consistency(frames, pixels_as_patches) == pytest.approx(expected)


def test_a_frozen_video_scores_one_and_a_single_frame_has_no_score():
    frames = np.zeros((3, 2, 2, 3), dtype=np.uint8)
    assert scene_consistency(frames, pixels_as_patches) == 1
    assert np.isnan(scene_consistency(frames[:1], pixels_as_patches))
