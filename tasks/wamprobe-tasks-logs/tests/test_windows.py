import pickle

import attrs
import numpy as np
import pytest

from wamprobe import Chunk, StateGroup, UsageError, View
from wamprobe.plugin import largest_chunk
from wamprobe.testing import task_checks
from wamprobe_tasks_logs import LogTask
from wamprobe_tasks_logs._actions import read_actions
from wamprobe_tasks_logs._formats import Episode
from wamprobe_tasks_logs._state import state_groups


@pytest.fixture
def open_log(arm, episodes, tmp_path):
    def opened(video=None, **options):
        task = LogTask(arm.folder(tmp_path, episodes, video=video), **options)
        return Chunk.make(task, 0, range(task.spec.context_count))

    return opened


def origins(chunk, episodes):
    found = chunk.task.origins(chunk.indices)
    return [(episodes[int(e[-1])], rows) for e, rows in zip(*found.values(), strict=True)]


def make_relative(arm, episodes):
    for episode in episodes:
        episode.actions[:, :6] = 20 * arm.wrap(episode.actions - episode.states)[:, :6]


def test_names_give_the_groups(open_log):
    assert open_log(unit="m").task.spec.state_groups == (
        StateGroup("effector", (0, 1, 2), "m", axes="xyz"),
        StateGroup("rotation", (3, 4, 5), "rad", kind="euler"),
        StateGroup("gripper", (6,), kind="other"),
    )
    assert open_log(positions="y,2").task.spec.position_groups[0].indices == (1, 2)


def test_without_names_the_body_is_what_the_actions_drive(open_log, episodes):
    rng = np.random.default_rng(0)
    for episode in episodes:
        episode.states = np.c_[rng.normal(size=(26, 1)).cumsum(0), episode.states[:, :2]]
        episode.actions = episode.actions[:, :2]
    assert [group.indices for group in open_log().task.spec.position_groups] == [(1, 2)]


def test_the_kind_of_action_is_read_or_asked_for(open_log, arm, episodes):
    assert "Actions: absolute, read from the data" in open_log().task.spec.description
    targets = [episode.actions.copy() for episode in episodes]
    make_relative(arm, episodes)
    assert "Actions: relative, read from the data" in open_log().task.spec.description
    for episode, actions in zip(episodes, targets, strict=True):
        episode.actions = 50 * actions + 7  # Targets in other units are no steps.
    with pytest.raises(UsageError, match="actions=absolute"):
        open_log()
    assert "absolute, as given" in open_log(actions="absolute").task.spec.description


def test_absolute_actions_are_lent_as_offsets_from_the_state(open_log, arm):
    chunk = open_log()
    borrowed, logged, state = chunk.borrowed, chunk.candidates.actions, chunk.contexts.state
    offsets = arm.wrap(logged[:, 0] - state[:, None])[borrowed.lenders]
    given = arm.wrap(borrowed.actions - state[:, None, None])
    assert given[..., :6] == pytest.approx(offsets[..., :6])
    assert np.ptp(borrowed.actions[..., 3]) > 6 and np.abs(borrowed.actions).max() <= np.pi
    assert (borrowed.actions[..., 6] == logged[..., 6]).all()
    labels = np.array(chunk.task.episodes(chunk.indices))
    assert (labels[borrowed.lenders] == labels[:, None]).all()
    assert (borrowed.lenders != chunk.indices[:, None]).all()


def test_relative_actions_are_lent_as_they_are_and_add_up_when_thinned(open_log, arm, episodes):
    make_relative(arm, episodes)
    chunk = open_log(every=2, horizon=3)
    logged = chunk.candidates.actions[:, 0]
    assert (chunk.borrowed.actions[..., :6] == logged[chunk.borrowed.lenders][..., :6]).all()
    for context, (episode, rows) in enumerate(origins(chunk, episodes)):
        assert np.array_equal(chunk.truth.states[context, 0], episode.states[rows[1:]])
        first, second = episode.actions[rows[:-1]], episode.actions[rows[:-1] + 1]
        assert logged[context] == pytest.approx(np.c_[(first + second)[:, :6], first[:, 6]])


def test_the_next_state_can_be_the_action(open_log):
    chunk = open_log(actions="next-state", every=2)
    assert np.array_equal(chunk.candidates.actions, chunk.truth.states)


def test_history_and_stride_come_from_the_kept_rows(open_log, episodes):
    chunk = open_log("ep_{number}_{camera}.mp4", every=2, horizon=4, cameras="wrist")
    view = View("wrist", (8, 12), stride=2)
    history, (states, actions) = chunk.history_frames(view, 3), chunk.past(2)
    future = chunk.futures(chunk.candidates.actions, [view]).frames[view]
    assert future.shape[2:] == (2, 8, 12, 3) and list(chunk.task.spec.cameras) == ["wrist"]
    for context, (episode, rows) in enumerate(origins(chunk, episodes)):
        past = np.maximum(rows[0] + np.array([-4, -2, 0]), 0)
        assert history[context, :, -1, 0, 0].tolist() == (8 * past).tolist()
        assert future[context, 0, :, -1, 0, 0].tolist() == (8 * rows[2::2]).tolist()
        assert np.array_equal(states[context], episode.states[past[:2]])
        taken = episode.actions[past[:2]] if rows[0] else episode.states[[0, 0]]
        assert np.array_equal(actions[context, :, :6], taken[:, :6])


def test_still_windows_are_left_out(open_log, episodes):
    episodes[0].states[:13] = episodes[0].actions[:13] = episodes[0].states[13]
    starts = [rows[0] for episode, rows in origins(open_log(), episodes) if episode.number == 0]
    assert sorted(starts) == [12, 18]


def test_a_robot_that_nearly_always_rests_gives_only_its_moving_windows(tmp_path):
    rng = np.random.default_rng(0)
    for episode in range(6):
        actions = np.zeros((600, 2))
        actions[300:318] = rng.uniform(0.01, 0.02, (18, 2))
        states = actions.cumsum(axis=0) - actions + rng.normal(0, 1e-4, actions.shape)
        np.savez(tmp_path / f"{episode}.npz", state=states, action=actions)
    assert LogTask(tmp_path, actions="relative").spec.context_count == 6 * 3


@pytest.mark.parametrize(("fps", "every", "horizon"), [(None, 1, 6), (30, 1, 30), (30, 3, 10)])
def test_the_default_horizon_lasts_a_second(fps, every, horizon, arm, tmp_path):
    folder = arm.folder(tmp_path, [arm.record(number, 100) for number in range(6)], video=None)
    assert LogTask(folder, every=every, fps=fps).spec.horizon == horizon


def test_a_joint_with_an_offset_stays_in_the_body(episodes, tmp_path):
    for e in episodes:
        np.savez(
            tmp_path / f"{e.number}", state=e.states[:, :3], action=e.actions[:, :3] + [0, 0, 2]
        )
    spec = LogTask(tmp_path).spec
    assert spec.group("effector").indices == (0, 1, 2) and spec.options["actions"] == "absolute"
    assert spec.action_statistics["min"][2] == spec.action_low[2] > 1


def test_more_contexts_extend_fewer_and_lenders_stay_within_them(open_log):
    chunk = open_log(horizon=2, borrowed=3)
    chunk.task.reserve(6)
    few = Chunk.make(chunk.task, 0, range(6))
    assert few.ids == chunk.ids[:6] and few.borrowed.lenders[4].tolist() == [5, -1, -1]
    assert len(set(chunk.ids)) == len(chunk) > 50


@pytest.mark.parametrize(("count", "reached", "lenders"), [(8, 4, 1), (18, 5, 1), (20, 5, 3)])
def test_a_small_run_borrows_in_pairs_to_reach_more_episodes(open_log, count, reached, lenders):
    task = open_log(horizon=2).task
    task.reserve(count)
    chunk = Chunk.make(task, 0, range(count))
    labels = np.array(task.episodes(chunk.indices))
    assert len(set(labels)) == reached and task.spec.options["borrowed"] == lenders
    assert chunk.borrowed.lenders.shape == (count, lenders) and chunk.borrowed.lenders.min() >= 0
    assert (labels[chunk.borrowed.lenders] == labels[:, None]).all()


def test_the_task_can_be_sent_to_a_worker(open_log):
    chunk = open_log("ep_{number}_{camera}.mp4")
    copy = Chunk.make(pickle.loads(pickle.dumps(chunk.task)), 0, chunk.indices)
    assert copy.ids == chunk.ids and np.array_equal(copy.truth.states, chunk.truth.states)


def test_the_task_passes_the_conformance_checks(arm, episodes, tmp_path):
    checks = task_checks(f"log,path={arm.demos(tmp_path, episodes)}")
    passed = [check.name for check in checks if not check()]
    assert {"candidates-are-legal", "frames-fit-and-change-nothing"} <= set(passed)


def test_episodes_that_are_too_short_get_a_message(open_log):
    with pytest.raises(UsageError, match=r"no window.*over 30 rows"):
        open_log(horizon=30)


def test_an_unnamed_gripper_may_take_targets_among_relative_actions():
    rng, episodes = np.random.default_rng(0), []
    for _ in range(6):
        steps, opening = rng.normal(size=(40, 3)), 0.5 + 0.5 * np.sin(np.arange(41) / 5)
        states = np.c_[np.vstack([np.zeros(3), steps.cumsum(axis=0)])[:-1], opening[:-1]]
        episodes.append(Episode(states, np.c_[steps, opening[1:]], [""] * 40))
    actions = read_actions(episodes, list("abcd"), list("efgh"), [], None)
    assert (actions.kind, actions.grippers) == ("relative", [3])


def test_a_kind_of_actions_that_the_data_contradicts_is_pointed_out(arm, tmp_path):
    folder = arm.folder(tmp_path, [arm.record(number) for number in range(6)], video=None)
    assert "the data looks absolute" in LogTask(folder, actions="relative").spec.description
    assert "looks" not in LogTask(folder, actions="absolute").spec.description


@pytest.mark.parametrize(
    ("names", "positions"),
    [
        (["a", "b", "c"], (0, 1, 2)),
        (
            ["shoulder_pan.pos", "elbow_flex.pos", "wrist_flex.pos", "wrist_roll_joint"],
            (0, 1, 2, 3),
        ),
        (["q1", "q2", "q3", "q4"], (0, 1, 2, 3)),
        ([f"motor_{column}" for column in range(6)], None),
        ([f"state.{column}" for column in range(6)], None),
    ],
)
def test_columns_of_unknown_units_never_share_a_distance(names, positions):
    def groups():
        return state_groups(names, [], [], range(len(names)), "")

    if positions:
        assert groups()[0].indices == positions
    else:
        with pytest.raises(UsageError, match=r"might add metres to radians.*positions=0,1,2"):
            groups()


def test_the_limit_of_memory_counts_predictions_and_lenders(open_log):
    spec = attrs.evolve(open_log(borrowed=3).task.spec, horizon=400)
    view = View("front", (720, 1280))  # One clip is 1.03 GiB, and nine are held.
    with pytest.raises(UsageError, match="would take 9 GiB"):
        largest_chunk(spec, [view])
