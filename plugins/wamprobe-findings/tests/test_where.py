"""Where the error lies: planted errors are placed, and even ones are not."""

import re

import numpy as np
import pytest

from wamprobe import (
    Candidates,
    Futures,
    ModelCapabilities,
    Prediction,
    RecordedTask,
    StateGroup,
    TaskSpec,
    evaluate,
    format_run,
)
from wamprobe.testing import DotModel, DotTask, evaluate_arrays
from wamprobe_findings._regions import worst_region


class Erring(DotModel):
    """Exact, but for `error(batch, noise[N,T,2])`."""

    def __init__(self, error):
        super().__init__()
        self.error = error

    def predict(self, batch):
        states = super().predict(batch).states
        seeds = (batch.seeds + np.abs(batch.actions).sum(axis=(1, 2)) * 1e6).astype(int)
        noise = np.stack([np.random.default_rng(s).normal(size=states.shape[1:]) for s in seeds])
        return Prediction(states=states + self.error(batch, noise))


def where(error, task=None, contexts=60):
    run = evaluate(
        Erring(error),
        task or DotTask(horizon=8),
        contexts,
        metrics="relative_error,trusted_horizon",
    )
    assert run.verdict()["accurate"].answer in ("partly", "no")
    return {found["id"]: found["text"] for found in run.findings()}


def from_step(step):
    return (np.arange(1, 9) >= step)[:, None]


def test_an_even_error_is_placed_nowhere():
    assert where(lambda batch, noise: 0.5 * noise) == {
        "inaccurate": "It is off from the first step on."
    }


def test_the_step_at_which_it_goes_wrong_is_named():
    text = where(lambda batch, noise: 0.5 * noise * from_step(6))["inaccurate"]
    assert text == "It can be trusted up to step 5. Its error jumps at step 6."


def test_an_error_that_compounds_has_no_jump():
    growth = 2.0 ** np.arange(-7, 1)[:, None]
    assert "jump" not in where(lambda batch, noise: noise[:, :1] * growth)["inaccurate"]


def test_the_column_is_named():
    text = where(lambda batch, noise: noise * [0.05, 2])["inaccurate"]
    assert "Most of the error is in 'y' of 'effector'." in text


def test_the_kind_of_branch_is_named():
    def on_noop(batch, noise):
        return noise * np.where(~batch.actions.any(axis=(1, 2)), 1.2, 0.2)[:, None, None]

    assert re.search(
        r"On the branch 'noop', its error is [5-7] times", where(on_noop)["inaccurate"]
    )


def test_the_region_of_the_start_is_named():
    def on_the_left(batch, noise):
        return noise * np.where(batch.state[:, 0] < -0.25, 1.0, 0.2)[:, None, None]

    text = where(on_the_left)["fails-in-region"]
    assert re.search(r"where 'x' of 'effector' starts below -0\.2[3-7]", text)


class Windows(RecordedTask):
    """Eight episodes of ten windows. Column 2 of a state is its episode."""

    def __init__(self):
        groups = (
            StateGroup("arm", (0, 1), "deg", axes=("wrist", "elbow")),
            StateGroup("n", (2,), kind="other"),
        )
        spec = TaskSpec(
            name="windows",
            horizon=4,
            branches=1,
            action_low=(-9, -9),
            action_high=(9, 9),
            state_groups=groups,
            provides=("initial_state",),
        )
        super().__init__(spec, map_ids(80), "windows", [str(row // 10) for row in range(80)])
        rng = np.random.default_rng(0)
        self.start = np.column_stack([rng.normal(size=(80, 2)), np.arange(80) // 10])
        self.actions = rng.uniform(-3, 3, (80, 1, 4, 2))

    def read_starts(self, rows):
        return {"state": self.start[rows]}

    def read_candidates(self, rows):
        return Candidates(self.actions[rows], np.array(["logged"]))

    def read_futures(self, rows, views):
        moves = np.pad(self.actions[rows].cumsum(axis=2), ((0, 0),) * 3 + ((0, 1),))
        return Futures(states=self.start[rows, None, None] + moves)


def map_ids(count):
    return [f"window-{row}" for row in range(count)]


class Arm:
    capabilities = ModelCapabilities("arm", states=True, state_groups=["arm"])

    def __init__(self, error):
        self.error = error

    def predict(self, batch):
        states = batch.state[:, None, :2] + batch.actions.cumsum(axis=1)
        return Prediction(states=states + self.error(batch))


def on_windows(error):
    run = evaluate(Arm(error), Windows(), metrics="relative_error")
    return run.typed.models["arm"].where


def test_a_constant_offset_is_named_with_its_size():
    text = on_windows(lambda batch: np.array([0.01, 0.02, 0.5, 1])[:, None] * [0, 17])
    assert "one offset in 'elbow' of 'arm', which is 17 deg" in text


def test_an_error_that_comes_late_is_not_put_down_to_the_time_step(said):
    model = Arm(lambda batch: np.array([0.01, 0.02, 0.5, 1])[:, None] * [0, 17])
    found = said(evaluate(model, Windows(), metrics="relative_error"))
    assert (list(found), found.verdict) == (["inaccurate"], "untested no")


def test_the_episode_is_named():
    def in_six(batch):
        return np.sin(99 * batch.actions) * np.where(batch.state[:, 2] == 6, 30, 6)[:, None, None]

    assert "In episode 6, its error on 'arm' is" in on_windows(in_six)


def claims_region(seed, factor, episodes=None):
    """Skewed errors on 100 starts of 8 columns, `factor` times higher in one quarter."""
    rng = np.random.default_rng(seed)
    starts, errors = rng.normal(size=(100, 8)), rng.lognormal(0, 0.7, 100)
    if episodes is not None:  # An episode's windows start alike and err alike.
        starts = 0.2 * starts + rng.normal(size=(10, 8))[episodes]
        errors *= rng.lognormal(0, 1, 10)[episodes]
    errors[starts[:, 3] > np.quantile(starts[:, 3], 0.75)] *= factor
    region = worst_region(starts, errors, np.ones(100), episodes)
    return bool(region) and (factor == 1 or (region.column == 3 and region.is_above))


@pytest.mark.parametrize("episodes", [None, np.arange(100) // 10], ids=["contexts", "episodes"])
def test_an_even_error_seldom_gets_a_region(episodes):
    assert np.mean([claims_region(seed, 1, episodes) for seed in range(200)]) <= 0.05


def test_a_fourfold_error_in_a_quarter_of_the_starts_is_found():
    assert np.mean([claims_region(seed, 4) for seed in range(100)]) >= 0.9


def test_a_sure_but_small_rise_gets_no_region():
    starts = np.linspace(0, 1, 100)[:, None]
    found = {
        factor: worst_region(starts, np.where(starts[:, 0] > 0.5, factor, 1.0), np.ones(100), None)
        for factor in (1.9, 2.1)
    }
    assert found[1.9] is None
    assert found[2.1].threshold == pytest.approx(0.5)


def test_the_worst_group_comes_first_and_only_sure_ones_are_cleared():
    rng = np.random.default_rng(0)
    true = np.ones((40, 2, 4, 4)).cumsum(axis=2) * np.array([1, -1])[:, None, None]
    sizes = np.resize([[0.4, 0.8, 0.05, 0.1], [0.4, 0.8, 0.05, 0.48]], (40, 4))[:, None, None]
    predicted = true * (1 + sizes * rng.choice([-1, 1], (40, 2, 1, 4)))
    names = "bad", "worst", "good", "unsure"
    groups = [StateGroup(name, (at,), kind="velocity") for at, name in enumerate(names)]
    truth = {"states": true, "initial_state": np.zeros((40, 4))}
    record = evaluate_arrays(truth, {"states": predicted}, groups, metrics="relative_error")
    (model,) = record.typed.models.values()
    assert "It falls short on 'worst' and 'bad', and not on 'good'." in model.where


def test_a_cause_hides_the_finding_but_not_where_the_error_is():
    run = evaluate(DotModel(-1), DotTask(), 20)
    assert [found["id"] for found in run.findings()] == ["reversed-effect"]
    assert "Where: It is off from the first step on." in format_run(run)


def test_an_accurate_model_is_told_of_a_constant_offset_but_gets_no_finding():
    model = Arm(lambda batch: np.array([0.01, 0.02, 0.5, 1])[:, None] * [0, 0.8])
    found = evaluate(model, Windows(), metrics="relative_error").typed.models["arm"]
    assert (found.verdict["accurate"].answer, found.findings) == ("yes", [])
    assert "which is 0.8 deg" in found.where


def test_a_few_broken_contexts_are_named_even_if_they_leave_accuracy_unsure():
    def in_two(batch, noise):
        broken = np.array([id_[-1] in "25" for id_ in batch.context_ids])
        return noise * np.where(broken, 1.0, 0.01)[:, None, None]

    run = evaluate(Erring(in_two), DotTask(horizon=8), 8, metrics="relative_error")
    assert run.verdict()["accurate"].answer == "unsure"
    assert "Most of the error is in 2 of 8 contexts" in format_run(run)
