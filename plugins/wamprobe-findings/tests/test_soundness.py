"""Faults of the truth, of the files and of a few contexts, and those seen with one true future."""

import re

import numpy as np
import pytest

from wamprobe import ModelCapabilities, Prediction, StateGroup, evaluate
from wamprobe.testing import DotTask, evaluate_arrays

RNG = np.random.default_rng(0)
START = RNG.uniform(0.2, 0.6, (40, 3))
ACTIONS = RNG.uniform(-0.03, 0.03, (40, 5, 1, 3)).repeat(8, axis=2)
ACTIONS[:, 0] = 0
ORIGIN = START[:, None, None]
MOVES = ACTIONS.cumsum(axis=2)
PATH = ORIGIN + MOVES
LATE = np.concatenate([0 * MOVES[:, :, :2], MOVES[:, :, :-2]], axis=2)
CURVED = ORIGIN + np.sin(4 * MOVES) / 4
NOISE = RNG.normal(0, 0.002, PATH.shape)
GROUPS = [StateGroup("arm", (0, 1, 2), "m", 1e-4, axes="xyz")]
TURN = np.array([[np.sqrt(3) / 2, 0.5, 0], [-0.5, np.sqrt(3) / 2, 0], [0, 0, 1]])


@pytest.fixture
def findings(said):
    def run(predicted, true=PATH, actions=ACTIONS):
        truth = {"states": true, "initial_state": START, "actions": actions}
        return said(evaluate_arrays(truth, {"states": predicted}, GROUPS, metrics="causal"))

    return run


def changed(paths, where, value):
    paths = paths.copy()
    paths[where] = value
    return paths


SLIPS = {
    "turned": (ORIGIN + MOVES @ TURN, "rotated-frame", "by 30°, mostly from x towards y"),
    "not summed": (ORIGIN + ACTIONS, "relative-actions", "do not add up"),
    "summed twice": (ORIGIN + MOVES.cumsum(axis=2), "relative-actions", "once too often"),
    "weak and late": (ORIGIN + 0.4 * LATE, "time-offset", "2 steps late"),
    "branches": (PATH[:, ::-1], "wrong-order", "Its branches"),
    "contexts": (np.roll(PATH, 7, axis=0), "wrong-order", "Its contexts"),
    "transposed": (PATH.swapaxes(0, 1).reshape(PATH.shape), "wrong-order", "branches first"),
    "teacher forcing": (PATH - 0.5 * ACTIONS, "truth-leak", "teacher forcing"),
    "blown up": (changed(PATH, np.s_[[3, 17], :, 5:], 1e4), "diverges", r"2 of 40 .*3 and .*17\."),
}
VERDICTS = {
    "turned": "partly partly",
    "summed twice": "partly no",
    "weak and late": "partly partly",
    "teacher forcing": "untested untested",
    "blown up": "yes partly",
}


@pytest.mark.parametrize("slip", SLIPS)
def test_the_slip_is_named_alone(slip, findings):
    predicted, name, text = SLIPS[slip]
    found = findings(predicted + NOISE / 4)
    assert list(found) == [name]
    assert found.verdict == VERDICTS.get(slip, "no no")
    assert re.search(text, found[name]), found[name]


def test_the_other_contexts_are_judged_without_those_that_diverge(findings):
    assert list(findings(changed(ORIGIN - MOVES, 3, 1e6))) == ["diverges", "reversed-effect"]


@pytest.mark.parametrize(
    ("true", "text"),
    [
        (changed(PATH, np.s_[:6, 2, 4:], 2 + MOVES[:6, 2, 4:]), "jumps, as at a reset, in 6 of 40"),
        (PATH[:, :, -1:].repeat(8, axis=2), "repeats one step in 40 of 40"),
        (changed(PATH, np.s_[:6], PATH[:6][:, :, [0, 1, 2, 2, 3, 4, 5, 6]]), "repeats one step"),
        (changed(PATH, np.s_[:6], ORIGIN[:6]), "stands still against its actions in 6 of 40"),
    ],
)
def test_a_broken_truth_is_not_blamed_on_the_model(true, text, findings):
    found = findings(PATH + NOISE, true)
    assert (list(found), found.verdict) == (["broken-truth"], "untested untested")
    assert text in found["broken-truth"]


@pytest.mark.parametrize(("times", "jumps"), [(7, True), (3, False)])
def test_a_jump_is_five_usual_steps(times, jumps, findings):
    true = changed(PATH, np.s_[:6, 0, 4:, 0], PATH[:6, 0, 4:, 0] + times * 0.04)
    assert ("broken-truth" in findings(PATH + NOISE, true)) == jumps


@pytest.mark.parametrize("factor", [0, 20], ids=["pause", "jump"])
def test_a_pause_or_a_jump_that_the_actions_ask_for_is_no_broken_truth(factor, findings):
    actions = changed(ACTIONS, np.s_[:3, :, 4], factor * ACTIONS[:3, :, 4])
    assert "broken-truth" not in findings(PATH + NOISE, ORIGIN + actions.cumsum(axis=2), actions)


def test_an_offset_of_each_branch_is_no_teacher_forcing(findings):
    wrong = np.random.default_rng(1).normal(0, 0.02, (40, 5, 1, 3))
    assert "truth-leak" not in findings(PATH + wrong)


def test_a_drift_is_no_turn_where_all_recorded_moves_are_alike(findings):
    actions = 0.1 * ACTIONS[:, 1:2] + [0.03, 0, 0]
    true = ORIGIN + actions.cumsum(axis=2)
    predicted = true + np.arange(1, 9)[:, None] * [-0.01, 0.02, 0]
    assert "rotated-frame" not in findings(predicted, true, actions)


@pytest.mark.parametrize(("times", "diverges"), [(13, True), (7, False)])
def test_a_rollout_diverges_at_ten_usual_moves(times, diverges, findings):
    predicted = changed(PATH, np.s_[3, :, -1, 0], times * 0.27)
    assert ("diverges" in findings(predicted + NOISE)) == diverges


def test_a_robot_that_reaches_its_target_at_once_has_a_sound_truth(findings):
    target = MOVES[:, :, -1:].repeat(8, axis=2)
    assert list(findings(ORIGIN + 0.5 * target, ORIGIN + target)) == ["weak-effect"]


def test_an_exact_answer_is_a_leak_unless_the_truth_is_a_toy(findings):
    assert findings(PATH) == {}
    assert findings(CURVED.astype(np.float32), CURVED)["truth-leak"].endswith("for 'arm'.")
    conditioned = changed(CURVED + NOISE, np.s_[:, :, :2], CURVED[:, :, :2])
    assert findings(conditioned, CURVED)["truth-leak"].endswith("up to step 2.")


@pytest.mark.parametrize(
    ("moves", "wanted"),
    [
        (MOVES, []),
        (0.6 * MOVES, ["weak-effect"]),
        (-MOVES, ["reversed-effect"]),
        (MOVES[..., [1, 0, 2]], ["mixed-axes"]),
        (MOVES - ACTIONS, ["time-offset"]),
        (0 * MOVES, ["inaccurate"]),
    ],
)
def test_one_true_future_is_enough(moves, wanted, findings):
    one = np.s_[:, 1:2]
    assert list(findings((ORIGIN + moves + NOISE)[one], PATH[one], ACTIONS[one])) == wanted


@pytest.mark.parametrize(("sign", "wanted"), [(1, ["scores-reversed"]), (-1, [])])
def test_a_cost_is_no_score(sign, wanted):
    class Planner:
        capabilities = ModelCapabilities("planner", scores=True)

        def predict(self, batch):
            ends = batch.observation + batch.actions.sum(axis=1)
            return Prediction(scores=sign * np.linalg.norm(ends - batch.goal, axis=1))

    record = evaluate(Planner(), DotTask(), 20, metrics="causal")
    assert [finding["id"] for finding in record.findings()] == wanted
