"""Where contexts start, and what the columns of an environment's state are taken to be."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

from wamprobe import Chunk, UsageError
from wamprobe.plugin import check_restore
from wamprobe_tasks_gym import GymTask


class Clock(gymnasium.Env):
    """A point, and the number of its steps. The episode ends at step 100."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = spaces.Box(-1, 1, (1,), np.float64)

    def __init__(self, noise=0.0):
        self.noise = noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.zeros(2)
        return self.state, {}

    def step(self, action):
        self.state = self.state + np.r_[action + self.noise * self.np_random.normal(), 1]
        return self.state, 1.0, self.state[1] >= 100, False, {}


def forward(observation, rng):
    return [1.0]


def starts_of(task, count=100):
    return Chunk.make(task, 0, range(count)).contexts


@pytest.mark.parametrize("options", [{"policy": forward}, {"warmup": 400}])
def test_starts_are_spread_over_the_episode_up_to_where_it_is_lost(options):
    contexts = starts_of(GymTask(make=Clock, **options))
    assert_array_equal(contexts.elapsed, contexts.state[:, 1])
    assert contexts.elapsed.min() >= 4 and contexts.elapsed.max() < 100 - 8
    assert np.histogram(contexts.elapsed, 4, (0, 92))[0].min() >= 12


def test_a_time_limit_bounds_the_policys_episode_and_the_closed_loop():
    env = gymnasium.wrappers.TimeLimit(Clock(), 30)
    for _ in range(2):  # The second task finds the limit already lifted.
        task = GymTask(make=env, policy=forward)
        assert 25 < starts_of(task).elapsed.max() < 30
        assert task.spec.control.steps == 30
    assert not task.reset_contexts(np.arange(3)).state.any()


def test_no_start_on_cartpole_is_lost():
    task = GymTask("CartPole-v1")
    every_sequence = (np.arange(256)[:, None] >> np.arange(8) & 1)[None, ..., None]
    futures = task.rollout(starts_of(task, 12), every_sequence.repeat(12, axis=0))
    assert (~futures.terminated[:, :, -1]).any(axis=1).all()
    assert futures.terminated.any()


def test_no_start_has_a_velocity_that_the_observation_clips():
    chunk = Chunk.make(GymTask("Walker2d-v5"), 0, range(12))
    assert abs(chunk.contexts.state).max() < 10 == abs(chunk.truth.states).max()


def from_rows(rows):
    def starts(env, rng):
        env.state = rng.choice(rows)
        return env.state

    return starts


def test_starts_come_from_a_buffer_and_its_data_is_in_the_fingerprint():
    rows = np.array([[5.0, 10], [6, 20], [7, 97]])
    task = GymTask(make=Clock, starts=from_rows(rows))
    check_restore(task)
    assert_array_equal(np.unique(starts_of(task).state, axis=0), rows[:2])
    assert GymTask(make=Clock, starts=from_rows(rows)).fingerprint(0) == task.fingerprint(0)
    assert GymTask(make=Clock, starts=from_rows(rows + 1)).fingerprint(0) != task.fingerprint(0)
    with pytest.raises(UsageError, match="starts must return the observation"):
        GymTask(make=Clock, starts=lambda env, rng: None)


def test_a_padded_history_holds_legal_actions():
    shifted = type("Shifted", (Clock,), {"action_space": spaces.Discrete(2, start=3)})
    task = GymTask(make=shifted, warmup=0)
    assert task.spec.discrete_actions == (0,)
    assert task.spec.allows(task.past(starts_of(task, 2), 4)[1])


def test_noise_is_noticed_and_drawn_again():
    assert "noise" not in GymTask(make=Clock).spec.provides
    task = GymTask(make=Clock, env={"noise": 0.5})
    assert "noise" in task.spec.provides
    contexts, still = starts_of(task, 200), np.zeros((200, 2, 1, 1))
    before = task.rollout(contexts, still).states
    first, again, other = (task.redrawn(contexts, still, np.arange(200) + n) for n in (0, 0, 200))
    assert_array_equal(first.states, again.states)
    assert_array_equal(first.states[:, 0], first.states[:, 1])
    assert_allclose((first.states - other.states)[..., 0].std(), 0.5 * 2**0.5, rtol=0.15)
    assert_array_equal(task.rollout(contexts, still).states, before)


def layout(task):
    return {g.name: (g.indices, g.kind, g.unit) for g in task.spec.state_groups}


def test_hoppers_columns_are_named_as_gymnasium_documents_them():
    joints = ["rootx", "rootz", "rooty", "thigh_joint", "leg_joint", "foot_joint"]
    units = ["m", "m", "rad", "rad", "rad", "rad"]
    expected = {joints[n]: ((n - 1,), "position", units[n]) for n in range(1, 6)}
    expected |= {f"{joints[n]}_velocity": ((5 + n,), "velocity", f"{units[n]}/s") for n in range(6)}
    task = GymTask("Hopper-v5")
    assert layout(task) == expected
    assert task.spec.columns() == [1, 2, 3, 4]


def test_the_users_positions_alone_enter_distances():
    task = GymTask("InvertedPendulum-v5", positions=[1], unit="rad")
    assert task.spec.columns() == [1]
    assert layout(task)["slider"] == ((0,), "other", "m")
    assert layout(task)["hinge_velocity"] == ((3,), "velocity", "rad/s")


def test_other_observations_are_judged_column_by_column():
    assert layout(GymTask("CartPole-v1")) == {f"column_{n}": ((n,), "other", "") for n in range(4)}


def test_a_robots_fingers_do_not_stand_for_its_position():
    task = GymTask("FetchPickAndPlace-v4", warmup=0, branches=2)
    assert layout(task)["robot0:r_gripper_finger_joint"] == ((12,), "other", "m")
    assert not task.spec.position_groups
