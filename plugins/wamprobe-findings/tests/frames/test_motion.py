"""The findings that rest on motion."""

import numpy as np
import pytest

from wamprobe.testing import evaluate_arrays


@pytest.fixture(scope="module")
def film(make_film):
    return make_film(contexts=12)


def findings(film, frames, metrics="motion"):
    record = evaluate_arrays(film.truth(), {"frames": frames}, metrics=metrics)
    return {finding["id"]: finding["text"] for finding in record.findings()}


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (lambda moves: 0.6 * moves, "weak-effect"),
        (lambda moves: 1.5 * moves, "strong-effect"),
        (lambda moves: -moves, "reversed-effect"),
        (lambda moves: moves * (-1, 1), "mixed-axes"),
        (lambda moves: moves - moves[:, :, :1], "time-offset"),
        (lambda moves: moves + np.arange(1, 5)[:, None] * (1, 0), "noop-drift"),
    ],
)
def test_a_fault_is_named_with_the_reader_that_saw_it(film, fault, expected):
    found = findings(film, film.clips(fault(film.moves)))
    assert list(found) == [expected]
    assert found[expected].endswith("as optical flow shows.")


def test_a_thing_that_disappears_midway_vanishes(film):
    frames = film.clips(film.moves)
    frames[:, :, 2:] = film.ground
    frames += 1  # Exact frames would be a leak.
    assert set(findings(film, frames, "motion,pixel")) == {"object-vanishes", "inaccurate"}


def test_a_thing_that_jumps_does_not(film):
    moves = film.moves.copy()
    moves[:, :, 2:] = (-19, 19)
    assert "object-vanishes" not in findings(film, film.clips(moves), "pixel")
