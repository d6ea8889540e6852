"""Policies inside a model, on a dot that moves by its actions."""

import itertools

import attrs
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import wamprobe
from wamprobe import Chunk, ModelCapabilities, Prediction, StateGroup, UsageError, View
from wamprobe.cli import main
from wamprobe.testing import DotModel, DotTask
from wamprobe_closedloop import closed_loop, judge_policies
from wamprobe_closedloop._judging import agreement

SPEEDS = (0.02, 0.05, 0.06, 0.07, 0.2)


class Walker:
    """Heads for the goal at about `speed`. Each goal is 0.6 away, and counts from 0.1."""

    def __init__(self, speed=0.07, chunk=2, **capabilities):
        self.speed, self.chunk, self.batches = speed, chunk, []
        self.capabilities = ModelCapabilities(f"walk-{speed}", actions=True, **capabilities)

    def predict(self, batch):
        self.batches.append(batch)
        way = batch.goal - batch.observation
        speed = self.speed * (1 + 0.3 * np.sin(50 * batch.goal[:, :1]))
        step = way * np.minimum(speed / (1e-9 + np.hypot(*way.T))[:, None], 1 / self.chunk)
        return Prediction(actions=step[:, None].repeat(self.chunk, axis=1))


class Spy(DotModel):
    def __init__(self, gain=1.0, calls=np.inf, **capabilities):
        super().__init__(gain, **capabilities)
        self.calls, self.batches, self.answers = calls, [], []

    def predict(self, batch):
        if len(self.batches) >= self.calls:
            raise ConnectionError
        self.batches.append(batch)
        self.answers.append(super().predict(batch))
        return self.answers[-1]


def without_outcomes():
    task = type("Bare", (DotTask,), {"succeeds": None})()
    task.spec = attrs.evolve(task.spec, provides=("simulator", "returns"))
    return task


def judge(model, policies=None, contexts=20, task=None, **options):
    policies = policies or list(map(Walker, SPEEDS))
    return judge_policies(model, policies, task or DotTask(), contexts, **options)


def rates(record, metric, model="dot"):
    values = record.tables[model].values
    return np.array([values[key] for key in values if key.startswith(f"{metric}/")])


def plain_loop(policy, gain, contexts=20):
    start = Chunk.make(DotTask(), 0, range(contexts)).contexts
    place, solved = start.state, np.zeros(contexts, bool)
    for _ in range(8 // policy.chunk):
        batch = attrs.make_class("Seen", ["goal", "observation"])(start.goal, place)
        for action in policy.predict(batch).actions.clip(-0.2, 0.2).swapaxes(0, 1):
            place = place + gain * action
            solved |= np.linalg.norm(place - start.goal, axis=1) < 0.1
    return solved


def test_an_exact_model_agrees_perfectly():
    record = judge(DotModel())
    names = ("policy_pearson", "policy_spearman", "policy_mmrv", "optimism", "false_success")
    assert [record.metric(name).value for name in names] == pytest.approx([1, 1, 0, 0, 0])
    assert len(set(rates(record, "true_success").mean(axis=1))) == len(SPEEDS)
    assert record.findings() == []
    assert 0 < record.metric("false_success").ci[1] < 0.2
    assert list(record.tables) == ["dot"]


@pytest.mark.parametrize("gain", [0.7, 1.4])
def test_the_episodes_match_a_plain_loop_whatever_their_chunks(gain):
    policies = [Walker(speed, chunk) for speed, chunk in zip(SPEEDS, (1, 2, 8, 4, 2), strict=True)]
    record = judge(DotModel(gain), policies)
    imagined, true = (np.array([plain_loop(p, g) for p in policies]) for g in (gain, 1))
    assert_array_equal(rates(record, "imagined_success"), imagined)
    assert_array_equal(rates(record, "true_success"), true)
    assert record.metric("optimism").value == pytest.approx(imagined.mean() - true.mean())
    assert record.metric("false_success").value == pytest.approx(imagined[~true].mean())
    expected = np.corrcoef(imagined.mean(axis=1), true.mean(axis=1))[0, 1]
    assert record.metric("policy_pearson").value == pytest.approx(expected)
    assert [f["id"] for f in record.findings()] == ["optimistic" if gain > 1 else "pessimistic"]


def test_agreement_matches_scipy_and_paper():
    from scipy import stats

    outcomes = np.random.default_rng(0).random((6, 14)) < 0.5
    imagined, true = outcomes.mean(axis=0).reshape(2, 7)
    assert agreement.pearson(outcomes) == pytest.approx(stats.pearsonr(imagined, true)[0])
    assert agreement.spearman(outcomes) == pytest.approx(stats.spearmanr(imagined, true)[0])
    # The first two change places, 0.3 apart, and the tie counts against the last alone, by 0.1.
    rows = np.array([[0.4, 0.2, 0.9, 0.9, 0.1, 0.4, 0.7, 0.8]])
    assert agreement.mean_maximum_rank_violation(rows) == pytest.approx((0.3 + 0.3 + 0.1) / 4)


def test_a_correlation_is_null_for_constant_rates_or_two_policies():
    frozen, two = judge(DotModel(0)), judge(DotModel(), [Walker(0.02), Walker(0.2)])
    assert frozen.metric("policy_pearson").value is None
    assert frozen.metric("policy_mmrv").value > 0.3
    assert "3 policies" in two.metric("policy_pearson").reason
    assert two.metric("policy_mmrv").value == 0


def test_live_episodes_share_a_batch_and_true_ones_are_played_once():
    slow, fast, models = Walker(0.02), Walker(0.4), [Spy(model_id="a"), Spy(model_id="b")]
    judge(models, [slow, fast], 6)
    assert [len(batch) for batch in models[0].batches] == [12, 12, 6, 6]
    assert {batch.horizon for batch in models[0].batches} == {2}
    assert len(slow.batches) == 3 * 4


def test_a_model_and_its_policy_see_only_its_own_output():
    model = Spy(0.5, frames=True, history=4)
    policy = Walker(0.02, cameras="top", frame_size=8, history=2)
    judge(model, [policy], 3)
    paths, clips = (np.hstack([getattr(a, k) for a in model.answers]) for k in ("states", "frames"))
    last = model.batches[-1]
    assert_array_equal(last.state, paths[:, 5])
    assert_array_equal(last.past_observations, paths[:, 2:5])
    assert_array_equal(last.frames["top"], clips[:, 2:6])
    assert_array_equal(last.past_actions, np.hstack([b.actions for b in model.batches])[:, 3:6])
    seen = policy.batches[-1]
    assert_array_equal(seen.proprio, paths[:, 5])
    halved = clips[:, 4:6].reshape(3, 2, 8, 2, 8, 2, 3).mean(axis=(3, 5))
    assert np.abs(seen.frames["top"] - halved).mean() < 3


def test_a_stride_and_a_fixed_horizon_change_nothing_for_an_exact_model():
    record = judge([DotModel(stride=2), fixed := Spy(model_id="fixed")], full_windows=True)
    assert {batch.horizon for batch in fixed.batches} == {4}
    assert record.metric("optimism", "dot").value == record.metric("optimism", "fixed").value == 0


def two_groups():
    task = DotTask()
    groups = (StateGroup("across", [0], "m"), StateGroup("up", [1], "m"))
    task.spec = attrs.evolve(task.spec, state_groups=groups, scorer_groups=["across"])
    return task


class Across:
    capabilities = ModelCapabilities("across", states=True, state_groups="across")

    def predict(self, batch):
        return Prediction(states=batch.state[:, None, :1] + batch.actions[..., :1].cumsum(axis=1))


class Thresholded(Walker):
    """A comparison swallows NaN, so only the changed answer shows what it reads."""

    def predict(self, batch):
        return Prediction(actions=np.ones((1, 2, 2)) * (batch.proprio[:, None, 1:] > -9))


@pytest.mark.parametrize(
    ("model", "policy", "options", "message"),
    [
        (Spy(), Walker(cameras="top"), {}, "camera 'top', which the model does not predict"),
        (Spy(cameras="top"), Walker(), {}, "predicts no frames"),
        (Spy(states=False, scores=True), Walker(), {}, "neither states nor frames"),
        (Spy(action_conditioned=False), Walker(), {}, "not action-conditioned"),
        (Spy(), DotModel(model_id="other"), {}, "no policy"),
        (Spy(stride=2), Walker(chunk=3), {}, "replans after 3 actions"),
        (Spy(stride=2), Walker(history=2), {}, "history of steps"),
        (Spy(stride=2), Walker(), {"steps": 7}, "does not divide 7 steps"),
        (Across(), Walker(), {"task": two_groups()}, "policy .* gives no 'up'"),
        (Across(), Thresholded(), {"task": two_groups()}, "policy .* gives no 'up'"),
        (
            Spy(),
            Walker(),
            {"task": without_outcomes()},
            "succeeds",
        ),
    ],
)
def test_a_pairing_that_cannot_work_is_refused_before_any_episode(model, policy, options, message):
    with pytest.raises(UsageError, match=message):
        judge([DotModel(model_id="fine", frames=True), model], [policy], **options)
    assert all(
        len(batch) <= 2 for user in (model, policy) for batch in getattr(user, "batches", [])
    )


def test_frames_that_show_an_unpredicted_group_are_no_reason_to_refuse():
    class Filming(Across):
        capabilities = attrs.evolve(Across.capabilities, frames=True)

        def predict(self, batch):
            clip = batch.frames["top"].repeat(batch.horizon, axis=1)
            return attrs.evolve(super().predict(batch), frames=clip)

    class Looking(Walker):
        def predict(self, batch):
            return Prediction(actions=batch.frames["top"].mean(axis=(2, 3))[..., :2] / 255)

    assert judge(Filming(), [Looking(cameras="top")], 2, two_groups()).metric("optimism").n == 2


def test_a_false_success_is_kept_beside_what_really_happened():
    record = judge(DotModel(1.6, frames=True))
    worst = record.summary["models"]["dot"]["examples"]["worst"]
    arrays = record.examples[worst["file"]]
    true, imagined = arrays["replay_labels"]
    assert true.endswith("fails in the simulator") and imagined.endswith("succeeds in the model")
    ends = [
        np.linalg.norm(arrays[f"{n}_states"][-1] - arrays["goal"]) for n in ("replay", "reference")
    ]
    assert ends[0] < 0.1 < ends[1]
    for name in ("replay", "reference"):
        drawn = DotTask().draw(None, arrays[f"{name}_states"], View("top", (16, 16)))
        assert_allclose(arrays[f"{name}_frames.top"], drawn[arrays["replay_frame_steps"]], atol=1)


@pytest.mark.parametrize("calls", [2, 5])
def test_a_broken_run_continues_to_the_same_record(tmp_path, calls):
    with pytest.raises(wamprobe.ModelError):
        judge(Spy(1.3, calls), batch_contexts=10, output=tmp_path)
    resumed = judge(Spy(1.3), batch_contexts=10, output=tmp_path, continue_=True)
    assert resumed.results == judge(DotModel(1.3)).results


def test_the_command_uses_workers_and_its_runs_compare(tmp_path):
    def run(name, gain, speeds, *more):
        policies = [("--policy", f"{__file__}:Walker,speed={speed}") for speed in speeds]
        arguments = ["judge-policies", "--task", "wamprobe.testing:DotTask", "--contexts", "20"]
        arguments += ["--model", f"wamprobe.testing:DotModel,gain={gain}", *more]
        arguments += [*itertools.chain(*policies), "--output", str(tmp_path / name)]
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0 and "Warning" not in result.stderr, result.output
        return wamprobe.RunRecord.load(tmp_path / name), result.stdout

    old, _ = run("old", 1, SPEEDS)
    new, text = run("new", 1.5, SPEEDS, "--workers", "2", "--batch-contexts", "10")
    assert "Finding optimistic" in text and "choice of policies" in text
    assert new.results == judge(DotModel(1.5)).results
    assert "walk-0.2" in new.summary["provenance"]["models"]
    gates = wamprobe.compare(old, new, ["false_success:0.05", "policy_mmrv:0.9"]).gates
    assert [gate.status for gate in gates] == ["fail", "pass"]
    fewer, _ = run("fewer", 1, SPEEDS[:3])
    assert "false_success" not in {d.metric for d in wamprobe.compare(old, fewer).differences}


VIDEO = {"states": False, "frames": True, "latents": True}


def test_a_model_without_states_is_judged_through_the_reader():
    models = [DotModel(gain, model_id=f"gain {gain}", **VIDEO) for gain in (1, 1.4)]
    record = judge(models)
    assert abs(record.metric("optimism", "gain 1").value) < 0.05
    assert record.findings("gain 1") == []
    assert [finding["id"] for finding in record.findings("gain 1.4")] == ["optimistic"]
    assert record.typed.models["gain 1"].metrics["optimism"].notes["read_by"] == "read"


class Blinkered(DotModel):
    """Its encoder sees how high the dot is, and not how far across."""

    def encode(self, frames):
        return frames.max(axis=(3, 4))


def test_a_reader_that_cannot_see_gives_no_number():
    record = judge(Blinkered(**VIDEO), contexts=6)
    for name in ("optimism", "policy_pearson", "imagined_success/walk-0.2"):
        assert record.metric(name).value is None and "cannot see" in record.metric(name).reason


def test_a_model_without_scores_plans_through_the_reader():
    models = [DotModel(model_id="right", **VIDEO), DotModel(-1, model_id="reversed", **VIDEO)]
    record = closed_loop(models, DotTask(), 12, curve=8)
    assert record.metric("closed_loop_oracle_gap", "right").value < 0.02
    assert record.metric("closed_loop_oracle_gap", "reversed").value > 0.5
    right = record.typed.models["right"]
    assert right.metrics["closed_loop_return"].notes == {"role": "planner", "read_by": "read"}
    assert "--metrics read" in right.skipped["top1_regret"]
    with pytest.raises(UsageError, match="cannot see 'effector'"):
        closed_loop(Blinkered(**VIDEO), DotTask(), 4)
