"""What holds for all four tasks."""

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wamprobe
from wamprobe import Chunk, View
from wamprobe.testing import task_checks

NAMES = ["pointmass", "blockpush", "gripper-catch", "occluded-object"]
VIEW = View("main", (64, 64))


@pytest.fixture(params=NAMES, scope="module")
def chunk(request):
    return Chunk.make(wamprobe.load_task(request.param), 0, range(500))


def subject(task, states):
    return states[..., task.spec.group(task.spec.scorer_groups[0]).indices]


@pytest.mark.parametrize("check", [c for name in NAMES for c in task_checks(name)], ids=str)
def test_conformance(check):
    if reason := check():
        pytest.skip(reason)


def test_contexts_differ_in_substance_and_none_is_solved(chunk):
    task, contexts = chunk.task, chunk.contexts
    for goal in (contexts.goal, task.other_goals(contexts, contexts.seeds)):
        distance = np.linalg.norm(subject(task, contexts.state) - goal, axis=-1)
        assert distance.min() > 0.15
        assert distance.std() > 0.05
    assert (task.other_goals(contexts, contexts.seeds) != contexts.goal).all()


def test_candidates_are_legal_and_mostly_differ_in_return(chunk):
    spec, candidates = chunk.task.spec, chunk.candidates
    assert (
        (spec.action_low <= candidates.actions) & (candidates.actions <= spec.action_high)
    ).all()
    assert (np.ptp(chunk.truth.returns, axis=1) > 0.01).mean() > 0.9
    assert all(len(set(names)) == spec.branches for names in candidates.names)
    for name in set(candidates.names.flat) - {"noop"}:
        assert candidates.actions[candidates.names == name][..., :2].std(axis=0).max() > 0.02


def test_candidates_do_not_give_the_goal_away(chunk):
    elsewhere = attrs.evolve(chunk.contexts, goal=-chunk.contexts.goal)
    assert_array_equal(chunk.task.candidates(elsewhere).actions, chunk.candidates.actions)


def test_the_past_leads_to_the_present(chunk):
    task = chunk.task
    later = task.advance(chunk.contexts, chunk.candidates.actions[:, 0, :3])
    for contexts in (chunk.contexts, later):
        states, actions = task.past(contexts, 7)
        replayed = task.rollout(attrs.evolve(contexts, state=states[:, 0]), actions[:, None])
        expected = np.concatenate([states[:, 1:], contexts.state[:, None]], axis=1)
        assert_allclose(replayed.states[:, 0], expected, atol=1e-12)


def test_history_frames_are_the_frames_that_were_seen(chunk):
    task, contexts = chunk.task, chunk.contexts.select(range(4))
    actions = chunk.candidates.actions[:4, :1, :2]
    seen = task.rollout(contexts, actions, [VIEW]).frames[VIEW][:, 0]
    history = task.history_frames(task.advance(contexts, actions[:, 0]), VIEW, 3)
    assert_array_equal(history, np.hstack([task.history_frames(contexts, VIEW, 1), seen]))


def test_the_goal_frame_shows_the_subject_at_the_goal(chunk):
    task, contexts = chunk.task, chunk.contexts.select(range(20))
    column, row = ((task.reach + contexts.goal * (1, -1)) / task.reach * 32).astype(int).T
    pixels = task.goal_frames(contexts, VIEW)[np.arange(20), row, column]
    assert (pixels == ((0, 90, 181) if task.spec.name == "pointmass" else (220, 90, 20))).all()


def test_everything_stays_in_view(chunk):
    columns = [index for group in chunk.task.spec.position_groups for index in group.indices]
    assert np.abs(chunk.truth.states[..., columns]).max() < chunk.task.reach


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("horizon", "branches", "size"), [(1, 2, 1), (20, 9, 33)])
def test_options(name, horizon, branches, size):
    task = wamprobe.load_task(f"{name},horizon={horizon},branches={branches},size={size}")
    view = View("main", task.spec.cameras["main"])
    truth = Chunk.make(task, 0, range(2), [view]).truth
    assert truth.frames[view].shape == (2, branches, horizon, size, size, 3)


@pytest.mark.parametrize("option", ["horizon=0", "branches=1", "size=0", "size=100000"])
def test_bad_options_are_refused(option):
    with pytest.raises(wamprobe.UsageError, match="must be between"):
        wamprobe.load_task(f"blockpush,{option}")


@pytest.mark.parametrize("name", NAMES)
def test_a_long_horizon_has_actions_throughout(name):
    chunk = Chunk.make(wamprobe.load_task(f"{name},horizon=30"), 0, range(50))
    moving = chunk.candidates.actions[..., :2].any(axis=-1)
    assert (moving.sum(axis=1) == chunk.task.spec.branches - 1).all()
    assert (chunk.task.fingerprint(0) != chunk.task.spec.fingerprint(0)) == chunk.task.roams
