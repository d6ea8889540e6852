import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wamprobe
from wamprobe import Candidates, Chunk, Futures, ModelCapabilities, StateGroup, View
from wamprobe.plugin import load_model
from wamprobe.testing import FINAL_ERROR, DotTask, adapter_checks

NAMES = [
    *("oracle", "noisy", "copy-last", "action-agnostic"),
    *("wrong-direction", "appearance-corrupted"),
]
VIEW = View("top", (16, 16))


def dot(without=(), **changes):
    task = DotTask()
    changes.setdefault("provides", set(task.spec.provides) - set(without))
    task.spec = attrs.evolve(task.spec, **changes)
    return task


def load(name, task, **wanted):
    template = ModelCapabilities("wanted", **{"states": True, "frames": True, **wanted})
    return load_model(name).predictor(task.spec, template)


def ask(name, task=None, contexts=6, **changes):
    task = task or dot()
    chunk = Chunk.make(task, 0, range(contexts), [VIEW])
    query = chunk.query()
    edits = {field: edit(getattr(query, field)) for field, edit in changes.items()}
    return chunk, load(name, task).ask(attrs.evolve(query, **edits))


def test_the_packs():
    registry = wamprobe.Registry()
    assert registry.references() == NAMES
    assert registry.references(marks_only=True) == ["oracle", "copy-last"]


@pytest.mark.parametrize("check", [c for name in NAMES for c in adapter_checks(name)], ids=str)
def test_conformance(check):
    if reason := check():
        pytest.skip(reason)


def test_oracle_and_its_inverted_twin():
    chunk, oracle = ask("oracle")
    _, inverted = ask("appearance-corrupted")
    path = chunk.contexts.state[:, None, None] + chunk.candidates.actions.cumsum(axis=2)
    assert_array_equal(oracle.states, path)
    assert_array_equal(inverted.states, path)
    assert_array_equal(oracle.frames["top"], chunk.truth.frames[VIEW])
    assert_array_equal(inverted.frames["top"], 255 - chunk.truth.frames[VIEW])


def test_copy_last_repeats_the_present():
    chunk, answer = ask("copy-last")
    assert (answer.states == chunk.contexts.state[:, None, None]).all()
    assert (answer.frames["top"] == chunk.history_frames(VIEW)[:, None]).all()


def test_wrong_direction_is_the_future_of_the_negated_actions():
    _, mirrored = ask("wrong-direction")
    _, negated = ask("oracle", actions=np.negative)
    assert_allclose(mirrored.states, negated.states, atol=1e-12)
    assert_allclose(mirrored.frames["top"], negated.frames["top"], atol=1)


def test_action_agnostic_moves_the_same_way_whatever_is_asked():
    chunk, answer = ask("action-agnostic")
    assert (answer.states == answer.states[:, :1]).all()
    assert (answer.frames["top"] == answer.frames["top"][:, :1]).all()
    assert np.abs(answer.states[:, 0, -1] - chunk.contexts.state).max(axis=-1).min() > 0.1
    assert_array_equal(ask("action-agnostic", actions=np.zeros_like)[1].states, answer.states)
    _, shorter = ask("action-agnostic", actions=lambda actions: actions[:, :, :2])
    assert_array_equal(shorter.states, answer.states[:, :, :2])


def test_noise_has_the_asked_size_in_units_of_typical_motion():
    chunk, answer = ask("noisy,std=0.3", dot(typical_motion=2.0), contexts=300)
    noise = answer.states - chunk.truth.states
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.6), abs=0.02)


def test_noise_follows_the_seed_and_the_actions_alone():
    def noise(**changes):
        return ask("noisy", **changes)[1].states - ask("oracle", **changes)[1].states

    plain = noise()
    assert_array_equal(noise(actions=lambda actions: actions[:, ::-1]), plain[:, ::-1])
    assert_array_equal(noise(names=lambda names: names[:, ::-1]), plain)
    assert not np.isclose(noise(seeds=lambda seeds: seeds + 1), plain, atol=1e-9).any()
    changed = ~np.isclose(noise(actions=np.negative), plain, atol=1e-9).all(axis=(2, 3))
    assert changed.sum(axis=1).tolist() == [3] * 6  # All but the no-op, as -0.0 is 0.0.


@pytest.mark.parametrize("std", ["-1", "nan", "inf"])
def test_a_bad_std_is_refused(std):
    with pytest.raises(wamprobe.UsageError, match="std must be"):
        load_model(f"noisy,std={std}")


@pytest.mark.parametrize("name", NAMES)
def test_the_wanted_layout_is_honoured(name):
    task = dot(state_groups=(StateGroup("x", [0]), StateGroup("y", [1])))
    query = Chunk.make(task, 0, range(3)).query()
    whole = load(name, task, frame_size=(8, 12)).ask(query)
    cut = load(name, task, frame_size=(8, 12), stride=2, state_groups=["y"]).ask(query)
    assert_array_equal(cut.states[..., 1], whole.states[:, :, 1::2, 1])
    assert np.isnan(cut.states[..., 0]).all()
    assert cut.frames["top"].shape == (3, 4, 2, 8, 12, 3)
    assert_array_equal(cut.frames["top"], whole.frames["top"][:, :, 1::2])
    assert load(name, task, frames=False).ask(query).frames == {}


@pytest.mark.parametrize("name", ["noisy", "wrong-direction"])
def test_flags_stay_true_and_frames_need_drawing(name):
    groups = (StateGroup("x", [0]), StateGroup("angle", [1], kind="flag"))
    chunk, answer = ask(name, dot(without=["drawing"], state_groups=groups))
    assert answer.frames == {}
    assert_array_equal(answer.states[..., 1], chunk.truth.states[..., 1])
    assert (answer.states[..., 0] != chunk.truth.states[..., 0]).any()


class Stored(DotTask):
    """Truth from a file: final returns, but no actions, no start and no scorer."""

    def __init__(self):
        super().__init__()
        self.spec = attrs.evolve(
            self.spec,
            provides=["returns"],
            context_count=6,
            recorded=True,
            action_low=(),
            action_high=(),
        )

    def candidates(self, contexts, count=None):
        return Candidates(np.zeros((len(contexts), 4, 4, 0)), np.array(list("abcd")))

    def rollout(self, contexts, actions, views=()):
        live = DotTask()
        futures = live.rollout(contexts, live.candidates(contexts).actions, views)
        returns = live.score(futures.states, contexts.goal)
        return Futures(states=futures.states, frames=futures.frames, returns=returns)


def test_on_stored_truth_each_gives_what_it_can():
    chunk, oracle = ask("oracle", Stored())
    assert_array_equal(oracle.scores, chunk.truth.returns)
    noise = ask("noisy", Stored())[1].states - oracle.states
    assert not np.isclose(noise[:, 0], noise[:, 1]).any()
    assert load("copy-last", Stored()).capabilities.outputs == ("scores",)
    assert not load("oracle", Stored()).setup.answers_again
    with pytest.raises(wamprobe.UsageError, match="'wrong-direction' cannot be computed"):
        load("wrong-direction", Stored())


def test_a_run_gets_its_marks():
    record = wamprobe.evaluate("noisy", DotTask(), 8, metrics=[FINAL_ERROR])
    marks = record.summary["models"]["noisy"]["marks"]
    oracle, still = (marks[mark]["final_error"]["value"] for mark in ("oracle", "copy-last"))
    assert oracle == 0 < record.metric("final_error").value < still


def test_columns_that_are_no_positions_are_mirrored_and_get_noise_of_their_own_size():
    task = dot(
        state_groups=(
            StateGroup("speed", [0], kind="velocity"),
            StateGroup("on", [1], kind="flag"),
        ),
        scorer_groups=(),
    )
    chunk, mirrored = ask("wrong-direction", task, 200)
    true, start = chunk.truth.states, chunk.contexts.state[:, None, None]
    assert_allclose(mirrored.states[..., 0], (2 * start - true)[..., 0], atol=1e-12)
    assert_array_equal(mirrored.states[..., 1], true[..., 1])
    noise = (ask("noisy", task, 200)[1].states - true)[..., 0]
    assert_allclose(noise.std() / np.sqrt(np.square(true - start)[..., 0].mean()), 0.1, rtol=0.1)
