"""Closed loop with the reference models, the causal pack and the real tasks."""

import os

import attrs
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import wamprobe
from examples.judge_policies.policies import POLICIES
from wamprobe.testing import DotModel, DotTask, broken_orders
from wamprobe_closedloop import closed_loop, judge_policies

ANALYTIC = ["pointmass", "blockpush", "gripper-catch", "occluded-object"]
MODELS = ["oracle", "noisy", "copy-last", "wrong-direction", "action-agnostic"]
RETURN, GAP = "closed_loop_return", "closed_loop_oracle_gap"


def assert_replays(record, name):
    """One action at a time, in a task that is loaded anew."""
    task = wamprobe.load_task(name)
    start = wamprobe.Chunk.make(task, record.summary["seed"], range(len(record.context_ids)))
    for table in record.tables.values():
        actions = np.array([episode["actions"] for episode in table.details[RETURN]])
        contexts, states = start.contexts, []
        for step in range(actions.shape[1]):
            contexts = task.advance(contexts, actions[:, step : step + 1])
            states.append(contexts.state)
        replayed = task.score(np.stack(states, axis=1)[:, None], contexts.goal)[:, 0]
        assert_array_equal(replayed, table.values[RETURN])
    task.close()


@pytest.mark.parametrize("planner", ["candidates", "cem"])
@pytest.mark.parametrize("task", ANALYTIC)
def test_the_reference_models_come_in_order(task, planner):
    record = closed_loop(MODELS, task, 40, planner=planner, curve=16)
    assert not record.tables["oracle"].values[GAP].any()
    assert record.metric("closed_loop_success", "oracle").value == 1
    for blind in (*MODELS[2:], "random"):
        assert record.metric(RETURN, "noisy").ci[0] > record.metric(RETURN, blind).value
    assert broken_orders(record) == []
    if task != "pointmass":
        tolerance = record.summary["settings"]["contract"]["tolerance"]
        assert record.metric(GAP, "action-only").ci[0] > 2 * tolerance
    assert_replays(record, task)


class GoalFramePlanner(DotModel):
    """Scores each candidate by how near its last latent comes to that of the goal frame."""

    def __init__(self, gain):
        outputs = {"states": False, "frames": True, "latents": True, "scores": True}
        super().__init__(gain, model_id=f"gain {gain}", wants_goal_frames=True, **outputs)

    def predict(self, batch):
        future = super().predict(batch)
        goal = self.encode(batch.goal_frames["top"][:, None])[:, 0]
        return attrs.evolve(future, scores=-np.abs(future.latents[:, -1] - goal).sum(axis=1))


def test_a_latent_model_plans_from_goal_frames():
    models = [GoalFramePlanner(1), GoalFramePlanner(0)]
    record = closed_loop(models, DotTask(), 16, planner="cem", curve=8)
    assert record.metric("task_success", "gain 1").value > 0.7
    assert record.metric("task_success", "gain 0").value == 0


def test_more_candidates_find_more_of_the_noise():
    record = closed_loop("noisy,std=0.3", "pointmass", 40)
    curve = record.summary["models"]["noisy"]["metrics"]["exploitation_overestimate"]["curve"]
    assert curve["x"] == [4, 8, 16, 32, 64, 128, 256]
    assert curve["value"] == sorted(curve["value"])


def test_offline_ranking_is_that_of_a_run_and_null_without_futures():
    policy = DotModel(model_id="policy", states=False, actions=True)
    record = closed_loop([DotModel(gain=0.3), policy], DotTask(), 12, curve=0)
    offline = wamprobe.evaluate(DotModel(gain=0.3), DotTask(), 12, metrics="ranking")
    for metric in ("crc_spearman", "top1_regret"):
        assert record.metric(metric, "dot") == offline.metric(metric)
        for controller in ("policy", "random", "action-only"):
            null = record.metric(metric, controller)
            assert (null.value, null.reason) == (None, "the controller predicts no futures")


@pytest.mark.parametrize("task", ["fetch-push", "pusht"])
def test_cem_on_simulator_futures_controls_the_physics(task):
    if not os.environ.get("CI"):
        pytest.importorskip("wamprobe_tasks_gym")
    record = closed_loop("copy-last", f"{task},size=32", 2, planner="cem", curve=0)
    returns = {model: table.values[RETURN] for model, table in record.tables.items()}
    assert (returns["simulator"] > returns["random"]).all()
    if task == "fetch-push":
        assert record.metric("task_success", "simulator").value > 0
    assert_replays(record, task)


class PendulumRewards:
    """Pendulum-v1's dynamics and reward, from its documented equations."""

    capabilities = wamprobe.ModelCapabilities("rewards", rewards=True)

    def predict(self, batch):
        cos, sin, speed = batch.observation.T
        angle, rewards = np.arctan2(sin, cos), []
        for torque in batch.actions[..., 0].T:
            wrapped = (angle + np.pi) % (2 * np.pi) - np.pi
            rewards.append(-(wrapped**2 + 0.1 * speed**2 + 0.001 * torque**2))
            speed = (speed + 0.05 * (15 * np.sin(angle) + 3 * torque)).clip(-8, 8)
            angle = angle + 0.05 * speed
        return wamprobe.Prediction(rewards=np.column_stack(rewards))


def test_a_right_reward_model_controls_a_gym_task_as_the_simulator_does():
    if not os.environ.get("CI"):
        pytest.importorskip("wamprobe_tasks_gym")
    record = closed_loop(PendulumRewards(), "gym,id=Pendulum-v1,frames=false", 6, steps=60, curve=0)
    assert record.metric(GAP, "rewards").value == 0
    assert record.metric(GAP, "random").value > 1
    assert list(record.tables) == ["rewards", "simulator", "random"]
    assert list(record.typed.settings.other["left_out"]) == ["action-only"]


def test_policies_inside_reference_models_on_an_analytic_task():
    record = judge_policies(["oracle", "copy-last"], POLICIES, "blockpush", 12)
    assert broken_orders(record) == []
    assert record.metric("policy_pearson", "oracle").value == pytest.approx(1)
    assert record.metric("optimism", "copy-last").value < -0.3


class Shove:
    """Drives Fetch's gripper at the cube, which it sees in the observation, and on to the goal."""

    def __init__(self, speed):
        self.speed = speed
        self.capabilities = wamprobe.ModelCapabilities(f"shove-{speed}", actions=True)

    def predict(self, batch):
        way = (batch.observation[:, 6:9] + 0.3 * (batch.goal - batch.observation[:, 3:6])) * (
            1,
            1,
            0,
        )
        action = np.pad(self.speed * way / np.linalg.norm(way, axis=1)[:, None], [(0, 0), (0, 1)])
        return wamprobe.Prediction(actions=action[:, None].repeat(3, axis=1))


def test_a_physics_simulator_as_the_model_repeats_the_true_episodes():
    if not os.environ.get("CI"):
        pytest.importorskip("wamprobe_tasks_gym")
    record = judge_policies("oracle", [Shove(0.1), Shove(0.5)], "fetch-push", 4, steps=15)
    assert not record.tables["oracle"].values["optimism"].any()
    for arrays in record.examples.values():
        np.testing.assert_allclose(arrays["replay_states"], arrays["reference_states"], atol=1e-6)
