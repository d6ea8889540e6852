import itertools

import attrs
import numpy as np
import pytest

import wamprobe
import wamprobe_findings
import wamprobe_metrics_policy
from wamprobe import ModelCapabilities, Prediction, StateGroup
from wamprobe.testing import DotModel, DotTask


def run(model, task=None, contexts=4, metrics="policy", **settings):
    registry = wamprobe.Registry([wamprobe_metrics_policy, wamprobe_findings])
    task = task or DotTask()
    return wamprobe.evaluate(model, task, contexts, metrics=metrics, registry=registry, **settings)


def entry(record):
    return record.summary["models"]["policy"]


class Policy:
    """Answers each row with `chunk(batch of that row)`, and keeps what it answered."""

    def __init__(self, chunk, **capabilities):
        self.chunk = chunk
        self.capabilities = ModelCapabilities("policy", actions=True, **capabilities)
        self.answers = {}

    def predict(self, batch):
        chunks = [np.array(self.chunk(batch.select([row]))) for row in range(len(batch))]
        for context, seed, chunk in zip(batch.context_ids, batch.seeds, chunks, strict=True):
            self.answers.setdefault(context, {})[seed, batch.nfe] = chunk
        return Prediction(actions=chunks)


def noise(row):
    return np.random.default_rng(row.seeds[0]).uniform(-0.1, 0.1, (32, 2))


class GripperTask(DotTask):
    """A third action column, from 0 to 1, that moves nothing."""

    def __init__(self):
        super().__init__()
        limits = {"action_low": (-0.2, -0.2, 0), "action_high": (0.2, 0.2, 1)}
        self.spec = attrs.evolve(self.spec, gripper_actions=(2,), **limits)

    def propose(self, contexts, seeds, count):
        moves = super().propose(contexts, seeds, count)
        return attrs.evolve(moves, actions=np.pad(moves.actions, [(0, 0)] * 3 + [(0, 1)]))

    def rollout(self, contexts, actions, views=()):
        return super().rollout(contexts, actions[..., :2], views)


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        (32, {"": 0.32, "/8": 0.08, "/16": 0.16, "/32": 0.32}),
        (50, {"": 0.5, "/8": 0.08, "/16": 0.16, "/32": 0.32}),
        (10, {"": 0.1, "/8": 0.08}),
        (1, {"": 0.01}),
    ],
)
def test_displacement_counts_from_the_start_of_the_chunk(length, expected):
    record = run(Policy(lambda row: [[0.006, 0.008]] * length))
    values = {
        key.removeprefix("effector_displacement"): metric["value"]
        for key, metric in entry(record)["metrics"].items()
        if key.startswith("effector_displacement")
    }
    assert values == pytest.approx(expected)
    assert entry(record)["metrics"]["effector_displacement"]["notes"]["basis"] == {"steps": length}


def test_chunks_are_executed_within_the_action_limits():
    record = run(Policy(lambda row: [[5.0, 0.0]] * 2))
    assert record.metric("effector_displacement").value == pytest.approx(0.4)


def test_success_is_measured_and_zero_is_a_result():
    record = run(Policy(lambda row: [(row.goal[0] - row.observation[0]) / 16] * 16))
    assert record.metric("chunk_task_success").value == 1
    halfway = record.metric("chunk_task_success/8")
    assert (halfway.value, halfway.n) == (0, 4)
    assert halfway.ci[1] > 0


def test_a_deterministic_policy_has_no_seed_sensitivity():
    record = run(Policy(lambda row: [row.goal[0] / 100] * 8))
    assert record.metric("seed_action_rms").value == 0
    assert record.metric("seed_endpoint_distance").value == 0


@pytest.mark.parametrize(("option", "seeds"), [("", 3), (",seeds=5", 5)])
def test_seed_sensitivity_equals_a_plain_loop_over_the_answers(option, seeds):
    policy = Policy(noise, stochastic=True, nfe=(2, 4))
    record = run(policy, metrics=f"seed_action_rms{option},seed_endpoint_distance{option}", nfe=2)
    for line in record.results:
        answers = policy.answers[line["context_id"]]
        assert [nfe for _, nfe in answers] == [2] * seeds
        gaps = [first - second for first, second in itertools.combinations(answers.values(), 2)]
        rms = [(sum(value**2 for value in gap.flat) / 64) ** 0.5 for gap in gaps]
        assert line["metrics"]["seed_action_rms"] == pytest.approx(np.mean(rms))
        for steps in (8, 16, 32):
            ends = [np.hypot(*gap[:steps].sum(axis=0)) for gap in gaps]
            value = line["metrics"][f"seed_endpoint_distance/{steps}"]
            assert value == pytest.approx(np.mean(ends))
    low, high = record.metric("seed_action_rms").ci
    assert low < record.metric("seed_action_rms").value < high


def test_nfe_sensitivity_holds_the_seed():
    # The steps are 0.08, 0.02 and 0.01 along x, so the pairs differ by 0.06, 0.07 and 0.01.
    record = run(Policy(lambda row: noise(row) + np.array([0.08 / row.nfe, 0]), nfe=(8, 1, 4)))
    assert record.metric("nfe_action_rms").value == pytest.approx(0.14 / 3 / 2**0.5)
    assert record.metric("nfe_endpoint_distance/8").value == pytest.approx(8 * 0.14 / 3)
    curve = entry(record)["metrics"]["nfe_endpoint_distance"]["curve"]
    assert curve["x"] == [1, 4]
    assert curve["value"] == pytest.approx([32 * 0.07, 32 * 0.01])


def test_a_long_list_of_step_counts_is_thinned():
    record = run(Policy(noise, nfe=range(1, 101)), metrics="nfe_action_rms")
    assert entry(record)["metrics"]["nfe_action_rms"]["notes"]["basis"]["nfe"] == [
        1,
        3,
        6,
        16,
        40,
        100,
    ]


def test_a_gripper_flip_is_reported_apart():
    def chunk(row):
        actions = np.zeros((10, 3))
        actions[:, 0] = 0.01 * row.nfe
        actions[0, 2] = row.nfe == 2
        return actions

    record = run(Policy(chunk, nfe=(1, 2)), GripperTask())
    assert record.metric("nfe_gripper_flips").value == pytest.approx(0.1)
    assert record.metric("nfe_action_rms/continuous").value == pytest.approx(0.01 / 2**0.5)
    assert record.metric("nfe_action_rms").value == pytest.approx((1.001 / 30) ** 0.5)
    assert record.metric("seed_gripper_flips").value == 0


def test_a_model_with_futures_too_is_judged_on_the_no_op_row():
    class Joint:
        capabilities = ModelCapabilities("policy", states=True, actions=True)

        def predict(self, batch):
            states = batch.state[:, None] + batch.actions.cumsum(axis=1)
            return Prediction(states=states, actions=batch.actions + np.array([0.01, 0]))

    record = run(Joint())
    assert [line["metrics"]["effector_displacement"] for line in record.results] == pytest.approx(
        [0.04] * 4
    )
    assert record.metric("seed_action_rms").value == 0


def test_values_do_not_depend_on_the_number_of_contexts():
    few, many = (run(Policy(noise), contexts=n, metrics="seed_action_rms") for n in (3, 40))
    assert few.results == many.results[:3]
    assert many.metric("seed_action_rms").n == 32


def test_skips_give_their_reasons():
    task = DotTask()
    task.spec = attrs.evolve(task.spec, state_groups=(StateGroup("dot", (0, 1), "m"),))
    skipped = entry(run(Policy(noise), task))["skipped"]
    assert "no position group named effector" in skipped["effector_displacement"]
    assert "no gripper" in skipped["seed_gripper_flips"]
    assert "no choice of sampler steps" in skipped["nfe_action_rms"]
    skipped = entry(run(Policy(noise, deterministic_seed=False, nfe=(1, 2))))["skipped"]
    assert skipped["seed_action_rms"] == skipped["nfe_action_rms"]
    assert "seed cannot be set" in skipped["seed_action_rms"]
    skipped = entry(run(DotModel(model_id="policy")))["skipped"]
    assert skipped["seed_action_rms"] == "the model declares no actions"


def test_bad_input_is_refused():
    with pytest.raises(wamprobe.UsageError, match="between 2 and 100"):
        run(Policy(noise), metrics="seed_action_rms,seeds=1")
    for metric in ("nfe_action_rms", "nfe_endpoint_distance"):
        with pytest.raises(wamprobe.PredictionError, match=r"changing lengths: \[1, 2\]"):
            run(Policy(lambda row: np.zeros((row.nfe, 2)), nfe=(1, 2)), metrics=metric)


@pytest.mark.parametrize(("steps", "found"), [(0, []), (1, []), (6, ["actions-clipped"])])
def test_clipped_steps_are_counted_and_a_slight_overshoot_is_not(steps, found):
    record = run(Policy(lambda row: [[0, -5]] * steps + [[0.21, 0]] * (8 - steps)), contexts=20)
    assert record.metric("clipped_actions").value == steps / 8
    assert [finding["id"] for finding in record.findings()] == found


@pytest.mark.parametrize(("scale", "found"), [(1, ["actions-normalised"]), (300, [])])
def test_actions_that_were_never_scaled_back_are_named(scale, found):
    task = DotTask()
    task.spec = attrs.evolve(task.spec, action_low=(0, 0), action_high=(512, 512))
    record = run(Policy(lambda row: [[0.9 * scale, 0.2 * scale]] * 8), task, 8)
    assert [finding["id"] for finding in record.findings()] == found
