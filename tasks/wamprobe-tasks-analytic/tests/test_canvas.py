import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wamprobe_tasks_analytic._canvas import BACKGROUND, Canvas

BLACK = (0, 0, 0)
CENTRES = np.vstack([np.random.default_rng(0).uniform(-1.3, 1.3, (300, 2)), [[1e20, -1e20]]])


def paint(shape, centres, size):
    canvas = Canvas(len(centres), size, reach=1.0)
    if shape == "disc":
        canvas.disc(centres, 0.3, BLACK)
    else:
        canvas.box(centres, (0.3, 0.2), BLACK)
    return canvas.frames


def supersampled(shape, centre, size, samples=12):
    down, across = ((np.arange(side * samples) + 0.5) / (side * samples) * 2 - 1 for side in size)
    x, y = across[None] - centre[0], -down[:, None] - centre[1]
    inside = np.hypot(x, y) < 0.3 if shape == "disc" else (abs(x) < 0.3) & (abs(y) < 0.2)
    return inside.reshape(size[0], samples, size[1], samples).mean(axis=(1, 3))


@pytest.mark.parametrize("shape", ["disc", "box"])
@pytest.mark.parametrize("size", [(32, 32), (21, 26)])
def test_coverage_matches_supersampling_also_at_the_edges(shape, size):
    frames = paint(shape, CENTRES, size)
    for frame, centre in list(zip(frames, CENTRES, strict=True))[::10]:
        covered = 1 - frame[..., 0] / BACKGROUND[0]
        assert_allclose(covered, supersampled(shape, centre, size), atol=0.15)


@pytest.mark.parametrize("shape", ["disc", "box"])
def test_a_frame_does_not_depend_on_the_others(shape):
    alone = [paint(shape, centre[None], (48, 48))[0] for centre in CENTRES]
    assert_array_equal(paint(shape, CENTRES, (48, 48)), alone)


@pytest.mark.parametrize("shape", ["disc", "box"])
def test_a_twentieth_of_a_pixel_shows(shape):
    before, after = paint(shape, np.array([[0, 0], [0.1 / 64, 0]]), (64, 64))
    assert (before != after).any()
