"""A task's own reward, a benchmark's protocol for policies, and the simulator's saved work."""

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose

from wamprobe import (
    Candidates,
    Chunk,
    Control,
    DirectModel,
    ModelCapabilities,
    Prediction,
    Reading,
    SimulatorTask,
    StateGroup,
    TaskSpec,
    UsageError,
    compare,
    uniform,
)
from wamprobe_closedloop import closed_loop

RETURN, GAP = "closed_loop_return", "closed_loop_oracle_gap"
RAIL = f"{__file__}:Rail"


class Rail(SimulatorTask):
    """A cart that is paid minus its distance from 0 at each step, and succeeds in passing it."""

    gain = 1.0

    def __init__(self, start="near"):
        self.steps_taken = 0
        self.spec = TaskSpec(
            name="rail",
            options={"start": start},
            horizon=4,
            branches=4,
            action_low=[-1],
            action_high=[1],
            state_groups=(StateGroup("cart", [0], "m"),),
            observation_size=1,
            provides=("simulator", "returns", "rewards", "success"),
            control=Control(40, 2, 0.1, True) if start == "far" else Control(6, 2, 0.1),
            policy_options={} if start == "far" else {"start": "far"},
        )

    def begin(self, index, rng):
        self.x = 10.0 + index if self.spec.options["start"] == "far" else rng.uniform(2, 4)
        return []

    def step(self, action):
        self.x += self.gain * float(action[0])
        self.steps_taken += 1

    def read(self):
        state = np.array([self.x])
        return Reading(state, state, reward=-abs(self.x), success=abs(self.x) < 0.01)

    def save(self):
        return self.x

    def restore(self, saved):
        self.x = saved

    def propose(self, contexts, seeds, count):
        actions = 2 * uniform(seeds, "push", (count, 1, 1)).repeat(4, axis=2) - 1
        return Candidates(actions, np.arange(count).astype(str))


class Rewards:
    capabilities = ModelCapabilities("rewards", rewards=True)

    def predict(self, batch):
        return Prediction(rewards=-abs(batch.observation + batch.actions[..., 0].cumsum(axis=1)))


class Leftwards:
    """Drives through the goal, so that it is solved at one step only."""

    loads = 0

    def __init__(self, chunk=7, **capabilities):
        type(self).loads += 1
        self.chunk, self.rows = chunk, []
        self.capabilities = ModelCapabilities("left", actions=True, **capabilities)

    def predict(self, batch):
        self.rows.append(len(batch))
        return Prediction(actions=-np.ones((len(batch), self.chunk, 1)))


def lengths(record):
    return [len(episode["actions"]) for episode in record.tables["left"].details[RETURN]]


def test_a_right_reward_model_controls_as_the_simulator_does():
    record = closed_loop(Rewards(), Rail(), 20, curve=8)
    assert record.metric(GAP, "rewards").value == 0
    assert record.metric(GAP, "random").ci[0] > 1
    assert record.metric("exploitation_overestimate", "rewards").value == pytest.approx(0)
    table, task = record.tables["rewards"], Rail()
    actions = np.array([episode["actions"] for episode in table.details[RETURN]])[..., 0]
    path = Chunk.make(task, 0, range(20)).contexts.state + actions.cumsum(axis=1)
    assert_allclose(table.values[RETURN], -abs(path).sum(axis=1))


def test_a_policy_alone_gets_the_tasks_benchmark():
    record = closed_loop(policy := Leftwards(), RAIL, 6)
    assert record.typed.task.options["start"] == "far"
    assert list(record.tables) == ["left"]
    assert record.metric("task_success").value == 1
    assert lengths(record) == [10, 11, 12, 13, 14, 15]
    assert_allclose(record.tables["left"].values[RETURN], [-45, -55, -66, -78, -91, -105])
    assert policy.rows == [6, 6, 1]


@pytest.mark.parametrize(
    ("capabilities", "options", "calls"),
    [({}, {}, 2), ({"replan_after": 3}, {}, 4), ({"replan_after": 3}, {"prefix": 6}, 2)],
)
def test_a_policy_replans_at_its_own_interval_unless_told(capabilities, options, calls):
    closed_loop(policy := Leftwards(**capabilities), RAIL, 1, **options)
    assert len(policy.rows) == calls


def test_the_benchmark_steps_the_simulator_only_for_the_episodes():
    tasks = [Rail("far"), Rail("far")]
    for task, contexts in zip(tasks, (4, 5), strict=True):
        closed_loop(Leftwards(chunk=1), task, contexts)
    assert tasks[1].steps_taken - tasks[0].steps_taken == 14


def test_the_benchmark_loads_a_policy_once_and_can_add_the_reference():
    before = Leftwards.loads
    record = closed_loop(Leftwards, RAIL, 2, baselines=True)
    assert Leftwards.loads == before + 1
    assert list(record.tables) == ["left", "simulator", "random"]


@pytest.mark.parametrize("baselines", [False, True])
def test_episodes_that_end_early_are_reported(baselines, tmp_path, capsys):
    closed_loop(Leftwards(), RAIL, 2, baselines=baselines, output=tmp_path)
    assert "Warning" not in capsys.readouterr().err


def test_success_at_the_last_step_is_another_contract():
    anywhere, last = (closed_loop(Leftwards(), Rail("far"), 3, ends_at_success=e) for e in (1, 0))
    assert last.metric("task_success", "left").value == 0
    assert lengths(last) == [40] * 3
    with pytest.raises(UsageError, match="contract"):
        compare(anywhere, last)


def test_a_planner_beside_a_policy_keeps_the_tasks_usual_start():
    record = closed_loop([Leftwards(), Rewards()], RAIL, 2, curve=0)
    assert record.typed.task.options["start"] == "near"
    assert "ends_at_success" not in record.typed.settings.contract


def test_ending_at_success_needs_a_success_test():
    task = Rail()
    task.spec = attrs.evolve(task.spec, provides=("simulator", "returns"))
    with pytest.raises(UsageError, match="no success test"):
        closed_loop(Rewards(), task, 2, ends_at_success=True)


class Truthful(DirectModel):
    def declare(self, task, wanted):
        return ModelCapabilities("truthful", scores=True)

    def answer(self, query, setup):
        return Prediction(scores=query.chunk.futures(query.actions).returns)


def test_the_curves_candidates_are_simulated_once_for_all_models():
    def steps(curve):
        closed_loop([Rewards(), Truthful()], task := Rail(), 3, curve=curve)
        return task.steps_taken

    contexts, candidates, horizon = 3, 64, 4
    assert steps(candidates) - steps(0) == contexts * candidates * horizon
