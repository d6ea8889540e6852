"""What is wrong with a data set is said of the data set."""

import attrs
import numpy as np
import pytest
from click.testing import CliRunner

import wamprobe
from wamprobe import Chunk, ModelCapabilities, Prediction, UsageError
from wamprobe.cli._main import main
from wamprobe_tasks_logs import LogTask

Y, X = np.mgrid[:32, :32]


def draw(places):
    """A disc at each of `places[...,2]`."""
    gaps = np.hypot(X - places[..., 0, None, None], Y - places[..., 1, None, None])
    return (200 * np.clip(5 - gaps, 0, 1))[..., None].repeat(3, axis=-1).astype(np.uint8)


def filmed(arm, folder, shown=lambda rows: rows):
    """`shown` gives the rows whose state each frame shows."""
    rng = np.random.default_rng(0)
    for episode in range(6):
        turns = np.arange(45)[:, None] * rng.uniform(0.1, 0.4, 2) + rng.uniform(0, 7, 2)
        states = 16 + 9 * np.sin(turns)
        np.savez(folder / f"{episode}.npz", state=states, action=np.diff(states, axis=0), fps=10)
        arm.write_video(
            folder / f"{episode}.top.mp4", draw(states[shown(np.arange(45)).clip(0, 44)])
        )
    return f"log,path={folder},actions=relative"


class Exact:
    capabilities = ModelCapabilities("model", frames=True)

    def predict(self, batch):
        return Prediction(frames=draw(batch.proprio[:, None] + batch.actions.cumsum(axis=1)))


@pytest.mark.parametrize("lag", [0, 2, -1])
def test_the_lag_of_a_camera_is_measured(lag, arm, tmp_path):
    task = wamprobe.load_task(filmed(arm, tmp_path, lambda rows: rows - lag))
    faults = task.check_data(["top"])
    assert task.spec.camera_lags == ({"top": lag} if lag else {}) and len(faults) == bool(lag)


def test_a_lagging_camera_is_a_fault_of_the_task(arm, tmp_path):
    record = wamprobe.evaluate(Exact(), filmed(arm, tmp_path, lambda rows: rows - 3), 12)
    found = {finding.id: finding for finding in record.typed.models["model"].findings}
    assert "by about 3 of its rows" in found["camera-lag"].text and "time-offset" not in found


def test_a_camera_that_hangs_is_named(arm, tmp_path):
    task = wamprobe.load_task(filmed(arm, tmp_path, lambda rows: np.minimum(rows, 20)))
    task.check_data(["top"])
    assert "The camera top hangs" in task.spec.description


def test_check_passes_a_sound_log_and_fails_a_faulty_one(arm, tmp_path):
    log = filmed(arm, tmp_path)
    sound = CliRunner().invoke(main, ["check", "--task", log])
    assert sound.exit_code == 0 and "ok    data-agrees-with-itself" in sound.output
    assert "6 of 6 episodes" in sound.output and "FAIL" not in sound.output
    for suffix in ("npz", "top.mp4"):
        (tmp_path / f"6.{suffix}").write_bytes((tmp_path / f"0.{suffix}").read_bytes())
    faulty = CliRunner().invoke(main, ["check", "--task", log])
    assert faulty.exit_code == 1 and "are copies of others" in faulty.output


def test_copies_and_episodes_at_another_rate_are_left_out(episodes, tmp_path):
    for number, (e, fps) in enumerate(
        zip([*episodes, episodes[0]], [5, 5, 15, 5, 5, 5], strict=True)
    ):
        np.savez(tmp_path / f"{number}.npz", state=e.states, action=e.actions, fps=fps)
    task = LogTask(tmp_path, positions="0,1,2")
    used = set(task.episodes(np.arange(task.spec.context_count)))
    assert used in ({*"0134"}, {*"1345"}) and "2 (15 Hz)" in task.check_data([])[1]


def test_actions_that_repeat_the_state_are_refused(arm, episodes, tmp_path):
    for episode in episodes:
        episode.actions = episode.states
    arm.folder(tmp_path, episodes, video=None)
    with pytest.raises(UsageError, match=r"equals the state.*actions=next-state"):
        LogTask(tmp_path)
    assert "equals the state" in LogTask(tmp_path, actions="absolute").check_data([])[0]
    assert LogTask(tmp_path, actions="next-state").check_data([]) == []


def test_the_header_names_only_the_cameras_of_the_run(arm, episodes, tmp_path):
    class Still(Exact):
        capabilities = attrs.evolve(Exact.capabilities, cameras=("wrist",))

        def predict(self, batch):
            return Prediction(frames=batch.frames["wrist"].repeat(batch.horizon, axis=1))

    task = LogTask(arm.demos(tmp_path, episodes))
    record = wamprobe.evaluate(Still(), task, 4, metrics="pixel_logged_action_preference")
    assert "Cameras: wrist 16×24." in record.typed.task.description


MOVES = np.array([[0, 0], [-1, 0], [0, 1], [1, 0]]) / 100


def discrete(folder, held):
    rng = np.random.default_rng(0)
    for episode in range(8):
        actions = rng.integers(4, size=120 // held).repeat(held)
        states = np.vstack([[0, 0], MOVES[actions].cumsum(axis=0)]) + rng.normal(size=2)
        np.savez(folder / f"{episode}.npz", state=states, action=actions)
    return folder


@pytest.mark.parametrize("actions", [None, "absolute", "relative"])
def test_categories_are_never_summed_or_offset(actions, tmp_path):
    class Model:
        capabilities = ModelCapabilities("model", states=True)

        def predict(self, batch):
            steps = 2 * MOVES[batch.actions[..., 0].astype(int)]
            return Prediction(states=batch.state[:, None] + steps.cumsum(axis=1))

    task = LogTask(discrete(tmp_path, held=2), every=2, actions=actions)
    chunk = Chunk.make(task, 0, range(task.spec.context_count))
    logged, borrowed = chunk.candidates.actions[:, 0], chunk.borrowed
    assert task.spec.discrete_actions == (0,) and task.spec.allows(chunk.past(3)[1])
    assert np.array_equal(borrowed.actions, logged[borrowed.lenders]) and logged.max() == 3
    gain = wamprobe.evaluate(Model(), task, metrics="logs").metric("borrowed_effect_gain")
    assert gain.value == pytest.approx(1, abs=1e-3)


def test_a_step_with_two_categories_is_in_no_window(tmp_path):
    with pytest.raises(UsageError, match=r"no window.*every="):
        LogTask(discrete(tmp_path, held=1), every=4)
    summed = LogTask(tmp_path, every=4, discrete="none", actions="relative")
    assert summed.spec.discrete_actions == () and summed.spec.action_high[0] > 3
