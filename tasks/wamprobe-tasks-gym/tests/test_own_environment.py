"""`gym,id=...` and `GymTask`."""

import os
import pickle
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.mujoco.reacher_v5 import ReacherEnv

from wamprobe import (
    Chunk,
    ModelCapabilities,
    Prediction,
    StateGroup,
    UsageError,
    View,
    evaluate,
    load_task,
)
from wamprobe.plugin import CheckError, check_restore
from wamprobe.testing import FINAL_ERROR, task_checks
from wamprobe_tasks_gym import GymTask, _episode, _groups

USER_FILE = """
import gymnasium
import numpy as np
from gymnasium.envs.classic_control import PendulumEnv
from wamprobe import StateGroup

gymnasium.registry.pop("Swing-v0", None)
gymnasium.register("Swing-v0", lambda **arguments: PendulumEnv(**arguments))
GROUPS = [StateGroup("tip", (0, 1), "m", 0.001)]

def height(states, goal):
    return states[:, :, -1, 0]

def balance(observation):
    return np.clip(-observation[1:2], -2, 2)

def ladder(observation, rng, count, horizon):
    return np.linspace(-2, 2, count)[:, None].repeat(horizon, axis=1)
"""


class Line(gymnasium.Env):
    """A point that moves by its action, and is paid its position."""

    metadata: ClassVar = {"render_modes": ["rgb_array"]}
    render_mode = "rgb_array"
    action_space = spaces.Box(-1, 1, (1,), np.float64)
    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    wall = np.inf

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1)
        return self.observe(), {}

    def step(self, action):
        assert self.x[0] < self.wall, "stepped after the end"
        self.x += self.push(action)
        return self.observe(), self.x[0], self.x[0] >= self.wall, False, {}

    def push(self, action):
        return action

    def observe(self):
        return self.x  # The same array every time, as careless environments do.

    def render(self):
        return np.full((8, 8, 3), 128 + 4 * self.x[0]).astype(np.uint8)


def line(**attributes):
    return type("Variant", (Line,), attributes)


class Sluggish(ReacherEnv):
    """Its motors lag, which MuJoCo does not know."""

    def reset_model(self):
        self.torque = np.zeros(2)
        return super().reset_model()

    def step(self, action):
        self.torque = (self.torque + action) / 2
        return super().step(self.torque)


class Integrator:
    capabilities = ModelCapabilities("integrator", states=True, state_groups="observation")

    def predict(self, batch):
        return Prediction(states=batch.observation[:, None] + batch.actions.cumsum(axis=1))


@pytest.fixture
def user_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "swing.py").write_text(USER_FILE)
    return tmp_path / "swing.py"


@pytest.mark.parametrize(
    "env_id",
    [
        *("CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "Blackjack-v1", "Hopper-v5", "Ant-v5"),
        *("HalfCheetah-v5", "FetchPickAndPlace-v4", "PointMaze_UMaze-v3", "gym_pusht/PushT-v0"),
    ],
)
def test_registered_environments_restore_exactly(env_id):
    task = load_task(f"gym,id={env_id},branches=3,warmup=8")
    check_restore(task, contexts=4)
    assert "noop" not in task.spec.provides
    assert sorted(task.spec.columns(task.spec.state_groups)) == list(range(task.spec.state_size))


@pytest.mark.parametrize("env_id", ["CartPole-v1", "FetchPickAndPlace-v4"])
def test_conformance(env_id):
    task = GymTask(env_id, horizon=3, branches=2, warmup=4)
    skipped = {check.name for check in task_checks(task, contexts=2)[:-1] if check()}
    assert skipped <= {
        "restore-matches-fresh-process",
        "advance-matches-rollout",
        "states-tell-success-and-observations",
    }
    task.close()


def test_a_right_model_has_no_error_and_rewards_are_the_return():
    task = GymTask(make=Line, positions=[0], unit="m")
    record = evaluate(Integrator(), task, 8, metrics=[FINAL_ERROR])
    assert record.metric("final_error", "integrator").value == pytest.approx(0, abs=1e-12)
    truth = Chunk.make(task, 0, range(3)).truth
    np.testing.assert_allclose(truth.returns, truth.states.sum(axis=(2, 3)))


def test_an_ended_episode_stays_where_it_ended_and_pays_nothing():
    task = GymTask(make=line(wall=1.5))
    contexts = Chunk.make(task, 0, range(20)).contexts
    assert (contexts.state < 1.5).all()
    futures = task.rollout(contexts, np.ones((20, 1, 30, 1)))
    for start, states, (paid,) in zip(contexts.state, futures.states, futures.returns, strict=True):
        path = start + np.arange(1, np.ceil(1.5 - start[0]) + 1)
        np.testing.assert_allclose(states[0, len(path) - 1 :], path[-1])
        assert paid == pytest.approx(path.sum())


def test_a_time_limit_ends_no_branch():
    task = GymTask(make=lambda: gymnasium.wrappers.TimeLimit(Line(), 3))
    chunk = Chunk.make(task, 0, range(2))
    expected = chunk.contexts.state[:, None] + chunk.candidates.actions.sum(axis=2)
    np.testing.assert_allclose(chunk.truth.states[:, :, -1], expected)


def test_all_branches_share_the_environments_own_noise():
    task = GymTask(make=line(push=lambda self, action: action + self.np_random.normal()))
    check_restore(task)
    chunk = Chunk.make(task, 0, range(2))
    noise = chunk.truth.states - chunk.candidates.actions.cumsum(axis=2)
    np.testing.assert_allclose(np.ptp(noise, axis=1), 0, atol=1e-12)


def test_wrappers_with_a_memory_are_replayed():
    def stacked():
        return gymnasium.wrappers.FrameStackObservation(gymnasium.make("Reacher-v5"), 3)

    task = GymTask(make=stacked)
    check_restore(task)
    assert task.spec.state_size == 30


def test_hidden_state_that_the_snapshot_misses_is_refused():
    check_restore(GymTask(make=Sluggish))
    task = GymTask(make=Sluggish, restore="mujoco")
    with pytest.raises(CheckError, match="the state group 'joint0_velocity' differs"):
        evaluate(Integrator(), task, 2, metrics=[FINAL_ERROR])


def wear(self, action):
    self.steps = getattr(self, "steps", 0) + 1
    return action / (1 + 1e-6 * self.steps)


@pytest.mark.parametrize(
    "make",
    [
        line(push=wear),
        line(push=lambda self, action: action + np.random.default_rng().normal()),
        lambda: gymnasium.wrappers.NormalizeObservation(Line()),
    ],
    ids=["wear", "unseeded", "running-mean"],
)
def test_state_that_outlives_a_reset_is_refused(make):
    with pytest.raises(CheckError, match="does not restore exactly"):
        check_restore(GymTask(make=make))


def test_a_render_that_changes_the_future_is_refused():
    def render(self):
        self.x += 0.01
        return Line.render(self)

    with pytest.raises(CheckError, match=r"render\(\)"):
        Chunk.make(GymTask(make=line(render=render)), 0, range(1), [View("render", (4, 4))]).truth  # noqa: B018


def test_frames_in_the_observation_cost_no_second_rollout():
    space, steps = spaces.Box(0, 255, (16, 16, 3), np.uint8), []

    def observe(self):
        steps.append(self.x)
        return np.zeros(space.shape, np.uint8)

    chunk = Chunk.make(GymTask(make=line(observation_space=space, observe=observe)), 0, range(1))
    counts = []
    for views in ([], [View("observation", (4, 4))]):
        actions = chunk.candidates.actions
        steps.clear()
        chunk.task.rollout(chunk.contexts, actions, views)
        counts.append(len(steps))
    assert counts[0] == counts[1] > 0


def test_a_free_camera_does_not_depend_on_what_was_drawn_first():
    def frames(order):
        task = GymTask("Reacher-v5", env={"width": 32, "height": 32})
        contexts = Chunk.make(task, 0, range(2)).contexts.select(order)
        drawn = task.history_frames(contexts, View("render", (32, 32)), 1)[order]
        task.close()
        return drawn

    np.testing.assert_array_equal(frames([0, 1]), frames([1, 0]))


def test_a_dict_observation_splits_into_state_goal_and_camera():
    box, image = Line.observation_space, spaces.Box(0, 255, (16, 16, 3), np.uint8)
    space = {"arm": spaces.Dict(x=box, gear=spaces.Discrete(2)), "desired_goal": box, "eye": image}

    def observe(self):
        eye = np.full(image.shape, 7, np.uint8)
        return {"arm": {"gear": 1, "x": self.x}, "desired_goal": np.array([5.0]), "eye": eye}

    task = GymTask(make=line(observation_space=spaces.Dict(space), observe=observe))
    chunk = Chunk.make(task, 0, range(1))
    assert {g.name: g.indices for g in task.spec.state_groups} == {
        "arm.x": (0,),
        "arm.gear": (1, 2),
    }
    assert chunk.contexts.state[0, 1:].tolist() == [0, 1]
    assert chunk.contexts.goal.tolist() == [[5]]
    assert list(task.spec.cameras) == ["eye", "render"]
    assert (chunk.history_frames(View("eye", (4, 6))) == 7).all()


@pytest.mark.parametrize(
    "space", [spaces.Discrete(2, start=3), spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2)]
)
def test_discrete_candidates_are_legal_and_distinct(space):
    def push(self, action):
        assert action in space
        return np.sum(action)

    chunk = Chunk.make(GymTask(make=line(action_space=space, push=push)), 0, range(5))
    assert [len(np.unique(actions, axis=0)) for actions in chunk.candidates.actions] == [6] * 5
    moves = chunk.truth.states[:, :, -1, 0] - chunk.contexts.state
    np.testing.assert_allclose(moves, chunk.candidates.actions.sum(axis=(2, 3)), atol=1e-9)


def test_a_state_function_and_a_policy():
    task = GymTask(
        make=Line,
        state=lambda env: [env.x[0], 2 * env.x[0]],
        policy=lambda observation, rng: np.clip(3 - observation, -1, 1),
    )
    np.testing.assert_allclose(Chunk.make(task, 0, range(2)).contexts.state, [[3, 6]] * 2)
    assert task.spec.observed_groups == ()


@pytest.mark.parametrize("module", ["swing.py", "swing"])
def test_pieces_from_the_users_file(user_file, module):
    pieces = {"groups": "GROUPS", "scorer": "height", "noop": "balance", "candidates": "ladder"}
    options = ",".join(f"{option}={module}:{name}" for option, name in pieces.items())
    task = load_task(f"gym,id={module}:Swing-v0,env.g=3,branches=4,{options}")
    chunk = Chunk.make(task, 0, range(3))
    assert task.env.unwrapped.g == 3
    assert task.spec.state_groups[1] == StateGroup("column_2", [2], kind="other")
    np.testing.assert_array_equal(chunk.truth.returns, chunk.truth.states[:, :, -1, 0])
    first = chunk.candidates.actions[:, :, 0, 0]
    np.testing.assert_array_equal(
        first[range(3), chunk.candidates.noop], -chunk.contexts.state[:, 1]
    )
    assert {-2, 0, 2} < set(first[0])
    assert pickle.loads(pickle.dumps(task)).spec == task.spec


def test_an_environment_that_takes_no_render_mode_has_no_camera(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Line-v0", line(render_mode=None))
    monkeypatch.setitem(gymnasium.registry, "Line-v0", spec)
    assert GymTask("Line-v0").spec.cameras == {}


@pytest.mark.parametrize(
    ("scorer", "read"),
    [
        (lambda tip, speed: tip, ("position",)),
        (lambda tip, speed: tip - 0.1 * speed**2, ("position", "column_2")),
        (lambda tip, speed: tip - (speed > 100), ("position", "column_2")),
        (lambda tip, speed: tip + (abs(speed) < 1e-9), ("position", "column_2")),
        (lambda tip, speed: tip + 0 * np.asarray_chkfinite(speed), ("position", "column_2")),
        (lambda tip, speed: (tip > 2) & (speed > 0), ("position", "column_2")),
    ],
)
def test_the_groups_that_a_scorer_reads_are_found(scorer, read):
    def last(states, goal):
        return scorer(states[:, :, -1, 0], states[:, :, -1, 2])

    assert GymTask("Pendulum-v1", positions=[0, 1], scorer=last).spec.scorer_groups == read


class Dragging(gymnasium.Env):
    """A hand (columns 0 and 1) takes a puck (2 and 3) along while it moves up and right."""

    observation_space, action_space = spaces.Box(-99, 99, (5,)), spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        self.state = np.zeros(5, np.float32)
        return self.state.copy(), {}

    def step(self, action):
        self.state[:2] += action
        self.state[2:4] += action * (action > 0).all()
        return self.state.copy(), 0.0, False, False, {}


@pytest.mark.parametrize(
    ("positions", "expected"),
    [
        ([0, 1, 2, 3], {"position": (0, 1), "object": (2, 3)}),
        ([0, 1, 2, 3, 4], {"position": (0, 1, 4), "object": (2, 3)}),
        ([0, 1, 4], {"position": (0, 1, 4)}),
        ([2, 3], {"position": (2, 3)}),
    ],
)
def test_an_object_among_the_positions_gets_its_own_group(positions, expected):
    groups = GymTask(make=Dragging, positions=positions).spec.position_groups
    assert {group.name: group.indices for group in groups} == expected


def test_an_object_that_the_first_contexts_never_touch_is_found():
    class Seldom(Dragging):
        def reset(self, *, seed=None, options=None):
            self.is_near = seed % 16 == 3
            return super().reset()

        def step(self, action):
            super().step(action)
            self.state[2:4] *= self.is_near
            return self.state.copy(), 0.0, False, False, {}

    task = GymTask(make=Seldom, positions=[0, 1, 2, 3])
    assert not _groups.sample(task, range(4))[2].states[..., 2:4].any()
    assert task.spec.group("object").indices == (2, 3)


def test_an_edited_scorer_is_another_suite(user_file):
    name = "gym,id=Pendulum-v1,scorer=swing.py:height"
    before = load_task(name).fingerprint(0)
    user_file.write_text(f"{USER_FILE}\nUNRELATED = 1\n")
    assert load_task(name).fingerprint(0) == before
    user_file.write_text(USER_FILE.replace("return states", "return -states"))
    assert load_task(name).fingerprint(0) != before


@pytest.mark.parametrize("noop", ["zeros", "0,0", "[0, 0]", "0 0.0"])
def test_ways_to_write_a_noop(noop):
    chunk = Chunk.make(load_task(f"gym,id=Reacher-v5,noop={noop},positions=8,9"), 0, range(1))
    assert not chunk.candidates.actions[0, chunk.candidates.noop[0]].any()
    assert [group.indices for group in chunk.task.spec.position_groups] == [(8, 9)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("horizon=4", "needs either id"),
        ("id=Pendulm-v1", "Did you mean: `Pendulum`"),
        ("id=missing.py:Mine-v0", "no file missing.py"),
        ("id=Pendulum-v1,g=3", r"env\.g="),
        ("id=Pendulum-v1,env.gravity=3", "'gravity'"),
        ("id=Pendulum-v1,noop=3", "action space"),
        ("id=Pendulum-v1,noop=nan", "action space"),
        ("id=Pendulum-v1,noop=0,0", r"shape \(1,\)"),
        ("id=Pendulum-v1,noop=still", "must be numbers"),
        ("id=CartPole-v1,noop=0.5", "action space"),
        ("id=Pendulum-v1,positions=3", "has 3 columns"),
        ("id=Pendulum-v1,positions=0.5", "column numbers"),
        ("id=Pendulum-v1,unit=m", "positions"),
        ("id=Pendulum-v1,groups=swing.py:height", "list of wamprobe.StateGroup"),
        ("id=Pendulum-v1,scorer=swing.py:balance", r"function of \(states, goal\)"),
        ("id=Pendulum-v1,scorer=height", "file.py:name"),
        ("id=Pendulum-v1,restore=mujoco", "MuJoCo"),
        ("id=Pendulum-v1,warmup=-1", "warmup"),
        ("make=swing.py:GROUPS", "gymnasium.Env"),
    ],
)
def test_bad_input_names_its_cause(user_file, options, message):
    with pytest.raises(UsageError, match=message):
        load_task(f"gym,{options}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"make": line(action_space=Line.observation_space)}, "unbounded"),
        ({"make": line(action_space=spaces.Dict(a=Line.action_space))}, "Dict action space"),
        ({"make": line(observation_space=spaces.Text(5))}, "Text observation"),
        ({"make": Line, "scorer": lambda states, goal: states.sum()}, "per context and branch"),
        ({"make": Line, "candidates": lambda *_: np.zeros((2, 8))}, r"shape \(6, 8, 1\)"),
        ({"id": Line()}, "make="),
    ],
)
def test_unusable_pieces_name_their_cause(arguments, message):
    with pytest.raises(UsageError, match=message):
        Chunk.make(GymTask(**arguments), 0, range(1)).truth  # noqa: B018


def test_the_truth_holds_the_reward_of_each_step():
    truth = Chunk.make(GymTask(make=Line), 0, range(3)).truth
    np.testing.assert_array_equal(truth.rewards, truth.states[..., 0])
    np.testing.assert_allclose(truth.returns, truth.rewards.sum(axis=2))


def test_a_function_may_pose_each_context_for_its_goal_frame():
    def further(env, camera):
        env.x += 5
        return env.render()

    task = GymTask(make=Line, goal_frames=further)
    chunk = Chunk.make(task, 0, range(3))
    frames = chunk.goal_frames(View("render", (4, 6)), chunk.contexts.goal)
    assert frames.shape == (3, 4, 6, 3) and "goal_frames" in task.spec.provides
    expected = (128 + 4 * (chunk.contexts.state[:, 0] + 5)).astype(np.uint8)
    np.testing.assert_array_equal(frames[:, 0, 0, 0], expected)
    plain = Chunk.make(GymTask(make=Line), 0, range(3))
    np.testing.assert_array_equal(chunk.truth.states, plain.truth.states)


def test_bad_goal_frames_are_refused():
    with pytest.raises(UsageError, match="needs a camera"):
        GymTask(make=Line, frames=False, goal_frames=lambda env, camera: env.render())
    chunk = Chunk.make(GymTask(make=Line, goal_frames=lambda env, camera: None), 0, range(1))
    with pytest.raises(UsageError, match="must give uint8"):
        chunk.goal_frames(View("render", (4, 4)), chunk.contexts.goal)


class SeededTheOldWay(Line):
    """As Meta-World: it draws its goals globally as it is made, and ignores a reset's seed."""

    def __init__(self):
        self.starts = np.random.uniform(-1, 1, (50, 1))  # noqa: NPY002

    def seed(self, seed):
        self.np_random = np.random.default_rng(seed)

    def reset(self, *, seed=None, options=None):
        self.x = self.np_random.choice(self.starts)
        return self.observe(), {}


def test_an_environment_that_is_seeded_the_old_way_repeats(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Old-v0", SeededTheOldWay)
    monkeypatch.setitem(gymnasium.registry, "Old-v0", spec)
    first, second = (GymTask("Old-v0") for _ in range(2))
    check_restore(first)
    np.testing.assert_array_equal(
        *(Chunk.make(t, 0, range(4)).truth.states for t in (first, second))
    )


def test_a_time_limit_of_another_class_is_lifted_too():
    class OwnLimit(gymnasium.Wrapper):
        def __init__(self, env):
            super().__init__(env)
            self._max_episode_steps = 3

        def reset(self, **arguments):
            self.steps = 0
            return super().reset(**arguments)

        def step(self, action):
            self.steps += 1
            observation, reward, ended, _, info = super().step(action)
            return observation, reward, ended, self.steps >= self._max_episode_steps, info

    chunk = Chunk.make(GymTask(make=lambda: OwnLimit(Line())), 0, range(1))
    moved = chunk.truth.states[0, :, -1] - chunk.contexts.state
    np.testing.assert_allclose(moved, chunk.candidates.actions[0].sum(axis=1))


def test_a_quaternion_that_nobody_named_enters_no_distance():
    spec = load_task("gym,id=Ant-v5,frames=false").spec
    (rotation,) = spec.rotation_groups
    assert (rotation.kind, rotation.indices) == ("quaternion", (1, 2, 3, 4))
    assert spec.columns() == list(range(5, 13)) and rotation.name in spec.observed_groups
    assert not load_task("gym,id=Ant-v5,frames=false,positions=0,1,2,3,4").spec.rotation_groups


def test_on_macos_gymnasium_draws_through_glfw(monkeypatch):
    seen = []

    def render(self):
        seen.append(os.environ["MUJOCO_GL"])
        return Line.render(self)

    monkeypatch.setenv("MUJOCO_GL", "cgl")
    monkeypatch.setattr(_episode, "select_gl", lambda: "cgl")
    monkeypatch.setattr(_episode, "mujoco_of", lambda env: ("model", "data"))
    GymTask(make=line(render=render)).render("render", (8, 8))
    assert seen[0] == "glfw" and os.environ["MUJOCO_GL"] == "cgl"
