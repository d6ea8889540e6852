import re

import attrs
import numpy as np
import pytest

from wamprobe import StateGroup, evaluate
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


def stored(moves, true=MOVES, contexts=40, groups=GROUPS, metrics="causal"):
    """The findings for stored predictions, by id."""
    truth = {"states": START[:, None, None] + true, "initial_state": START, "noop": [0] * 40}
    predictions = {"states": START[:, None, None] + moves}
    record = evaluate_arrays(truth, predictions, groups, contexts=contexts, metrics=metrics)
    return {finding["id"]: finding["text"] for finding in record.findings()}


def live(model, task=None, **options):
    record = evaluate(model, task or DotTask(), 40, **{"metrics": "causal", **options})
    return {finding["id"]: finding["text"] for finding in record.findings()}


def delayed(steps):
    padded = np.concatenate([0 * MOVES, MOVES, MOVES[:, :, -1:].repeat(8, axis=2)], axis=2)
    return padded[:, :, 8 - steps : 16 - steps]


FAULTS = {
    "blind": (0 * MOVES, "ignores-actions", "unrelated to the action"),
    "reversed": (-MOVES, "reversed-effect", "'[a-z]+' and '[a-z]+' the opposite way"),
    "weakly reversed": (-0.4 * MOVES, "reversed-effect", "opposite"),
    "weak": (0.7 * MOVES, "weak-effect", "its effects are 0.[67]"),
    "strong": (1.4 * MOVES, "strong-effect", "its effects are 1.4"),
    "in millimetres": (1000 * MOVES, "strong-effect", "1000 times"),
    "weak object": (
        MOVES * [1, 1, 1, 0.5, 0.5, 0.5],
        "weak-effect",
        "effect is 0.[45].* on 'object'",
    ),
    "late": (delayed(1), "time-offset", "1 step late"),
    "later": (delayed(3), "time-offset", "3 steps late"),
    "early": (delayed(-2), "time-offset", "2 steps early"),
    "swapped": (
        MOVES[..., [2, 1, 0, 3, 4, 5]],
        "mixed-axes",
        "in 'effector', x and z are swapped.$",
    ),
    "flipped": (MOVES * [1, 1, 1, 1, -1, 1], "mixed-axes", "'object', the sign of y is flipped"),
    "turned": (
        MOVES[..., [1, 0, 2, 3, 4, 5]] * [-1, 1, 1, 1, 1, 1],
        "mixed-axes",
        "its x follows minus the true y and its y follows the true x",
    ),
    "frozen": (MOVES * [1, 1, 1, 0, 0, 0], "frozen-group", "'effector', but hardly moves 'object'"),
    "changes": (MOVES - START[:, None, None], "ignores-start", "but from zero"),
    "no residual": (
        np.diff(MOVES, axis=2, prepend=0) - START[:, None, None],
        "ignores-start",
        "but from zero",
    ),
    "one start": (MOVES + 5 - START[:, None, None], "ignores-start", "from one fixed place"),
    "astray": (
        0.6 * MOVES + 0.8 * np.roll(MOVES, 1, axis=0),
        "inaccurate",
        "'effector' ends [0-9]+% off and is 30% off from step 5",
    ),
    "weak and noisy": (0.5 * MOVES + NOISE, "weak-effect", "its effects are 0.[45]"),
    "drifting": (MOVES + 0.4, "noop-drift", "drifts by 2[0-9]%"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_stored_predictions_get_the_cause_and_no_symptom(fault):
    moves, name, text = FAULTS[fault]
    found = stored(moves + NOISE)
    assert list(found) == [name]
    assert re.search(text, found[name]), found[name]


@pytest.mark.parametrize("gain", [0.9, 1, 1.1])
@pytest.mark.parametrize("noise", [0.01, 1, 3])
def test_small_errors_and_noise_are_no_finding(gain, noise):
    assert stored(gain * MOVES + noise * NOISE) == {}


@pytest.mark.parametrize(("resolution", "frozen"), [(1e-3, False), (0.3, True)])
def test_beside_a_weak_effector_only_motion_below_the_resolution_is_frozen(resolution, frozen):
    groups = [attrs.evolve(group, resolution=resolution) for group in GROUPS]
    found = stored(MOVES * np.repeat([0.7, 0.06], 3), groups=groups)
    assert ("frozen-group" in found) == frozen


@pytest.mark.parametrize("degrees", [0, 3])
def test_a_slight_turn_does_not_hide_a_weak_effect(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = np.kron(np.eye(2), [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    assert list(stored(0.6 * MOVES @ turn)) == ["weak-effect"]


def test_a_sluggish_model_is_not_called_late():
    smoothed = sum(0.5 ** (steps + 1) * delayed(steps) for steps in range(8))
    assert "time-offset" not in stored(smoothed)


def test_unnamed_axes_are_called_by_their_columns():
    found = stored(MOVES[..., [0, 4, 2, 3, 1, 5]], groups=())
    assert "column 1 and column 4 are swapped" in found["mixed-axes"]


def test_one_metric_is_enough_for_a_verdict():
    assert list(stored(delayed(1), metrics="state_fde")) == ["time-offset"]


def test_too_few_contexts_stand_in_for_a_verdict():
    assert list(stored(-MOVES, contexts=3)) == ["too-few-contexts"]
    assert list(stored(MOVES + 200 * NOISE, contexts=10)) == ["inaccurate"]


def test_a_task_without_effects_blames_no_model():
    assert list(stored(NOISE, true=1e-5 * MOVES)) == ["uninformative-task"]


def test_a_task_without_different_returns_cannot_judge_a_choice():
    class Unrewarding(DotTask):
        def score(self, states, goal):
            return np.zeros(states.shape[:2])

    found = live(DotModel(0.5), Unrewarding())
    assert list(found) == ["weak-effect", "uninformative-task"]
    assert "differ in return in none of" in found["uninformative-task"]


def test_a_delay_is_counted_in_actions_whatever_the_stride(altered):
    model = altered(lambda path, batch: path - batch.actions, stride=2)
    assert live(model, DotTask(horizon=8)) == {"time-offset": "Its states are 1 step late."}


def test_heading_for_the_goal_is_the_cause_of_ignoring_the_action(altered):
    model = altered(lambda path, batch: batch.goal[:, None] + 0 * path)
    assert list(live(model)) == ["reads-goal"]
    assert list(live(model, metrics="state_fde")) == ["reads-goal"]


def test_unseeded_noise_is_no_leak(altered):
    rng = np.random.default_rng(1)

    def noisy(path, batch):
        return path + 0.1 * rng.normal(size=path.shape)

    assert live(altered(noisy, deterministic_seed=False)) == {}
    assert list(live(altered(noisy))) == ["not-repeatable"]


def test_findings_cost_a_steady_model_no_call(altered):
    model = altered()
    evaluate(model, DotTask(), 16, metrics="causal")
    assert model.calls == 2 + 3  # Two chunks, and three probes on the first.


@pytest.mark.parametrize("output", ["frames", "latents"])
def test_frames_and_latents_support_no_claim_of_direction_or_size(output):
    def found(gain):
        return list(live(DotModel(gain, states=False, **{output: True})))

    assert found(1) == found(0.6) == found(1.5) == []
    assert found(0) == ["ignores-actions"]
    assert found(-1) == ["wrong-futures"]


def test_a_cause_in_the_states_explains_the_frames():
    assert list(live(DotModel(-1, frames=True, latents=True))) == ["reversed-effect"]
    assert list(live(DotModel(0, frames=True, latents=True))) == ["ignores-actions"]


def test_collapse_is_the_encoders_fault_only_if_the_frames_differ():
    class Collapsed(DotModel):
        def encode(self, frames):
            return 1 + 1e-9 * super().encode(frames)

    class Still(DotTask):
        def propose(self, contexts, seeds, count):
            proposed = super().propose(contexts, seeds, count)
            return attrs.evolve(proposed, actions=0 * proposed.actions)

    model = Collapsed(states=False, latents=True)
    assert list(live(model)) == ["collapsed-latents"]
    assert list(live(model, Still())) == ["uninformative-task"]


def test_collapse_shows_in_stored_latents():
    latents = np.ones((40, 5, 8, 4))
    record = evaluate_arrays({"states": MOVES, "latents": latents}, {"latents": latents})
    assert [finding["id"] for finding in record.findings()] == ["collapsed-latents"]


def test_heavy_noise_hides_no_reversal_and_is_no_weakness():
    assert list(stored(10 * NOISE - MOVES)) == ["reversed-effect"]
    assert list(stored(100 * NOISE, contexts=12)) == ["inaccurate"]


def test_a_late_arm_explains_the_object_that_it_misses():
    moves = np.concatenate([delayed(1)[..., :3], np.roll(MOVES[..., 3:], 1, axis=0)], axis=-1)
    assert stored(moves + NOISE) == {"time-offset": "Its group 'effector' is 1 step late."}
