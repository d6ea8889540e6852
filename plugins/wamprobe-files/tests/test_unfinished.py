"""A half-written file is refused, while zeros and NaN that can be a result are scored."""

import numpy as np
import pytest

from wamprobe import Metric, MetricCard, Values

RNG = np.random.default_rng(0)
TRUTH = {
    "states": RNG.normal(size=(8, 2, 4, 3)),
    "latents": RNG.normal(size=(8, 2, 4, 5)),
    "frames": RNG.integers(0, 256, (8, 2, 4, 6, 6, 3), np.uint8),
    "returns": RNG.normal(size=(8, 2)),
}
SAVED = {**TRUTH, "scores": TRUTH["returns"], "frames": TRUTH["frames"] / 255}
KEYS = ["states", "latents", "frames", "scores"]


def blanked(key, where, value):
    array = SAVED[key].copy()
    array[where] = value
    return {key: array}


@pytest.mark.parametrize("value", [0, np.nan])
@pytest.mark.parametrize("key", KEYS)
def test_a_blank_end_is_refused(bench, key, value):
    bench.npz("truth.npz", **TRUTH)
    path = bench.npz(**blanked(key, np.s_[5:], value))
    assert "for 3 of 8 contexts (5, 6, 7), all at its end" in bench.refusal(path)
    assert bench.error("regret" if key == "scores" else key, path, contexts=5) == 0


@pytest.mark.parametrize("key", KEYS)
def test_blank_contexts_elsewhere_are_scored_with_a_note(bench, key, capsys):
    bench.npz("truth.npz", **TRUTH)
    assert len(bench.score(bench.npz(**blanked(key, [2, 5, 7], 0))).context_ids) == 8
    assert "for 3 of 8 contexts (2, 5, 7); make sure" in capsys.readouterr().err


@pytest.mark.parametrize("where", [[0, 3], [5, 6, 7]])
def test_a_point_mass_may_stand_on_its_goal(bench, where, capsys):
    states, returns = TRUTH["states"].copy(), TRUTH["returns"].copy()
    states[where], returns[where] = 1e-12 * states[where], 1e-12 * returns[where]
    bench.npz("truth.npz", states=states, returns=returns)
    path = bench.npz(**blanked("states", where, 0), **blanked("scores", where, 0))
    assert max(bench.error("states", path), bench.error("regret", path)) < 1e-9
    assert "zeros" not in capsys.readouterr().err


@pytest.mark.parametrize("key", ["states", "frames"])
def test_a_truth_with_a_blank_end_is_refused(bench, key):
    truth = bench.npz("truth.npz", **blanked(key, np.s_[5:], 0))
    assert f"truth.npz ({key}) holds only zeros or NaN for 3 of 8" in bench.refusal(truth)


def diverged_steps(trial):
    diverged = trial.predicted.diverged
    return Values(np.zeros(len(trial.chunk)) if diverged is None else diverged.sum(axis=(1, 2)))


@pytest.mark.parametrize("key", ["states", "latents", "frames"])
def test_steps_that_are_not_finite_have_diverged(bench, key):
    card = MetricCard(
        name="lost",
        definition="the diverged steps",
        requires=(key,),
        unit="",
        range=(0, None),
        direction="lower",
        misleads="it is made for tests",
        reference_order=(),
        interval="none",
    )
    bench.npz("truth.npz", **TRUTH)
    (array,) = blanked(key, 0, np.nan).values()
    array[6, 1, 1, 0] = np.inf
    path = bench.npz(**{key: array[::-1]}, context_ids=np.arange(8)[::-1])
    record = bench.score(path, metrics=[Metric(card, diverged_steps)])
    assert record.tables["model"].values["lost"].tolist() == [8, 0, 0, 0, 0, 0, 3, 0]
    assert "truth.npz" in bench.refusal(path, bench.npz("truth.npz", **{key: array}))
