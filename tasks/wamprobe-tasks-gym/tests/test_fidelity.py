"""The tasks against the environments as their makers ship them."""

import gymnasium
import numpy as np
import pytest

from wamprobe import Chunk, View, load_task
from wamprobe_tasks_gym._pusht_physics import GOAL_POSE, is_solved


def pusht_env(**arguments):
    return gymnasium.make("gym_pusht:gym_pusht/PushT-v0", **arguments).unwrapped


def test_pusht_is_bit_identical_also_against_the_walls():
    task, env = load_task("pusht"), pusht_env()
    rng = np.random.default_rng(0)
    crowded = 0
    for _ in range(20):
        start = (*rng.uniform(50, 450, 2), *rng.uniform(100, 400, 2), rng.uniform(-3, 3))
        observation, _ = env.reset(options={"reset_to_state": start})
        task.restore((start, ()))
        for _ in range(30):
            target = np.clip(observation[2:4] + rng.normal(0, 40, 2), 0, 512)
            observation, *_, info = env.step(target)
            task.step(target)
            np.testing.assert_array_equal(task.read().observation, observation)
            assert task.read().success == info["is_success"]
            arbiters = []
            env.block.each_arbiter(arbiters.append)
            crowded += len(arbiters) > 1
    assert crowded > 10


def test_pusht_frames_are_the_environments_own():
    task = load_task("pusht")
    env = pusht_env(obs_type="pixels", observation_height=64, observation_width=80)
    contexts = Chunk.make(task, 0, range(4)).contexts
    frames = task.history_frames(contexts, View("top", (64, 80)), 1)[:, 0]
    for row, frame in enumerate(frames):
        task.restore_context(contexts, row)
        start, targets = task.save()
        env.reset(options={"reset_to_state": start})
        theirs = [env.step(np.array(target))[0] for target in targets][-1]
        np.testing.assert_array_equal(frame, theirs)


@pytest.mark.parametrize("size", [(33, 47), (256, 256), (601, 515)])
def test_pusht_frames_are_resized_as_the_environment_does(size):
    task = load_task("pusht")
    Chunk.make(task, 0, range(1)).contexts  # noqa: B018
    frame, env = task.render("top", size), task.env
    env.obs_type = "pixels"
    env.observation_height, env.observation_width = size
    np.testing.assert_array_equal(frame, env.get_obs())


def test_pusht_success_is_the_environments_own():
    env, rng = pusht_env(), np.random.default_rng(0)
    env.reset(seed=0)
    verdicts = []
    for pose in rng.normal(GOAL_POSE, (1, 1, 0.015), (60, 3)):
        env.block.angle, env.block.position = pose[2], tuple(pose[:2])
        verdicts.append(is_solved(pose))
        assert verdicts[-1] == (env._get_coverage() > env.success_threshold)
    assert 0.1 < np.mean(verdicts) < 0.9


def test_pusht_scorer_on_paper():
    task = load_task("pusht")
    goal = Chunk.make(task, 0, range(1)).contexts.goal
    shifted = task.state_from_observation(np.array([[[[0, 0, 259, 260, np.pi / 4]]]]))
    assert task.score(shifted, goal) == pytest.approx(-5)


@pytest.mark.parametrize(
    ("name", "env_id"), [("fetch-push", "FetchPush-v4"), ("fetch-pick", "FetchPickAndPlace-v4")]
)
def test_fetch_is_bit_identical(name, env_id):
    task, env = load_task(name), gymnasium.make(f"gymnasium_robotics:{env_id}").unwrapped
    rng = np.random.default_rng(0)
    task.env.reset(seed=3)
    observation, _ = env.reset(seed=3)
    start = observation["achieved_goal"]
    for step in range(30):
        towards = np.append(30 * observation["observation"][6:9], 1) if step < 15 else (1, 1, 0, -1)
        action = towards + rng.normal(0, 0.2, 4)
        observation, *_, info = env.step(action)
        task.step(action)
        reading, cube = task.read(), env.data.site("object0")
        np.testing.assert_array_equal(reading.observation, observation["observation"])
        np.testing.assert_array_equal(reading.goal, observation["desired_goal"])
        assert reading.success == info["is_success"]
        faces = cube.xpos + 0.025 * cube.xmat.reshape(3, 3).T[:2]
        np.testing.assert_allclose(reading.state[6:12], faces.ravel(), atol=1e-9)
    assert np.linalg.norm(observation["achieved_goal"] - start) > 0.005


def test_reachers_effector_is_its_fingertip():
    task = load_task("reacher")
    contexts = Chunk.make(task, 0, range(1)).contexts
    np.testing.assert_allclose(contexts.state[0, :2], task.env.data.body("fingertip").xpos[:2])


def test_frames_are_upright_and_not_mirrored():
    task = load_task("reacher")
    Chunk.make(task, 0, range(1))
    task.env.set_state(np.array([np.pi, 0, 0.15, 0.1]), np.zeros(4))
    red, green, blue = np.moveaxis(task.render("top", (100, 100)).astype(int), -1, 0)
    rows, columns = np.nonzero(((red > 2 * green) & (green == blue))[10:90, 10:90])
    # The camera sees 0.7 m * tan(22.5°) = 0.29 m to each side.
    assert columns.mean() + 10 == pytest.approx(50 + 50 * 0.15 / 0.29, abs=2)
    assert rows.mean() + 10 == pytest.approx(50 - 50 * 0.1 / 0.29, abs=2)
