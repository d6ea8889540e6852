"""On generated logs of any robot, an exact model is never blamed and a faulty one never passes."""

import runpy
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wamprobe

HELPERS = runpy.run_path(str(Path(__file__).with_name("robots.py")))
Robot, Simulated = HELPERS["Robot"], HELPERS["Simulated"]
GAIN = "borrowed_effect_gain"
FAULTS = {
    "reversed": lambda actions, logged, rest: 2 * rest - actions,
    "blind": lambda actions, logged, rest: rest + 0 * actions,
    "half-guessing": lambda actions, logged, rest: (actions + logged) / 2,
}
ROBOTS = st.builds(
    Robot,
    drive=st.sampled_from(["target", "speed", "force"]),
    rate=st.sampled_from([5, 10, 30]),
    momentum=st.sampled_from([0, 0.1, 0.4]),
    lag=st.sampled_from([0, 0.1, 0.25]),
    idle=st.sampled_from([0, 0.5]),
    offset=st.sampled_from([0, 0.1]),
    arms=st.sampled_from(["one", "two", "parked"]),
    shows_speed=st.booleans(),
    smooth=st.booleans(),
    episodes=st.sampled_from([6, 12]),
    seed=st.integers(0, 1000),
)


def judged(robot, folder, hidden, *change, **options):
    record = wamprobe.evaluate(Simulated(robot, hidden, *change), robot.task(folder), **options)
    return record, record.typed.models["model"]


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(ROBOTS)
def test_the_exact_model_is_never_blamed_and_a_faulty_one_never_passes(robot):
    with tempfile.TemporaryDirectory() as scratch:
        hidden = robot.record(folder := Path(scratch))
        _, exact = judged(robot, folder, hidden)
        assert not {answer.answer for answer in exact.verdict.values()} & {"no", "partly"}
        assert not exact.findings
        models = [Simulated(robot, hidden, fault, name) for name, fault in FAULTS.items()]
        record = wamprobe.evaluate(models, robot.task(folder), metrics=[GAIN])
        assert len(record.typed.models) == len(FAULTS)
        for faulty in record.typed.models.values():
            assert faulty.verdict["follows_action"].answer != "yes"


@pytest.mark.parametrize("drive", ["target", "speed", "force"])
@pytest.mark.parametrize("gain", [1, 0.6, -1])
def test_momentum_and_lag_leave_the_gain_as_it_is(drive, gain, tmp_path):
    robot = Robot(drive, momentum=0.4, lag=0.2, smooth=False)
    scaled = lambda actions, logged, rest: rest + gain * (actions - rest)  # noqa: E731
    record, model = judged(robot, tmp_path, robot.record(tmp_path), scaled, metrics="logs")
    assert record.metric(GAIN).value == pytest.approx(gain, abs=0.05)
    assert model.verdict["follows_action"].answer == {1: "yes", 0.6: "partly", -1: "no"}[gain]


def test_the_interval_holds_the_uncertainty_of_the_fit(tmp_path):
    """The model is exact, so all of the gain's error comes from the noisy log."""
    intervals = []
    for seed in range(20):
        robot = Robot("speed", noise=0.01, smooth=False, seed=seed)
        record, _ = judged(robot, tmp_path, robot.record(tmp_path), metrics=[GAIN], contexts=48)
        intervals.append(record.metric(GAIN).ci)
    low, high = np.array([interval for interval in intervals if interval]).T
    assert len(low) >= 15 and ((low <= 1) & (high >= 1)).mean() >= 0.85


def test_the_worse_arm_decides(tmp_path):
    robot = Robot(arms="two")
    weak = lambda actions, logged, rest: rest + (actions - rest) * np.repeat([1.2, 0.6], 3)  # noqa: E731
    record, model = judged(robot, tmp_path, robot.record(tmp_path), weak, metrics="logs")
    assert record.metric(GAIN).value == pytest.approx(0.9, abs=0.08)
    assert record.metric(f"{GAIN}/right").value == pytest.approx(0.6, abs=0.03)
    answer = model.verdict["follows_action"]
    assert (answer.answer, answer.metric) == ("partly", f"{GAIN}/right")


def test_a_parked_arm_is_named_and_not_judged(tmp_path):
    robot = Robot(arms="parked")
    record, model = judged(robot, tmp_path, robot.record(tmp_path))
    assert "Parked, and so not judged: left." in record.typed.task.description
    assert [model.verdict[q].answer for q in ("follows_action", "accurate")] == ["yes", "yes"]


def test_a_few_long_recordings_are_cut_into_blocks_that_lie_apart(tmp_path):
    robot = Robot(episodes=2, seconds=60)
    record, model = judged(robot, tmp_path, robot.record(tmp_path), metrics="logs")
    assert "2 recordings are cut into 10 blocks" in record.typed.task.description
    assert record.metric(GAIN).n == 10 and model.verdict["follows_action"].answer == "yes"
    starts, blocks = np.array([int(id_[-5:]) for id_ in record.context_ids]), record.episodes
    first, second = (starts[np.array(blocks) == f"0#{block}"] for block in (1, 2))
    assert second.min() - (first.max() + robot.rate) >= 2 * robot.rate


class Stepper:
    capabilities = wamprobe.ModelCapabilities("model", states=True)

    def predict(self, batch):
        return wamprobe.Prediction(states=batch.state[:, None] + batch.actions.cumsum(axis=1))


@pytest.mark.parametrize("disturbance", [0, 0.01])
def test_actions_that_the_state_fixes_test_nothing(disturbance, tmp_path):
    rng = np.random.default_rng(0)
    for episode in range(10):
        states = [rng.normal(size=2)]
        for _ in range(40):
            states.append(0.95 * states[-1] + disturbance * rng.normal(size=2))
        np.savez(tmp_path / f"{episode}.npz", state=states, action=-0.05 * np.array(states))
    record = wamprobe.evaluate(Stepper(), f"log,path={tmp_path},actions=relative", metrics="logs")
    answer = record.typed.models["model"].verdict["follows_action"]
    assert answer.answer == "untested" and "cannot separate" in answer.text
