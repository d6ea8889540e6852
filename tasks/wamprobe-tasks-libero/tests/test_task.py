import itertools
from unittest.mock import Mock

import numpy as np
import pytest

from wamprobe import Chunk, View
from wamprobe.plugin import DiskCache, check_restore
from wamprobe.testing import task_checks

# Task 0 of "goal" opens a drawer, and task 2 of "10" lights the stove and carries a pot.
ONE_PER_SUITE = [("spatial", 0), ("object", 0), ("goal", 0), ("10", 2)]


def columns(task, states, group):
    return states[..., list(task.spec.group(group).indices)]


@pytest.fixture(scope="module")
def task(libero):
    return libero("spatial", 0)


@pytest.fixture(scope="module")
def chunk(task):
    return Chunk.make(task, 0, range(4))


@pytest.fixture(scope="module")
def holding(task, chunk):
    """A context in which the gripper holds the bowl, as a chunk of one."""
    row = int(columns(task, chunk.contexts.state, "grasped").argmax())
    held = Chunk.make(task, 0, range(row, row + 1))
    assert columns(task, held.contexts.state, "grasped") == 1
    return held


@pytest.fixture(scope="module")
def checks(task):
    return {check.name: check for check in task_checks(task, contexts=1)}


# The top-level tests check the reference models' order, as those are other distributions'. The
# next test checks restoring against uninterrupted runs, on more contexts.
ELSEWHERE = ("reference-models-keep-their-order", "restore-matches-uninterrupted-run")


@pytest.mark.parametrize("name", [c.name for c in task_checks("libero") if c.name not in ELSEWHERE])
def test_conformance(checks, name):
    assert checks[name]() in (None, "the task has neither succeeds() nor observe()")


@pytest.mark.parametrize(("suite", "number"), ONE_PER_SUITE)
def test_restored_branches_equal_uninterrupted_runs(libero, suite, number):
    check_restore(libero(suite, number), contexts=2)


def test_an_episode_gives_liberos_own_observations_bit_for_bit(task, holding):
    rng = np.random.default_rng(holding.contexts.seeds[0])
    tumble = np.random.default_rng(0).uniform(-1, 1, (8, 7))
    tumble[:4, 6], tumble[2:4, 3:6] = 1, 0  # Without a turn, the controller keeps an old goal.
    actions, ours = [], []
    for action in itertools.chain(task.begin(int(holding.indices[0]), rng), tumble):
        task.step(action)
        actions.append(action)
        ours.append(task.read().observation)

    next(task.begin(int(holding.indices[0]), np.random.default_rng(holding.contexts.seeds[0])))
    env = task.env
    env._update_observables(force=True)  # The end of LIBERO's `set_init_state`.
    steps = [env.step(action)[0] for action in actions]
    theirs = [[*step["robot0_proprio-state"], *step["object-state"]] for step in steps]
    np.testing.assert_array_equal(ours, theirs)


def test_the_published_separation_and_drift(libero):
    task = libero("spatial", 0, start="settled", candidates="fixed")
    chunk = Chunk.make(task, 0, range(1))
    ends = columns(task, chunk.truth.states[0, :, -1], "effector")
    gaps = [np.linalg.norm(a - b) for a, b in itertools.combinations(ends, 2)]
    start = columns(task, chunk.contexts.state[0], "effector")
    assert np.mean(gaps) == pytest.approx(0.0396, abs=0.001)
    assert np.linalg.norm(ends[chunk.candidates.noop[0]] - start) < 1e-3
    assert np.ptp(columns(task, chunk.truth.states[0, :, -1], "object"), axis=0).max() < 1e-5
    assert not chunk.truth.success.any() and np.ptp(chunk.truth.returns) > 0.01
    assert task.spec.context_count == 50


def test_most_contexts_have_branches_that_move_the_object_and_differ_in_return(task, chunk):
    ends = columns(task, chunk.truth.states[:, :, -1], "object")
    moved = np.ptp(ends, axis=1).max(axis=-1) > 0.005
    assert (moved & (np.ptp(chunk.truth.returns, axis=1) > 0.005)).mean() >= 0.6


def test_the_noop_keeps_a_grasp_and_release_ends_it(task, holding):
    grasped = columns(task, holding.truth.states[0, :, -1], "grasped")[:, 0]
    by_name = dict(zip(holding.candidates.names[0], grasped, strict=True))
    assert (by_name["no-op"], by_name["release"]) == (1, 0)


def test_a_planners_small_controls_leave_the_gripper_alone(task, holding):
    controls = np.zeros((1, 1, 3, 7))
    controls[..., 6] = [-0.3, 0.2, -0.9]
    actions = task.actions_from_controls(holding.contexts, controls)
    assert actions[0, 0, :, 6].tolist() == [1, 1, -1]


def test_the_score_worked_out_by_hand(libero):
    task = libero("10", 2)
    states = np.full((1, 1, 1, task.spec.state_size), np.nan)
    states[..., :9] = [0, 0, 0, 0.3, 0.4, 0, 0, 0, 0.2]
    goal = np.array([[0.3, 0.4, 0.1, 0, 0.3, 0.6]])
    assert task.score(states, goal) == pytest.approx(-(0.1 + 0.5) - 0.5 * 0.2)


def test_the_bowl_at_its_goal_is_a_success(task, chunk):
    task.restore_context(chunk.contexts, 0)
    goal = chunk.contexts.goal[0]
    above = [*goal[:2], goal[2] + 0.02]
    task.data.joint("akita_black_bowl_1_joint0").qpos = [*above, 1, 0, 0, 0]
    for _ in range(8):
        task.step(np.array([0, 0, 0.5, 0, 0, 0, -1]))
    reading = task.read()
    assert reading.success
    assert np.linalg.norm(columns(task, reading.state, "object") - goal) < 0.015


def test_a_drawers_point_is_its_handle_and_its_goal_is_open(libero):
    task = libero("goal", 0)
    contexts = Chunk.make(task, 0, range(1)).contexts
    task.restore_context(contexts, 0)
    opened = -task.data.joint("wooden_cabinet_1_middle_level").qpos[0]
    handle = columns(task, contexts.state[0], "object")
    np.testing.assert_allclose(contexts.goal[0] - handle, [0, 0.15 - opened, 0], atol=1e-3)
    assert np.linalg.norm(handle - columns(task, contexts.state[0], "effector")) < 0.07
    assert task.spec.observed_groups == ("effector",)


def test_proprio_and_observed_groups_agree_with_liberos_observation(task, chunk):
    from robosuite.utils.transform_utils import quat2axisangle

    robot = chunk.contexts.observation[0, :39]  # 4 x 7 for the joints, then the hand.
    expected = [*robot[28:31], *quat2axisangle(robot[31:35].copy()), *robot[35:37]]
    np.testing.assert_allclose(chunk.contexts.proprio[0], expected, atol=1e-12)
    read = task.state_from_observation(chunk.truth.observations)
    np.testing.assert_array_equal(read[..., :6], chunk.truth.states[..., :6])


def test_frames_are_liberos_own_turned_upright_at_any_size(task, chunk):
    from robosuite.utils.binding_utils import MjRenderContextOffscreen

    task.restore_context(chunk.contexts, 0)
    sim = task.env.sim
    task.model.vis.global_.offwidth = 640
    task.model.vis.global_.offheight = 480
    theirs = MjRenderContextOffscreen(sim, device_id=-1)
    theirs.vopt.geomgroup[0] = 0
    for camera, name in [("agentview", "agentview"), ("wrist", "robot0_eye_in_hand")]:
        frame = task.render(camera, (48, 64))
        theirs.gl_ctx.make_current()
        np.testing.assert_array_equal(frame, sim.render(64, 48, camera_name=name)[::-1])
    sim._render_context_offscreen = None
    del theirs
    large = task.render("agentview", (500, 700))
    assert large.shape == (500, 700, 3)
    wall, table = large[:40, :100].mean(axis=(0, 1)), large[-40:, -100:].mean(axis=(0, 1))
    assert table[0] - table[2] > wall[0] - wall[2] + 10  # Wood is redder than the wall.


def test_frames_come_from_the_cache_the_second_time(task, holding, monkeypatch):
    view, actions = View("wrist", (48, 64), 2), holding.candidates.actions[:, :1, :6]
    render = Mock(wraps=task.render)
    monkeypatch.setattr(task, "render", render)
    first = DiskCache().rollout(task, holding.contexts, actions, [view])
    missed = render.call_count
    again = DiskCache().rollout(task, holding.contexts, actions, [view])
    hit = render.call_count - missed
    assert missed - hit == 2 * len(actions)  # Of three frames, only the last is drawn again.
    np.testing.assert_array_equal(first.frames[view], again.frames[view])


def test_restoring_puts_out_a_stove_that_was_lit_since(libero):
    task = libero("10", 2)
    contexts = Chunk.make(task, 0, range(1)).contexts
    task.restore_context(contexts, 0)
    before = task.render("agentview", (64, 64)).copy()
    burner = task.model.site("flat_stove_1_burner").rgba
    task.data.joint("flat_stove_1_button").qpos = 1.5
    task.step(np.zeros(7))
    assert burner[3] > 0
    task.restore_context(contexts, 0)
    np.testing.assert_array_equal(task.render("agentview", (64, 64)), before)


def test_the_floor_is_as_bright_as_in_the_data_unless_the_dark_look_is_chosen(libero):
    view, levels = View("agentview", (256, 256)), []
    tasks = libero("object", 0, start="benchmark"), libero("object", 0, "benchmark", look="dark")
    for task in tasks:  # One after the other, through one cache.
        contexts = Chunk.make(task, 0, range(1)).contexts
        levels.append(task.rollout(contexts, np.zeros((1, 1, 1, 7)), [view]).frames[view].mean())
    assert levels == pytest.approx([138.7, 102.4], abs=0.5)  # MuJoCo 3.2.3 and 3.3.7, left alone.
    assert tasks[0].fingerprint(0) == tasks[1].fingerprint(0)
    assert [task.spec.look for task in tasks] == ["data", ""]


def test_policies_get_the_benchmarks_protocol_unless_a_start_is_chosen(libero, task):
    assert task.spec.policy_options == {"start": "benchmark"}
    spec = libero("object", 0, start="benchmark").spec
    assert (spec.control.steps, spec.control.ends_at_success, spec.context_count) == (280, True, 50)
    assert not spec.policy_options and not task.spec.control.ends_at_success
