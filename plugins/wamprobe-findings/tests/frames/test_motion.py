"""The findings that rest on motion."""

import numpy as np
import pytest

from wamprobe import Case, Estimate, Registry, Setup
from wamprobe.testing import DotModel, DotTask, evaluate_arrays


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
    assert list(findings(film, frames)) == ["object-vanishes"]


@pytest.mark.parametrize("way", [(12, 0), (0, 0)], ids=["leaves", "jumps"])
def test_a_thing_that_leaves_the_picture_or_jumps_does_not(film, way):
    moves = film.moves + np.arange(1, 5)[:, None] * way
    if not any(way):
        moves[:, :, 2:] = (-19, 19)
    assert "object-vanishes" not in findings(film, film.clips(moves))


def test_overlap_supports_no_finding_that_motion_contradicts(film):
    negative = ~film.truth()["frames"]
    assert list(findings(film, negative, "pixel-causal")) == ["wrong-futures"]
    assert findings(film, negative, "pixel-causal,motion") == {}


@pytest.mark.parametrize(
    ("psnr", "identification", "expected"),
    [
        ((31, 30, 32), (0.5, 0.42, 0.58), True),
        ((31, 30, 32), (0.5, 0.2, 0.8), False),
        ((31, 30, 32), (0.95, 0.9, 1.0), False),
        ((31, 30, 32), None, False),
        ((26, 20, 32), (0.5, 0.42, 0.58), False),
    ],
)
def test_looks_right_needs_both_halves_beyond_doubt(psnr, identification, expected):
    given = {"psnr": psnr, "motion_branch_identification": identification}
    case = Case(
        setup=Setup(DotTask().spec, DotModel(frames=True).capabilities),
        contexts=30,
        metrics={name: Estimate(e[0], e[1:], 30) for name, e in given.items() if e},
        values={},
        weights={},
        marks={},
    )
    assert bool(Registry().create("findings", "looks-right-moves-wrong").judge(case)) == expected
