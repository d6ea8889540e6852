"""Each task against cases worked out on paper."""

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wamprobe
from wamprobe import Chunk, View


def run(name, state, actions):
    task = wamprobe.load_task(name)
    contexts = attrs.evolve(Chunk.make(task, 0, range(1)).contexts, state=[state])
    return task.rollout(contexts, np.array([[actions]], float)).states[0, 0]


def test_pointmass_adds_constant_steps_of_at_most_a_quarter():
    chunk = Chunk.make(wamprobe.load_task("pointmass"), 3, range(200))
    actions, contexts = chunk.candidates.actions, chunk.contexts
    assert actions.shape == (200, 5, 4, 2)
    assert (actions == actions[:, :, :1]).all()
    assert 0.24 < np.linalg.norm(actions, axis=-1).max() <= 0.25
    end = contexts.state[:, None] + 4 * actions[:, :, 0]
    assert_allclose(chunk.truth.returns, -np.linalg.norm(end - contexts.goal[:, None], axis=-1))


def test_the_block_moves_only_once_it_is_touched():
    # The face is at x = -0.15, so a pusher of radius 0.09 touches it at x = -0.24.
    states = run("blockpush", [-0.5, 0, 0, 0, 0.15, 0], [[0.2, 0], [0.2, 0], [-0.2, 0]])
    assert_allclose(states[:, 2:4], [[0, 0], [0.14, 0], [0.14, 0]], atol=1e-12)
    assert states[:, 5].tolist() == [0, 1, 0]


@pytest.mark.parametrize(("sideways", "dragged"), [(0.02, 0.02), (0.1, 0.05)])
def test_the_block_follows_sideways_until_the_pusher_slips(sideways, dragged):
    states = run("blockpush", [-0.24, 0, 0, 0, 0.15, 1], [[0.1, sideways]])
    assert_allclose(states[0, 2:4], [0.1, dragged])


def test_the_pusher_never_enters_the_block():
    task = wamprobe.load_task("blockpush")
    contexts = Chunk.make(task, 0, range(200)).contexts
    wild = np.random.default_rng(0).normal(size=(200, 4, 20, 2))
    states = task.rollout(contexts, wild).states
    outside = np.maximum(np.abs(states[..., :2] - states[..., 2:4]) - states[..., 4:5], 0)
    assert np.linalg.norm(outside, axis=-1).min() > 0.08


@pytest.mark.parametrize(("x", "grip", "caught"), [(0, 1, True), (0, -1, False), (0.11, 1, False)])
def test_the_ball_attaches_only_if_aligned_and_closed(x, grip, caught):
    states = run("gripper-catch", [x, 0, 0, 0.8, 0, 0, 0, 0], [[0, 0, grip]] * 10)
    assert_allclose(states[:4, 3], 0.8 - 0.025 * np.arange(1, 5) ** 2)
    assert_allclose(states[-1, [3, 7]], [0, 1] if caught else [-0.95, 0])


def test_a_held_ball_is_carried_and_falls_when_let_go():
    states = run("gripper-catch", [0, 0, 0, 0, 0, 0, 1, 1], [[0.2, 0.1, 1], [0, 0, -1]])
    assert_allclose(states[:, [2, 3, 7]], [[0.2, 0.1, 1], [0.2, 0.075, 0]])


def test_the_noop_keeps_a_grasp():
    task = wamprobe.load_task("gripper-catch")
    start = Chunk.make(task, 0, range(1)).contexts
    holding = attrs.evolve(start, state=[[0, 0, 0, 0, 0, 0, 1, 1]])
    candidates = task.candidates(holding)
    idle = task.actions_from_controls(holding, np.zeros((1, 1, 8, 3)))
    for actions in (candidates.actions[:, candidates.noop], idle):
        assert (task.rollout(holding, actions).states == holding.state).all()


def test_the_paddle_stops_the_rolling_ball():
    rolling = [0, 0, 0.12, 0, 0, 0.18]
    missed = run("occluded-object", [0.6, 0.5, *rolling], [[0, 0]] * 6)
    stopped = run("occluded-object", [0.6, 0, *rolling], [[0, 0]] * 6)
    assert_allclose(missed[-1, 2:6], [0.72, 0, 0.12, 0])
    assert_allclose(stopped[-1, 2:6], [0.6 - 0.23, 0, 0, 0])


def test_only_the_history_tells_where_the_hidden_ball_rolls():
    task = wamprobe.load_task("occluded-object")
    chunk = Chunk.make(task, 0, range(400))
    contexts, view = chunk.contexts, View("main", (64, 64))
    heading = np.sign(contexts.state[:, 4])

    without_ball = contexts.state.copy()
    without_ball[:, 2] = 9
    history = task.history_frames(contexts, view, 3)
    assert_array_equal(history[:, -1], task.draw(contexts, without_ball, view))

    ball = (history[:, 0] != history[:, -1]).any(axis=(1, 3))
    x = ((np.arange(64) + 0.5) / 32 - 1) * task.reach
    came_from = (ball * x).sum(axis=1) / ball.sum(axis=1) - contexts.state[:, 6]
    assert_array_equal(np.sign(came_from), -heading)

    moves = chunk.candidates.actions[..., 0].sum(axis=(1, 2))
    for hint in (*contexts.state[:, [0, 1, 6, 7]].T, *contexts.goal.T, moves):
        assert abs(np.corrcoef(hint, heading)[0, 1]) < 0.15
