"""The limits of the findings on policies and on control, each on both sides."""

from types import SimpleNamespace

import numpy as np
import pytest

from wamprobe import Estimate
from wamprobe.plugin import estimate
from wamprobe_findings import _choices, _control

NOISE = np.resize([1.0, -1.0], 200)


def ids(diagnosis, values=(), **fields):
    values = dict(values)
    metrics = {name: Estimate(0.5, None, 200) for name in (*values, "false_success")}
    case = SimpleNamespace(values=values, metrics=metrics, estimate=estimate, **fields)
    return [finding.card.id for finding in diagnosis.judge(case)]


@pytest.mark.parametrize(
    ("optimism", "wanted"), [(0.06, ["optimistic"]), (0.04, []), (-0.06, ["pessimistic"])]
)
def test_optimism_counts_from_five_points(optimism, wanted):
    assert ids(_control.OPTIMISM, {"optimism": optimism + 0.01 * NOISE}) == wanted


@pytest.mark.parametrize(
    ("contexts", "gain", "idle"), [(30, 0, True), (16, 0, False), (200, 1, False)]
)
def test_a_task_is_uninformative_only_if_a_large_gain_is_ruled_out(contexts, gain, idle):
    returns = {"simulator": gain + NOISE[:contexts], "random": np.zeros(contexts)}
    baselines = {row: {"closed_loop_return": values} for row, values in returns.items()}
    assert bool(ids(_control.TASK, baselines=baselines)) == idle


@pytest.mark.parametrize(("share", "clipped"), [(0.28, True), (0.22, False)])
def test_a_quarter_of_the_steps_must_be_clipped(share, clipped):
    fields = {"setup": SimpleNamespace(task=None), "measured": {"normalised": 0 * NOISE}}
    assert bool(ids(_control.ACTIONS, {"clipped_actions": share + 0 * NOISE}, **fields)) == clipped


@pytest.mark.parametrize(
    ("high", "action", "normalised"), [(110, 1.9, True), (90, 1.9, False), (110, 2.1, False)]
)
def test_small_actions_in_a_wide_range_look_normalised(high, action, normalised):
    trial = SimpleNamespace(
        task=SimpleNamespace(action_low=(0,), action_high=(high,)),
        chunk=range(3),
        predicted=SimpleNamespace(actions=np.full((3, 1, 4, 1), action)),
    )
    assert (_control.ACTIONS.measure(trial)["normalised"] == normalised).all()


@pytest.mark.parametrize(
    ("on_truth", "predicted", "wanted"),
    [(0.65, 0.6, ["bad-cost"]), (0.75, 0.55, []), (0.75, 0.45, ["bad-predictor"])],
)
def test_the_limits_of_a_bad_cost_and_a_bad_predictor(on_truth, predicted, wanted):
    values = {"cost_spearman": on_truth + 0.01 * NOISE, "crc_spearman": predicted + 0 * NOISE}
    setup = SimpleNamespace(scores_itself=True, ranks_by_cost=True)
    verdict = {"chooses_well": SimpleNamespace(answer="partly")}
    assert ids(_choices.DIAGNOSIS, values, setup=setup, verdict=verdict, episodes=None) == wanted
