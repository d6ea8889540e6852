"""Each expected value is worked out by hand from StarWAM's evaluation rules."""

import json

import numpy as np
import pytest

from wamprobe import UsageError
from wamprobe_adapter_starwam._processing import commands, image_input, proprio_input, read_range


def bounds(low, high):
    return np.float32([low, high])


def test_an_image_is_each_raw_frame_rotated_by_half_a_turn_with_agentview_left():
    raw = np.zeros((2, 256, 256, 3), np.uint8)
    raw[0, :64, :32] = (255, 0, 0)  # Top left, so bottom right once rotated.
    raw[1, -64:, :32] = (0, 51, 255)  # Bottom left, so top right.
    image = image_input({"wrist": raw[1, ::-1], "agentview": raw[0, ::-1]}, (224, 224))
    assert (image.shape, image.dtype) == ((3, 224, 448), np.float32)
    np.testing.assert_allclose(image[:, 223, 223], [1, -1, -1], atol=1e-6)
    np.testing.assert_allclose(image[:, 0, 447], [-1, -0.6, 1], atol=1e-6)
    for row, column in [(0, 0), (0, 223), (223, 0), (0, 224), (223, 224), (223, 447)]:
        assert image[:, row, column].tolist() == [-1, -1, -1]


def test_resizing_is_an_antialiased_triangle_filter_rounded_to_whole_levels():
    frame = np.zeros((256, 256, 3), np.uint8)
    frame[:, 255] = 255  # Column 0, once mirrored.
    image = image_input({"agentview": frame, "wrist": frame}, (224, 224))
    # Output column 0 is centred on 4/7 and reaches 8/7 each way. The columns centred on 1/2
    # and 3/2 weigh 15/16 and 3/16, so 255 becomes 255 x 15/18 = 212.5, which is stored whole.
    level = (image[0, 100, 0] + 1) * 255 / 2
    assert min(abs(level - 212), abs(level - 213)) < 1e-4
    assert image[0, 100, 1] == -1


def test_proprio_is_scaled_to_the_training_range_and_cut_off_at_five():
    states = bounds([0, 0, 0, -2, 0, 0, 1, 1], [4, 4, 4, 2, 1, 1, 1, 1])
    scaled = proprio_input(np.array([0, 1, 6, 1, 100, -100, 1, 2]), states)
    assert scaled.tolist() == [-1, -0.5, 2, 0.5, 5, -5, -1, 5]
    assert scaled.dtype == np.float32


def test_actions_are_clipped_then_scaled_and_the_gripper_is_flipped():
    actions = bounds([-1, 0, -0.5, 2, -0.25, 0, 0], [1, 4, 1.5, 2, 0.25, 1, 1])
    output = np.tile([0.5, -0.5, 3, -1, -7, 0, 0], (3, 1))
    output[:, 6] = [0.01, 0, -0.01]  # These scale to just above, at and just below one half.
    chunk = commands(output, actions)
    assert chunk[0, :6].tolist() == [0.5, 1, 1.5, 2, -0.25, 0.5]
    assert chunk[:, 6].tolist() == [-1, 1, 1]


def test_a_broken_output_does_not_become_a_plausible_command():
    output = np.array([[np.inf, 0, 0, 0, 0, 0, np.nan]])
    assert np.isnan(commands(output, bounds([0] * 7, [1] * 7))).tolist() == [[1, 0, 0, 0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no JSON with the lists"),
        ([1, 2], "no JSON with the lists"),
        ({"state": {"min": [0, 0], "max": [1, 1]}}, "action.min and action.max"),
        ({"action": {"min": [0], "max": [1]}}, "2 finite numbers"),
        ({"action": {"min": [0, None], "max": [1, 1]}}, "2 finite numbers"),
        ({"action": {"min": [0, 2], "max": [1, 1]}}, "min exceeds"),
    ],
)
def test_unusable_statistics_are_refused(tmp_path, content, message):
    (tmp_path / "stats.json").write_text(content and json.dumps(content))
    with pytest.raises(UsageError, match=message):
        read_range(tmp_path / "stats.json", "action", 2)
