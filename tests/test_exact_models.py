"""A model that is the environment's own dynamics is never blamed, and a miswired one always is.

None of these models stops at an episode's end, and the tasks are given nothing but the environment.
"""

import attrs
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from wamprobe import ModelCapabilities, Prediction, evaluate
from wamprobe_tasks_gym import GymTask

# An unguarded step after the end is what these models are meant to take.
pytestmark = pytest.mark.filterwarnings("ignore:.*calling 'step\\(\\)' even though")


def angles(observation, cosines, sines):
    return np.arctan2(observation[sines], observation[cosines])


def as_state(convert):
    def place(env, observation):
        env.state = convert(observation)

    return place


def as_joints(convert):
    def place(env, observation):
        env.set_state(*(np.array(part) for part in convert(env.model, observation)))

    return place


@as_joints
def leading_joints(model, o):
    """The observation begins with `qpos`, less the place on the floor, and then `qvel`."""
    skipped = {4: 0, 8: 2, 11: 1, 17: 1}.get(len(o), 2)
    known = model.nq - skipped
    return np.r_[np.zeros(skipped), o[:known]], o[known : known + model.nv]


PLACE = {
    "CartPole-v1": as_state(lambda o: o),
    "MountainCar-v0": as_state(lambda o: o),
    "MountainCarContinuous-v0": as_state(lambda o: o.astype(np.float32)),
    "Pendulum-v1": as_state(lambda o: np.r_[angles(o, 0, 1), o[2]]),
    "Acrobot-v1": as_state(lambda o: np.r_[angles(o, [0, 2], [1, 3]), o[4:]]),
    "InvertedPendulum-v5": leading_joints,
    "InvertedDoublePendulum-v5": as_joints(
        lambda _, o: (np.r_[o[0], angles(o, [3, 4], [1, 2])], o[5:8])
    ),
    "Reacher-v5": as_joints(
        lambda _, o: (np.r_[angles(o, [0, 1], [2, 3]), o[4:6]], np.r_[o[6:8], 0, 0])
    ),
    "Pusher-v5": as_joints(
        lambda m, o: (
            np.r_[o[:7], (o[17:19] - m.body("object").pos[:2])[::-1], 0, 0],
            np.r_[o[7:14], np.zeros(4)],
        )
    ),
    **dict.fromkeys(["Swimmer-v5", "HalfCheetah-v5", "Hopper-v5", "Walker2d-v5"], leading_joints),
    **dict.fromkeys(["Ant-v5", "Humanoid-v5", "HumanoidStandup-v5"], leading_joints),
}
VELOCITY = {"CartPole-v1": 1, "Pendulum-v1": 2, "Acrobot-v1": 4, "InvertedDoublePendulum-v5": 6}
VELOCITY |= {"Reacher-v5": 7, "Pusher-v5": 8, "Ant-v5": 20}
VELOCITY |= dict.fromkeys(["Humanoid-v5", "HumanoidStandup-v5"], 40)
"""A column that holds a velocity. Elsewhere, the last one does."""


class Dynamics:
    """Steps its own copy of the environment, from the state that the observation tells."""

    def __init__(self, env, place, name="exact", reverse=False, wrong_column=None, history=1):
        self.env, self.place = env, place
        self.reverse, self.wrong_column = reverse, wrong_column
        self.capabilities = ModelCapabilities(name, states=True, history=history)
        self.answers = {}

    def setup(self, task):
        self.task = task

    def predict(self, batch):
        assert self.task.allows(batch.actions)
        actions = np.array(batch.actions)
        if self.reverse:
            actions[..., 0] = self.task.action_low[0] + self.task.action_high[0] - actions[..., 0]
        states = np.array([self.follow(batch, row, actions[row]) for row in range(len(batch))])
        if self.wrong_column is not None:
            states[..., self.wrong_column] *= -1
        return Prediction(states=states)

    def follow(self, batch, row, actions):
        key = batch.observation[row].tobytes(), actions.tobytes()
        if key not in self.answers:
            self.env.reset(seed=0)
            self.start(batch, row)
            self.answers[key] = [self.step(action) for action in actions]
        return self.answers[key]

    def start(self, batch, row):
        self.place(self.env, np.array(batch.observation[row]))

    def step(self, action):
        space = self.env.action_space
        return self.env.step(action.astype(space.dtype).reshape(space.shape)[()])[0]


def answers(record, model):
    verdict = {question: entry.answer for question, entry in record.verdict(model).items()}
    return verdict["follows_action"], verdict["accurate"]


def assert_not_blamed(record):
    assert [finding["text"] for finding in record.findings("exact")] == []
    assert answers(record, "exact") == ("yes", "yes")


def assert_blamed(models, task):
    record = evaluate(models, task, 16, metrics=["relative_error", "relative_path_error"])
    for name in ("reversed", "velocity"):
        assert record.verdict(name)["accurate"].answer in ("unsure", "partly", "no"), name


def test_every_environment_of_the_two_families_is_listed():
    latest = {
        spec.name: spec.id
        for spec in gymnasium.registry.values()
        if str(spec.entry_point).startswith(("gymnasium.envs.classic", "gymnasium.envs.mujoco"))
    }
    assert set(latest.values()) == set(PLACE)


@pytest.mark.parametrize("env_id", PLACE)
def test_the_environments_own_dynamics_pass_and_miswired_ones_do_not(env_id):
    def model(**options):
        return Dynamics(gymnasium.make(env_id).unwrapped, PLACE[env_id], **options)

    task = GymTask(env_id)
    assert_not_blamed(evaluate(model(), task, 16))
    faulty = [
        model(name="reversed", reverse=True),
        model(name="velocity", wrong_column=VELOCITY.get(env_id, -1)),
    ]
    assert_blamed(faulty, task)


class Generated(gymnasium.Env):
    """Damped masses, each in a unit of its own, then columns that never change."""

    def __init__(self, actions, scales, constants, delay, wall):
        self.action_space, self.delay, self.wall = actions, delay, wall
        self.units = np.r_[np.repeat(scales, 2), np.ones(constants)]
        self.observation_space = spaces.Box(-np.inf, np.inf, self.units.shape, np.float64)
        self.masses, rng = len(scales), np.random.default_rng(len(self.units))
        self.forces = rng.choice([-1, 1], (self.masses, spaces.flatdim(actions)))
        self.forces = self.forces * rng.uniform(0.5, 1.5, self.forces.shape)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform(-0.3, 0.3, len(self.units))
        self.waiting = [np.zeros(self.masses)] * self.delay
        return self.state * self.units, {}

    def force(self, action):
        """A category's force has nothing to do with its number."""
        return self.forces @ spaces.flatten(self.action_space, action)

    def step(self, action):
        self.waiting = [*self.waiting, self.force(action)]
        position, velocity = self.state[: 2 * self.masses].reshape(-1, 2).T
        velocity += 0.2 * (self.waiting.pop(0) - velocity - position)
        position += 0.2 * velocity
        return self.state * self.units, -abs(position[0]), abs(position[0]) > self.wall, False, {}


class Remembering(Dynamics):
    """It takes the actions that are still under way from its history."""

    def start(self, batch, row):
        env, space = self.env, self.env.action_space
        env.state = batch.observation[row] / env.units
        if env.delay:
            seen = np.vstack([batch.past_observations[row], batch.observation[row]])
            is_real = np.diff(seen, axis=0).any(axis=1)  # Padding repeats the first observation.
            past = batch.past_actions[row].astype(space.dtype)
            forces = [env.force(action.reshape(space.shape)[()]) for action in past]
            env.waiting = list(forces * is_real[:, None])


@settings(max_examples=12, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(
    actions=st.sampled_from(
        [
            spaces.Box(-1, 1, (2,), np.float64),
            spaces.Discrete(4),
            spaces.Discrete(3, start=2),
            spaces.MultiDiscrete([2, 3]),
        ]
    ),
    scales=st.lists(st.sampled_from([1, 1e-4, 57.3, 1e4]), min_size=1, max_size=3),
    constants=st.integers(0, 2),
    delay=st.integers(0, 3),
    wall=st.sampled_from([0.6, 1.0, np.inf]),
)
def test_generated_environments_blame_only_a_miswired_model(**options):
    def model(**faults):
        return Remembering(Generated(**options), None, history=options["delay"] + 1, **faults)

    task = GymTask(make=lambda: Generated(**options))
    assert_not_blamed(evaluate(model(), task, 16))
    faulty = [model(name="reversed", reverse=True), model(name="velocity", wrong_column=1)]
    assert_blamed(faulty, task)


class Late(Dynamics):
    """Returns the start as its first step."""

    def predict(self, batch):
        path = np.hstack([batch.observation[:, None], super().predict(batch).states])
        return Prediction(states=path[:, :-1])


class Stubborn(Dynamics):
    """Repeats its first action, which makes one column look late."""

    def predict(self, batch):
        first = batch.actions[:, :1].repeat(batch.horizon, axis=1)
        return super().predict(attrs.evolve(batch, actions=first))


def test_a_shift_in_time_is_named_only_if_it_fits_more_than_one_column():
    env, place = gymnasium.make("CartPole-v1").unwrapped, PLACE["CartPole-v1"]
    models = [Late(env, place, "late"), Stubborn(env, place, "stubborn")]
    record = evaluate(models, GymTask("CartPole-v1", frames=False), 32, seed=2)
    assert [finding["id"] for finding in record.findings("late")] == ["time-offset"]
    assert "time-offset" not in [finding["id"] for finding in record.findings("stubborn")]
    assert record.verdict("stubborn")["accurate"].answer == "no"
