import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wamprobe.testing import evaluate_arrays

quick = settings(max_examples=25, deadline=None, derandomize=True)


@st.composite
def suites(draw):
    """Small whole numbers, so that ties and equal futures are common."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    branches, size, levels = (draw(st.integers(*span)) for span in ((2, 8), (1, 3), (2, 6)))

    def values(*shape):
        return rng.integers(levels, size=(3, *shape)).astype(float)

    truth = {
        "states": values(branches, 2, size),
        "returns": values(branches),
        "initial_state": values(size),
        "noop": rng.integers(branches, size=3),
    }
    return truth, {"states": values(branches, 2, size), "scores": values(branches)}, rng


def profile(truth, predictions):
    record = evaluate_arrays(truth, predictions, metrics="state,ranking")
    metrics = record.summary["models"]["arrays"]["metrics"]
    return {key: entry["value"] for key, entry in metrics.items()}


@quick
@given(suites())
def test_the_order_of_the_branches_changes_nothing(suite):
    truth, predictions, rng = suite
    order = rng.random(truth["returns"].shape).argsort(axis=1)
    rows = np.arange(3)[:, None]
    shuffled = {
        **truth,
        "states": truth["states"][rows, order],
        "returns": truth["returns"][rows, order],
        "noop": (order == truth["noop"][:, None]).argmax(axis=1),
    }
    moved = {key: array[rows, order] for key, array in predictions.items()}
    assert profile(shuffled, moved) == pytest.approx(profile(truth, predictions), abs=1e-9)


@quick
@given(suites(), st.sampled_from([1e-4, 3, 1e5]))
def test_another_unit_and_frame_scale_the_errors_alone(suite, unit):
    truth, predictions, rng = suite
    size = truth["initial_state"].shape[1]
    turn, shift = np.linalg.qr(rng.normal(size=(size, size)))[0], rng.normal(size=size)

    def moved(arrays):
        keys = {"states", "initial_state"} & set(arrays)
        return arrays | {key: unit * (arrays[key] @ turn + shift) for key in keys}

    before, after = profile(truth, predictions), profile(moved(truth), moved(predictions))
    for name in ("state_ade", "state_fde", "energy_score"):
        after[name] /= unit
    for name in (
        "relative_error",
        "relative_path_error",
        "trusted_horizon",
    ):  # A resting group is judged by its size.
        del before[name], after[name]
    assert after.pop("ads_p_value") == pytest.approx(before.pop("ads_p_value"), abs=0.1)
    assert after == pytest.approx(before, abs=1e-7)


@quick
@given(suites())
def test_every_value_is_in_its_range(suite):
    record = evaluate_arrays(*suite[:2], metrics="state,ranking")
    for key, values in record.tables["arrays"].values.items():
        low, high = record.card(key).range
        assert low is None or not (values < low).any(), key
        assert high is None or not (values > high).any(), key
        assert record.metric(key).reason or not np.isnan(values).any(), key


@quick
@given(suites(), st.sampled_from([-2, -1, 0.25, 1, 3]))
def test_a_scaled_truth_has_that_gain(suite, gain):
    truth = suite[0]
    values = profile(truth, {"states": gain * truth["states"] + 7})
    if values["effect_gain"] is not None:
        assert values["effect_gain"] == pytest.approx(gain)
        assert values["action_dependence_ratio"] == pytest.approx(abs(gain))
        assert values["effect_direction"] == pytest.approx(np.sign(gain))
