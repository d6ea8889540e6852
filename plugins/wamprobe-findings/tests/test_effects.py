"""Corrections of predicted effects, which need no further call."""

import re

import numpy as np
import pytest

from wamprobe import StateGroup, evaluate
from wamprobe.plugin import normal
from wamprobe.testing import DotModel, DotTask, evaluate_arrays

RNG = np.random.default_rng(0)
START = RNG.normal(size=(40, 6))
MOVES = 0.2 * (RNG.normal(size=(40, 5, 1, 6)) + 0.3 * RNG.normal(size=(40, 5, 8, 6))).cumsum(axis=2)
MOVES[:, 0] = 0
NOISE = 0.1 * RNG.normal(size=MOVES.shape)
GROUPS = [
    StateGroup("effector", (0, 1, 2), "m", 1e-3, axes="xyz"),
    StateGroup("object", (3, 4, 5), "m", 1e-3, axes="xyz"),
]


@pytest.fixture
def stored(said):
    def run(moves, true=MOVES, contexts=40, groups=GROUPS, metrics="causal"):
        truth = {"states": START[:, None, None] + true, "initial_state": START, "noop": [0] * 40}
        predictions = {"states": START[:, None, None] + moves}
        return said(evaluate_arrays(truth, predictions, groups, contexts=contexts, metrics=metrics))

    return run


def delayed(steps):
    padded = np.concatenate([0 * MOVES, MOVES, MOVES[:, :, -1:].repeat(8, axis=2)], axis=2)
    return padded[:, :, 8 - steps : 16 - steps]


FAULTS = {
    "blind": (0 * MOVES, "ignores-actions", "unrelated to the action", "no no"),
    "reversed": (-MOVES, "reversed-effect", "opposite way.*Reversing its effects", "no no"),
    "weakly reversed": (-0.4 * MOVES, "reversed-effect", "opposite", "no no"),
    "weak": (0.6 * MOVES, "weak-effect", "60% of their true effect", "partly partly"),
    "strong": (1.5 * MOVES, "strong-effect", "150% of their true effect", "partly partly"),
    "weak object": (MOVES * np.repeat([1, 0.5], 3), "weak-effect", "on 'object'", "partly partly"),
    "late": (delayed(1), "time-offset", "1 step late", "yes yes"),
    "later": (delayed(3), "time-offset", "3 steps late", "partly partly"),
    "early": (delayed(-2), "time-offset", "2 steps early", "yes yes"),
    "swapped": (
        MOVES[..., [2, 1, 0, 3, 4, 5]],
        "mixed-axes",
        "in 'effector': x and z are swapped",
        "partly no",
    ),
    "flipped": (MOVES * [1, 1, 1, 1, -1, 1], "mixed-axes", "sign of y is flipped", "partly no"),
    "turned": (
        MOVES[..., [1, 0, 2, 3, 4, 5]] * [-1, 1, 1, 1, 1, 1],
        "mixed-axes",
        "its x follows minus the true y and its y follows the true x",
        "partly no",
    ),
    "frozen": (MOVES * np.repeat([1, 0], 3), "frozen-group", "hardly moves 'object'", "partly no"),
    "changes": (MOVES - START[:, None, None], "ignores-start", "but from zero", "yes no"),
    "no residual": (
        np.diff(MOVES, axis=2, prepend=0) - START[:, None, None],
        "ignores-start",
        "but from zero",
        "no no",
    ),
    "one start": (MOVES + 5 - START[:, None, None], "ignores-start", "one fixed place", "yes no"),
    "shifted": (MOVES + 1.1, "state-scale", "factor or an offset", "yes no"),
    "biased": (MOVES + 0.7, "noop-drift", "the same way", "yes no"),
    "drifting": (MOVES + 0.1 * np.arange(1, 9)[:, None], "noop-drift", "drifts", "yes partly"),
    "astray": (0.6 * MOVES + 0.8 * np.roll(MOVES, 1, axis=0), "inaccurate", "", "partly no"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_stored_predictions_get_the_cause_and_no_symptom(fault, stored):
    moves, name, text, verdict = FAULTS[fault]
    found = stored(moves + NOISE)
    assert (list(found), found.verdict) == ([name], verdict)
    assert re.search(text, found[name]), found[name]


@pytest.mark.parametrize(("gain", "noise"), [(0.9, 0.01), (1, 1), (1.1, 3), (1, 10)])
def test_noise_has_no_cause(gain, noise, stored):
    assert stored(gain * MOVES + noise * NOISE).keys() <= {"inaccurate"}


@pytest.mark.parametrize(
    ("gain", "wanted", "verdict"),
    [
        (0.78, ["weak-effect"], "partly yes"),
        (0.82, [], "yes yes"),
        (1.18, [], "yes yes"),
        (1.22, ["strong-effect"], "partly yes"),
    ],
)
def test_a_size_is_named_only_where_the_verdict_finds_it_wrong(gain, wanted, verdict, stored):
    found = stored(gain * MOVES)
    assert (list(found), found.verdict) == (wanted, verdict)
    number = f"{found.record.verdict()['follows_action'].value:.0%}"
    assert all(number in text for text in found.values())


@pytest.mark.parametrize(("gain", "frozen"), [(0.15, True), (0.25, False)])
def test_a_group_is_frozen_where_the_verdict_would_say_no(gain, frozen, stored):
    assert ("frozen-group" in stored(MOVES * np.repeat([0.9, gain], 3))) == frozen


@pytest.mark.parametrize(("gain", "ignores"), [(0, True), (0.15, False)])
def test_actions_are_ignored_only_where_the_gain_may_be_0(gain, ignores, stored):
    assert ("ignores-actions" in stored(gain * MOVES + 10 * NOISE)) == ignores


def test_a_slight_turn_does_not_hide_a_weak_effect(stored):
    cos, sin = np.cos(np.radians(3)), np.sin(np.radians(3))
    turn = np.kron(np.eye(2), [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    assert list(stored(0.6 * MOVES @ turn)) == ["weak-effect"]


def test_a_sluggish_model_is_not_called_late(stored):
    assert "time-offset" not in stored(sum(0.5 ** (lag + 1) * delayed(lag) for lag in range(8)))


@pytest.mark.parametrize(("sound_steps", "named"), [(4, True), (1, False)])
def test_a_fault_shows_in_the_first_steps_of_a_model_that_goes_astray(sound_steps, named, stored):
    astray = 2 * np.roll(MOVES, 1, axis=0) * (np.arange(8) >= sound_steps)[:, None]
    found = stored(astray - MOVES)
    assert (found.verdict, "first steps" in found.get("reversed-effect", "")) == ("no no", named)


def test_unnamed_axes_are_called_by_their_columns(stored):
    found = stored(MOVES[..., [0, 4, 2, 3, 1, 5]], groups=())
    assert "column 1 and column 4 are swapped" in found["mixed-axes"]


def test_one_metric_is_enough(stored):
    assert list(stored(delayed(1), metrics="state_fde")) == ["time-offset"]


def test_too_few_contexts_give_neither_a_verdict_nor_a_finding(stored):
    found = stored(-MOVES, contexts=4)
    assert (found, found.verdict) == ({}, "untested untested")


def test_a_late_arm_explains_the_object_that_it_misses(stored):
    moves = np.concatenate([delayed(1)[..., :3], np.roll(MOVES[..., 3:], 1, axis=0)], axis=-1)
    (text,) = stored(moves + NOISE).values()
    assert text.startswith("It is 1 step late. Shifting it cuts the error of 'effector' by")


def test_a_delay_is_counted_in_actions_whatever_the_stride(altered, said):
    model = altered(lambda path, batch: path - batch.actions, stride=2)
    found = said(evaluate(model, DotTask(horizon=8), 20, metrics="causal"))
    assert found["time-offset"].startswith("It is 1 step late")


@pytest.mark.parametrize(
    ("gain", "wanted"), [(1, []), (0, ["ignores-actions"]), (-1, ["reversed-effect"])]
)
def test_a_cause_in_the_states_explains_the_other_outputs(gain, wanted, said):
    found = said(
        evaluate(DotModel(gain, frames=True, latents=True), DotTask(), 20, metrics="causal")
    )
    assert (list(found), found.verdict) == (wanted, "no no" if wanted else "yes yes")


def test_shrinking_a_noisy_column_is_no_correction(altered, said):
    def noisy(path, batch):
        return path + [0.05, 0.8] * normal(batch.seeds, "noise", path.shape[1:])

    found = said(evaluate(altered(noisy), DotTask(horizon=8), 60, metrics="causal"))
    assert (list(found), found.verdict) == (["inaccurate"], "yes no")


def test_a_model_that_falls_behind_only_later_is_not_called_weak(stored):
    found = stored(MOVES * np.repeat([1, 0.6], 4)[:, None] + NOISE)
    assert (list(found), found.verdict) == (["inaccurate"], "partly partly")


@pytest.mark.parametrize(("first", "late"), [(0.15, True), (0.3, False)])
def test_a_late_model_waits_in_its_first_step(first, late, stored):
    moves = delayed(1)
    moves[:, :, 0] = first * MOVES[:, :, 0]
    assert ("time-offset" in stored(moves)) == late


def test_a_model_that_always_diverges_is_not_said_to_ignore_actions(altered, said):
    model = altered(lambda path, _: np.where(np.arange(4)[:, None] < 2, path, np.inf))
    found = said(evaluate(model, DotTask(), 8, metrics="causal"))
    assert (list(found), found.verdict) == (["diverges"], "no no")


@pytest.mark.parametrize(("noise", "ignores"), [(10, True), (300, False)])
def test_a_wide_interval_does_not_show_that_actions_are_ignored(noise, ignores, stored):
    found = stored(noise * NOISE, metrics="effect_gain,ads_effect")
    assert ("ignores-actions" in found) == ignores


def test_every_column_that_drifts_is_named(stored):
    columns = [StateGroup(f"column_{index}", [index], kind="other") for index in range(6)]
    drift = 0.1 * np.arange(1, 9)[:, None] * [0, 1, 0, 1, 1, 0]
    text = stored(MOVES + drift + 0.1 * NOISE, groups=columns)["noop-drift"]
    assert set(re.findall(r"column_(\d)", text)) == {"1", "3", "4"}
