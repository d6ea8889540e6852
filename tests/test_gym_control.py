"""Whole episodes on Gymnasium: planning, ends, discrete actions and policies' returns."""

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner
from gymnasium import spaces
from numpy.testing import assert_allclose

from wamprobe import ModelCapabilities, Prediction, UsageError, evaluate
from wamprobe.cli import main
from wamprobe_closedloop import closed_loop, format_judgement, judge_policies
from wamprobe_tasks_gym import GymTask

RETURN = "closed_loop_return"
MOVES = np.array([0.5, -1, 1, 0, -0.5])
"""What the categories 2 to 6 do. Their order says nothing."""


class Ledge(gymnasium.Env):
    """Each step pays 1 and a little more on the right, but beyond 3 the episode ends."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.MultiDiscrete([5, 2], start=[2, 0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = np.zeros(1)
        return self.x, {}

    def step(self, action):
        assert action in self.action_space and self.x <= 3
        self.x = self.x + MOVES[action[0] - 2]
        return self.x, 1 + self.x[0] / 10, self.x[0] > 3, False, {}


def ledge():
    return GymTask(make=lambda: gymnasium.wrappers.TimeLimit(Ledge(), 40))


class Model:
    def __init__(self, name, ends=True, limit=np.inf):
        self.limit = limit
        self.capabilities = ModelCapabilities(name, states=True, rewards=True, terminated=ends)

    def predict(self, batch):
        assert np.isin(batch.actions[..., 0], range(2, 7)).all()
        assert np.isin(batch.actions[..., 1], range(2)).all()
        x = batch.state + MOVES[batch.actions[..., 0].astype(int) - 2].cumsum(axis=1)
        ends = x > 3 if self.capabilities.terminated else None
        x = np.where(x > self.limit, np.inf, x)
        return Prediction(states=x[..., None], rewards=1 + x / 10, terminated=ends)


@pytest.mark.parametrize("planner", ["candidates", "cem"])
def test_a_planner_avoids_the_ends_and_the_divergence_that_its_model_predicts(planner):
    models = [Model("ends"), Model("endless", False), Model("diverges", False, limit=3)]
    record = closed_loop(models, ledge(), 6, planner=planner, candidates=16, curve=0)
    lengths = {name: table.values["episode_length"] for name, table in record.tables.items()}
    assert (lengths["ends"] == 40).all() and (lengths["diverges"] == 40).all()
    assert (lengths["endless"] < 12).all()
    assert record.metric("closed_loop_oracle_gap", "ends").value == pytest.approx(0)
    table = record.tables["endless"]
    for details, paid in zip(table.details[RETURN], table.values[RETURN], strict=True):
        path = MOVES[np.array(details["actions"], int)[:, 0] - 2].cumsum()
        assert path[-1] > 3 >= path[:-1].max()
        assert paid == pytest.approx((1 + path / 10).sum())


def test_cem_refits_its_categories():
    class Picky:
        """Only one of 25 pairs of moves is right, and each half of it earns a point."""

        capabilities = ModelCapabilities("picky", scores=True)

        def predict(self, batch):
            self.last = 1.0 * (batch.actions[:, 0, 0] == 6) + (batch.actions[:, -1, 0] == 3)
            return Prediction(scores=self.last)

    options = {"planner": "cem", "steps": 8, "full_windows": True, "baselines": False, "curve": 0}
    record = closed_loop(Picky(), ledge(), 20, iterations=4, **options)
    plans = np.array([details["actions"] for details in record.tables["picky"].details[RETURN]])
    # 64 blind draws would find it in 93% of the contexts, and seldom draw it last.
    assert (plans[:, [0, -1], 0] == [6, 3]).all(axis=1).mean() >= 0.95


class Walker:
    def __init__(self, category):
        self.category = category
        self.capabilities = ModelCapabilities(f"walk-{category}", actions=True)

    def predict(self, batch):
        return Prediction(actions=np.tile([self.category, 0], (len(batch), 4, 1)))


def test_without_a_success_test_policies_are_judged_by_their_returns():
    policies = [Walker(4), Walker(2), Walker(4.9)]
    record = judge_policies(
        [Model("ends"), Model("endless", False), "oracle"], policies, ledge(), 3
    )
    # Four steps of 1, seven steps of a half, and forty steps in place.
    for policy, true in zip(policies, [5, 8.4, 40], strict=True):
        name = policy.capabilities.model_id
        assert record.metric(f"true_return/{name}", "ends").value == pytest.approx(true)
        for model in ("ends", "oracle"):
            assert record.metric(f"imagined_return/{name}", model).value == pytest.approx(true)
    assert_allclose(record.tables["endless"].values["imagined_return/walk-4"], 40 + 82)
    assert record.metric("policy_spearman", "ends").value == 1
    assert record.metric("policy_spearman", "endless").value == -1
    assert "imagined return" in format_judgement(record)
    with pytest.raises(UsageError, match="predicts no rewards"):
        judge_policies("noisy", policies, ledge(), 3)


@pytest.mark.parametrize("baselines", ["--baselines", "--no-baselines"])
def test_the_command_prints_the_cap_and_the_returns(baselines, tmp_path):
    command = "closed-loop --task gym,id=CartPole-v1,frames=false --model copy-last --contexts 3"
    arguments = [*command.split(), "--curve", "0", baselines, "--output", str(tmp_path / "run")]
    lines = CliRunner().invoke(main, arguments, catch_exceptions=False).stdout.splitlines()
    assert "from the reset to the episode's end, at most 500 steps" in lines[0]
    table = lines[next(n for n, line in enumerate(lines) if RETURN in line) :]
    rows = [line.split()[0] for line in table[2 : table.index("")]]
    assert rows == ["copy-last", *["simulator", "random"] * (baselines == "--baselines")]


def test_reference_models_render_only_on_request(monkeypatch):
    drawn = []

    def render(task, camera, size):
        drawn.append(camera)
        return np.zeros((*size, 3), np.uint8)

    monkeypatch.setattr(GymTask, "render", render)
    record = evaluate(["oracle", "noisy"], "gym,id=CartPole-v1,size=16", 4)
    assert not drawn
    assert "psnr" in record.typed.models["oracle"].skipped
    assert evaluate("oracle", "gym,id=CartPole-v1,size=16", 2, metrics="psnr").metric("psnr").n == 2
    assert evaluate("oracle", "gym,id=CartPole-v1,size=16,frames=true", 2).metric("psnr").n == 2
