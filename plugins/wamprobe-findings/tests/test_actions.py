"""Corrections of the actions, which only asking the model again can confirm."""

import re

import attrs
import numpy as np
import pytest

from wamprobe import Candidates, Futures, ModelCapabilities, Prediction, evaluate, uniform
from wamprobe.testing import DotTask

MOVES = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]]) * 0.1


def steer(start, actions):
    """Paths [...,T,2] of a dot whose actions are turned by an angle that depends on its start."""
    turn = np.exp(40j * start.sum(axis=-1, keepdims=True))
    moves = (turn * (actions[..., 0] + 1j * actions[..., 1])).cumsum(axis=-1)
    return start[..., None, :] + np.stack([moves.real, moves.imag], axis=-1)


class Turned(DotTask):
    """No one reordering of its states undoes a mix-up of its actions."""

    def __init__(self, noise=0.0, **changes):
        super().__init__(branches=5)
        provides = {"initial_state", "noop", "goal"}
        self.noise, self.spec = noise, attrs.evolve(self.spec, provides=provides, **changes)

    def rollout(self, contexts, actions, views=()):
        states = steer(contexts.state[:, None], actions)
        return Futures(states=states + self.noise * (uniform(contexts.seeds, "", (5, 4, 2)) - 0.5))


class Wired:
    capabilities = ModelCapabilities("wired", states=True)

    def __init__(self, given):
        self.given, self.rows = given, 0

    def predict(self, batch):
        self.rows += len(batch)
        return Prediction(states=steer(batch.state, self.given(batch.actions)))


def saturating(factor):
    return lambda actions: (factor * actions).clip(-0.2, 0.2)


FAULTS = {
    "swapped": (lambda a: a[..., ::-1], "mixed-axes", "Swapping actions 0 and 1 cuts", "no no"),
    "negated": (lambda a: a * [-1, 1], "mixed-axes", "Negating action 0 cuts", "no no"),
    "negated and halved": (lambda a: a * [0.5, -0.5], "mixed-axes", "1, .* about 2, cuts", "no no"),
    "55 times too small": (saturating(1 / 55), "action-scale", "by about 55 cuts", "no no"),
    "11 times too large": (saturating(11), "action-scale", r"about 0\.0(8|9)", "partly no"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_fitted_correction_is_named_whatever_the_chunks(fault, said):
    given, name, text, verdict = FAULTS[fault]
    whole, cut = (
        said(evaluate(Wired(given), Turned(chunk_size=size), 32, metrics="causal"))
        for size in (32, 1)
    )
    assert (list(whole), whole.verdict) == ([name], verdict)
    assert re.search(text, whole[name]), whole[name]
    assert whole == cut


def test_a_noisy_truth_hides_no_swap(said):
    found = said(evaluate(Wired(FAULTS["swapped"][0]), Turned(0.2), 32, metrics="causal"))
    assert (list(found), found.verdict) == (["mixed-axes"], "no no")


def test_a_task_without_positions_is_searched_too(said):
    groups = tuple(attrs.evolve(group, kind="velocity") for group in Turned().spec.state_groups)
    model = Wired(FAULTS["swapped"][0])
    found = said(evaluate(model, Turned(state_groups=groups), 32, metrics="causal"))
    assert "Swapping actions 0 and 1" in found["mixed-axes"]


def test_diverged_contexts_are_named_and_the_others_searched(said):
    class Unstable(Wired):
        def predict(self, batch):
            states = super().predict(batch).states
            return Prediction(states=np.where(batch.state[:, None] > 0.45, np.nan, states))

    found = said(evaluate(Unstable(FAULTS["swapped"][0]), Turned(), 50, metrics="causal"))
    assert (list(found), found.verdict) == (["diverges", "mixed-axes"], "no no")


@pytest.mark.parametrize(
    ("given", "asked"),
    [
        (lambda a: a, False),
        (lambda a: a * [1, 0.45], False),
        (lambda a: a * [1, 0.3], True),
        (lambda a: a * 0.5, False),
        (lambda a: a * 0, True),
        (lambda a: a + 0.3 * np.sin(900 * a[..., ::-1]), True),
    ],
    ids=["exact", "15% astray", "25% astray", "weak", "blind", "erratic"],
)
def test_a_rightly_wired_model_is_asked_little_and_told_no_cause(given, asked, said):
    model = Wired(given)
    found = said(evaluate(model, Turned(), 50, metrics="causal"))
    assert found.keys() <= {"inaccurate", "fails-in-region", "weak-effect", "ignores-actions"}
    assert model.rows <= 1.3 * 50 * 5
    assert (model.rows > 50 * 5 + 3 * 2 * 5) == asked


@pytest.mark.parametrize(("gain", "name"), [(0.4, "weak-effect"), (0.3, "action-scale")])
def test_only_a_large_factor_is_put_down_to_the_actions(gain, name, said):
    found = said(evaluate(Wired(lambda a: gain * a), Turned(), 32, metrics="causal"))
    assert (list(found), found.verdict) == ([name], "partly partly")


class Grid(Turned):
    """Five discrete moves. An episode ends when the dot leaves the square."""

    def __init__(self):
        super().__init__(action_low=(0,), action_high=(4,), discrete_actions=(0,))
        self.spec = attrs.evolve(self.spec, provides=("initial_state", "terminated"))

    def propose(self, contexts, seeds, count):
        actions = uniform(seeds, "moves", (count, 1, 1)).argsort(axis=1).repeat(4, axis=2)
        return Candidates(actions.astype(float), np.array(list("abcde")))

    def rollout(self, contexts, actions, views=()):
        states = steer(contexts.state[:, None], MOVES[actions[..., 0].astype(int)])
        ended = (abs(states).max(axis=-1) > 0.6).cumsum(axis=2)
        return Futures(states=np.where(ended[..., None] > 1, 9, states), terminated=ended > 0)


@pytest.mark.parametrize(
    ("numbers", "remedy"),
    [
        ([0, 1, 2, 3, 4], None),
        ([0, 2, 1, 3, 4], "2 for 1 and 1 for 2"),
        ([1, 2, 3, 4, 0], "4 for 0, 0 for 1, 1 for 2, 2 for 3 and 3 for 4"),
    ],
)
def test_discrete_actions_are_only_renumbered(numbers, remedy, said):
    def looked_up(actions):
        assert np.isin(actions, range(5)).all()
        return MOVES[numbers][actions[..., 0].astype(int)]

    found = said(evaluate(Wired(looked_up), Grid(), 50, metrics="causal"))
    assert (found.verdict == "yes yes") == (not remedy)
    assert list(found) == ["mixed-axes"] * bool(remedy)
    assert all(f"Giving it {remedy} cuts" in text for text in found.values())
