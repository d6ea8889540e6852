"""What holds for each of the five tasks."""

import functools
import pickle

import attrs
import numpy as np
import pytest

from wamprobe import Chunk, UsageError, View, load_task
from wamprobe.plugin import check_restore
from wamprobe.testing import task_checks

MANIPULATION = ["pusher", "pusht", "fetch-push", "fetch-pick"]
TASKS = ["reacher", *MANIPULATION]

task_of = functools.cache(load_task)
each_task = pytest.mark.parametrize("name", TASKS)


@functools.cache
def chunk_of(name):
    return Chunk.make(task_of(name), 0, range(12))


def columns(name, group):
    return list(task_of(name).spec.group(group).indices)


@each_task
def test_conformance(name):
    # The reference models need other distributions, and are run where all are installed.
    *checks, reference_order = task_checks(task_of(name), name=name, contexts=3)
    assert "reference" in str(reference_order)
    assert [check() for check in checks] == [None] * len(checks)


@pytest.mark.parametrize("name", MANIPULATION)
def test_contexts_in_contact_restore_exactly(name):
    task, chunk = task_of(name), chunk_of(name)
    (flag,) = (group for group in task.spec.state_groups if group.kind == "flag")
    rows = np.flatnonzero(chunk.contexts.state[:, flag.indices[0]])
    assert 0 < len(rows) < len(chunk)
    actions = chunk.candidates.actions[rows, :1]
    straight = task.uninterrupted(rows, chunk.contexts.seeds[rows], actions)
    np.testing.assert_array_equal(straight.states, chunk.truth.states[rows, :1])
    np.testing.assert_array_equal(straight.observations, chunk.truth.observations[rows, :1])


@pytest.mark.parametrize("name", MANIPULATION)
def test_most_contexts_move_the_object_and_differ_in_return(name):
    chunk, thing = chunk_of(name), columns(name, "object")
    resolution = task_of(name).spec.group("object").resolution
    moves = chunk.truth.states[:, :, -1, thing] - chunk.contexts.state[:, None, thing]
    moved = np.linalg.norm(moves, axis=-1).max(axis=1) > resolution
    assert (moved & (np.ptp(chunk.truth.returns, axis=1) > resolution)).mean() >= 0.6


@each_task
def test_observations_give_the_observed_groups(name):
    task, truth = task_of(name), chunk_of(name).truth
    observed = [index for group in task.spec.observed_groups for index in columns(name, group)]
    assert truth.observations.shape[-1] == task.spec.observation_size
    states = task.state_from_observation(truth.observations)
    np.testing.assert_allclose(states[..., observed], truth.states[..., observed], atol=1e-9)


@each_task
def test_the_scorer_reads_only_its_groups(name):
    task, chunk = task_of(name), chunk_of(name)
    read = [index for group in task.spec.scorer_groups for index in columns(name, group)]
    states = np.full(chunk.truth.states.shape, np.nan)
    states[..., read] = chunk.truth.states[..., read]
    np.testing.assert_array_equal(task.score(states, chunk.contexts.goal), chunk.truth.returns)


@each_task
def test_zero_controls_are_the_noop(name):
    chunk = chunk_of(name)
    noop = chunk.candidates.actions[np.arange(len(chunk)), chunk.candidates.noop][:, None]
    actions = task_of(name).actions_from_controls(chunk.contexts, np.zeros_like(noop))
    np.testing.assert_array_equal(actions, noop)


@each_task
@pytest.mark.parametrize("count", [1, 2, 33])
def test_any_number_of_distinct_candidates_later_in_the_episode(name, count):
    task, chunk = task_of(name), chunk_of(name)
    later = task.advance(chunk.contexts.select([0, 1]), chunk.candidates.actions[:2, 0, :5])
    actions = task.candidates(later, count).actions
    assert actions.shape == (2, count, task.spec.horizon, task.spec.action_size)
    assert (actions >= task.spec.action_low).all() and (actions <= task.spec.action_high).all()
    assert len(np.unique(actions[0], axis=0)) >= 0.8 * count
    assert np.isfinite(task.score_actions(later, actions)).all()


@each_task
def test_the_goal_pose_passes_the_success_test(name):
    task, contexts = task_of(name), chunk_of(name).contexts
    for row in range(3):
        task.restore_context(contexts, row)
        task.pose_at_goal(contexts.state[row], contexts.goal[row])
        if name != "pusht":
            task.step(np.zeros(task.spec.action_size))
        assert task.read().success


@each_task
def test_success_on_states_is_the_simulators_own(name):
    """Solved scenes are disturbed more and more, so that both answers occur."""
    task, contexts, rng = task_of(name), chunk_of(name).contexts, np.random.default_rng(0)
    readings = []
    for row in range(3):
        for spread in np.geomspace(0.003, 0.15, 8):
            task.restore_context(contexts, row)
            task.pose_at_goal(contexts.state[row], contexts.goal[row])
            if name == "pusht":
                task._world.block.angle += spread * rng.normal()
            else:
                for _ in range(3):
                    task.step(np.clip(6 * spread * rng.normal(size=task.spec.action_size), -1, 1))
            readings.append(task.read())
        task.restore_context(contexts, row)
        task.step(chunk_of(name).candidates.actions[row, 0, 0])
        readings.append(task.read())
    states, goals = (np.array([getattr(r, key) for r in readings]) for key in ("state", "goal"))
    unread = [g for g in task.spec.state_groups if g.name not in task.spec.scorer_groups]
    states[:, task.spec.columns(unread)] = np.nan
    own = [reading.success for reading in readings]
    assert task.succeeds(states[:, None, None], goals)[:, 0, 0].tolist() == own
    assert 0 < sum(own) < len(own)


@each_task
def test_frames_depend_on_nothing_drawn_before(name):
    task, contexts = task_of(name), chunk_of(name).contexts.select([0, 1])
    view = View(next(iter(task.spec.cameras)), (40, 56))
    first = task.history_frames(contexts, view, 2)
    goals = task.goal_frames(contexts, view)
    task.history_frames(contexts, View(view.camera, (90, 70)), 1)
    np.testing.assert_array_equal(task.history_frames(contexts, view, 2), first)
    assert goals.shape == (2, 40, 56, 3)
    assert (goals != first[:, -1]).any() and (first[0] != first[1]).any()


@pytest.mark.parametrize("name", ["reacher", "fetch-push", "fetch-pick"])
def test_another_goal_shows_in_the_goal_frame(name):
    task, contexts = task_of(name), chunk_of(name).contexts.select([0])
    other = attrs.evolve(contexts, goal=task.other_goals(contexts, contexts.seeds))
    view = View(next(iter(task.spec.cameras)), (48, 48))
    assert (task.goal_frames(other, view) != task.goal_frames(contexts, view)).any()


def test_the_noop_keeps_a_grasp_that_zeros_would_lose():
    task, chunk = task_of("fetch-pick"), chunk_of("fetch-pick")
    (grasped,), height = columns("fetch-pick", "grasped"), columns("fetch-pick", "object")[2]
    state = chunk.contexts.state
    rows = np.flatnonzero((state[:, grasped] == 1) & (state[:, height] > 0.47))
    assert len(rows)
    held = chunk.truth.states[rows, chunk.candidates.noop[rows], -1, height]
    np.testing.assert_allclose(held, state[rows, height], atol=0.01)
    dropped = task.rollout(chunk.contexts.select(rows), np.zeros((len(rows), 1, 20, 4)))
    assert (dropped.states[:, 0, -1, height] < 0.44).all()


def test_a_solid_cylinder_goes_with_the_hand():
    def farthest(chunk):
        moves = chunk.truth.states[:, :, -1, 3:6] - chunk.contexts.state[:, None, 3:6]
        return np.linalg.norm(moves, axis=-1).max()

    check_restore(task_of("pusher,solid=true"))
    assert farthest(chunk_of("pusher")) < 0.06 < 0.1 < farthest(chunk_of("pusher,solid=true"))


def test_options_survive_pickling_and_change_the_suite():
    task = load_task("pusher,horizon=3,branches=4,size=32,solid=true")
    assert pickle.loads(pickle.dumps(task)).spec == task.spec
    assert Chunk.make(task, 0, range(1)).truth.states.shape == (1, 4, 3, 21)
    assert task.fingerprint(0) != task_of("pusher").fingerprint(0)


@pytest.mark.parametrize("option", ["horizon=0", "branches=1", "size=0", "size=big", "colour=red"])
def test_bad_options_are_refused(option):
    with pytest.raises(UsageError):
        load_task(f"pusht,{option}")
