"""Both tasks, against the environments as stable-worldmodel registers them."""

import gymnasium
import numpy as np
import pytest

from wamprobe import Chunk, View, load_task
from wamprobe.plugin import check_restore
from wamprobe.testing import task_checks

IDS = {"swm-pusht": "swm/PushT-v1", "swm-tworoom": "swm/TwoRoom-v1"}
VIEW = View("top", (224, 224), 5)


@pytest.fixture(scope="module", params=IDS)
def task(request):
    return load_task(request.param)


@pytest.fixture(scope="module")
def chunk(task):
    return Chunk.make(task, 0, range(4), [VIEW])


def test_conformance(task):
    for check in task_checks(task):
        assert check() is None or "reference" in check.name  # Those are another distribution's.


def test_restoring_is_exact_in_rare_contacts_too(task):
    check_restore(task, contexts=50)


def upstream_at(task, contexts):
    """Upstream's environment in one context, by its own reset and steps, and its goal image."""
    env = gymnasium.make(IDS[task.spec.name], disable_env_checker=True)
    (observations,), (lead_in,) = task.past(contexts, 10)
    (goal,) = contexts.goal.copy()
    if task.spec.name == "swm-pusht":
        at_rest, start = np.append(goal[:5], (0, 0)), observations[0, 4:]
        picture = env.reset(seed=1, options={"goal_state": at_rest})[1]["goal"]
        env.reset(seed=1, options={"state": start, "goal_state": start})
        env.unwrapped._set_goal_state(goal)
    else:
        env.reset(seed=1, options={"state": goal})
        picture = env.render()
        env.reset(seed=1, options={"state": observations[0, :2], "target_state": goal})
    for action in lead_in:
        env.step(action.copy())
    return env, picture


def test_frames_observations_and_success_are_upstreams(task, chunk):
    truth = chunk.truth
    for row in range(len(chunk)):
        env, goal_frame = upstream_at(task, chunk.contexts.select([row]))
        np.testing.assert_array_equal(chunk.history_frames(VIEW)[row, -1], env.render())
        np.testing.assert_array_equal(chunk.goal_frames(VIEW, chunk.contexts.goal)[row], goal_frame)
        for step, action in enumerate(chunk.candidates.actions[row, row]):
            observation, _, solved, _, _ = env.step(action.copy())
            if isinstance(observation, dict):
                observation = np.concatenate([observation["proprio"], observation["state"]])
            np.testing.assert_allclose(truth.observations[row, row, step], observation, atol=1e-9)
            assert truth.success[row, row, step] == solved
            if step % 5 == 4:
                np.testing.assert_array_equal(truth.frames[VIEW][row, row, step // 5], env.render())


def test_the_goal_is_a_success_with_the_best_return(task, chunk):
    for row, goal in enumerate(chunk.contexts.goal):
        task.restore_context(chunk.contexts, row)
        task.pose_at_goal(chunk.contexts.state[row], goal)
        state = task.read().state[None, None, None]
        assert task.succeeds(state, goal[None]) and task.score(state, goal[None]) > -1e-6
    assert (np.ptp(chunk.truth.returns, axis=1) > 10).all()


def test_the_segments_cover_what_is_drawn_in_their_colours(task, chunk):
    frames = chunk.history_frames(VIEW)[:, -1].astype(int)
    red, green, blue = np.moveaxis(frames, -1, 0)
    drawn = [red - blue > 90]
    if task.spec.name == "swm-pusht":
        drawn = [blue - red > 100, (blue - red > 15) & (blue - red < 60) & (blue > green)]
    segments = task.segment(chunk.contexts, VIEW)
    for number, pixels in enumerate(drawn, start=1):
        mask = segments == number
        assert (mask & pixels).sum() / (mask | pixels).sum() > 0.75
