"""The contract, on a dot that moves by its actions."""

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wamprobe
from wamprobe import Chunk, Prediction, UsageError, View
from wamprobe.testing import DotModel, DotTask
from wamprobe_closedloop import closed_loop

RETURN, GAP = "closed_loop_return", "closed_loop_oracle_gap"
OWN_SCORES = {"states": False, "scores": True}
SPEED = (wamprobe.StateGroup("speed", (0, 1), kind="other"),)
POLICY = {"states": False, "actions": True}


class Spy(DotModel):
    """Keeps its batches. `alter(prediction)` changes its answers."""

    def __init__(self, alter=lambda prediction: prediction, **options):
        super().__init__(**options)
        self.alter, self.batches = alter, []

    def predict(self, batch):
        self.batches.append(batch)
        return self.alter(super().predict(batch))

    @property
    def rounds(self):
        """Without a planner's last batch, which is the offline one."""
        return self.batches if self.capabilities.actions else self.batches[:-1]


def play(model, contexts=6, task=None, **options):
    return closed_loop(model, task or DotTask(), contexts, **{"curve": 0, **options})


def executed(record, key="actions", model="dot"):
    return np.array([episode[key] for episode in record.tables[model].details[RETURN]])


def found(record, model="dot"):
    return [finding["id"] for finding in record.findings(model)]


def start(contexts=6):
    return Chunk.make(DotTask(), 0, range(contexts))


def dot_with(**changes):
    task = DotTask()
    task.spec = attrs.evolve(task.spec, **changes)
    return task


@pytest.mark.parametrize("planner", ["candidates", "cem"])
@pytest.mark.parametrize(
    "form", [{}, OWN_SCORES, {"stride": 2}, {"frames": True, "history": 3, **OWN_SCORES}]
)
def test_an_exact_model_has_no_gap(planner, form):
    record = play(DotModel(**form), planner=planner)
    assert list(record.summary["models"]) == ["dot", "simulator", "random", "action-only"]
    assert record.metric(GAP, "dot").value == 0
    assert record.metric("closed_loop_success", "dot").value == 1
    assert record.metric(GAP, "random").value > 0.2


def test_the_episode_matches_a_plain_loop():
    task, record = DotTask(), play(DotModel(gain=0.5), steps=7, prefix=3, candidates=9)
    for row in range(6):
        contexts = start().contexts.select([row])
        for window, count in [(4, 3), (4, 3), (1, 1)]:
            options = task.candidates(contexts, 9).actions[0]
            believed = contexts.state + 0.5 * options[:, :window].sum(axis=1)
            best = np.linalg.norm(believed - contexts.goal, axis=1).argmin()
            contexts = task.advance(contexts, options[None, best, :count])
        distance = np.linalg.norm(contexts.state - contexts.goal)
        assert record.tables["dot"].values[RETURN][row] == pytest.approx(-distance)


def test_own_scores_are_asked_for_a_shrinking_window():
    record = play(spy := Spy(**OWN_SCORES), steps=7, prefix=2)
    assert [batch.horizon for batch in spy.rounds] == [4, 4, 3, 1]
    assert record.summary["settings"]["contract"]["windows"] == [4, 4, 3, 1]
    assert executed(record).shape == (6, 7, 2)


def test_states_past_the_budget_are_never_scored():
    def nonsense_after_two_steps(prediction):
        prediction.states[:, 2:] *= -100
        return prediction

    record = play(spy := Spy(nonsense_after_two_steps), steps=2, prefix=1)
    assert [batch.horizon for batch in spy.rounds] == [4, 4]
    assert record.metric(GAP, "dot").value == 0
    assert play(spy, steps=3, prefix=1).metric(GAP, "dot").value > 0


def test_full_windows_suit_a_fixed_horizon_and_any_stride():
    class Fixed(Spy):
        def predict(self, batch):
            assert batch.horizon == 4
            return super().predict(batch)

    with pytest.raises(wamprobe.ModelError, match=r"last 2 steps.*--full-windows"):
        play(Fixed(**OWN_SCORES))
    with pytest.raises(UsageError, match=r"stride of 4.*--full-windows"):
        play(DotModel(stride=4))
    models = [Fixed(**OWN_SCORES), DotModel(stride=4, model_id="coarse")]
    record = play(models, steps=9, full_windows=True)
    assert record.summary["settings"]["contract"]["windows"] == [4] * 4
    assert executed(record).shape == (6, 9, 2)
    assert record.metric(GAP, "dot").value == record.metric(GAP, "coarse").value == 0


@pytest.mark.parametrize(
    ("scores", "winner"),
    [([1, 1, 1, 1], 0), ([0, 2, 2, 1], 1), ([0, 2, 2, 2 + 1e-7], 1), ([0, 2, 2, 2 + 1e-5], 3)],
)
def test_ties_go_to_the_earliest_candidate(scores, winner):
    spy = Spy(lambda answer: Prediction(scores=np.resize(scores, 24)), **OWN_SCORES)
    record = play(spy)
    assert "earliest" in record.summary["settings"]["contract"]["ties"]
    assert (executed(record, "chosen") == winner).all()
    offered = [batch.actions[winner::4, :2] for batch in spy.rounds]
    assert_array_equal(executed(record), np.hstack(offered))


def test_each_round_is_one_batch_with_new_seeds_that_repeat():
    first, again = Spy(), Spy()
    for spy in (first, again):
        play(spy, contexts=12, candidates=500)
    seeds, repeated = (np.array([batch.seeds for batch in spy.rounds]) for spy in (first, again))
    assert seeds.shape == (4, 12 * 500)
    assert_array_equal(seeds, repeated)
    assert_array_equal(seeds, seeds[:, ::500].repeat(500, axis=1))
    assert len(set(seeds.flat)) == 4 * 12
    assert 0 <= seeds.min() <= seeds.max() < 2**31


@pytest.mark.parametrize("planner", ["candidates", "cem"])
def test_an_episode_does_not_depend_on_the_others(planner):
    whole = play(DotModel(gain=0.5), 6, planner=planner)
    part = play(DotModel(gain=0.5, max_batch=3), 4, planner=planner, batch_contexts=3)
    for model in whole.tables:
        assert_array_equal(executed(part, model=model), executed(whole, model=model)[:4])


def test_a_video_model_sees_the_present_and_the_goal():
    record = play(spy := Spy(frames=True, wants_goal_frames=True, **OWN_SCORES))
    task, contexts, view = DotTask(), start().contexts, View("top", (16, 16))
    later = task.advance(contexts, executed(record)[:, :2])
    assert_array_equal(spy.rounds[1].frames["top"][::4], task.history_frames(later, view, 1))
    assert_array_equal(spy.rounds[1].goal_frames["top"][::4], task.goal_frames(contexts, view))


def test_frames_past_the_memory_budget_are_asked_for_in_parts(monkeypatch):
    whole = play(DotModel(gain=0.5, frames=True))
    monkeypatch.setattr("wamprobe_closedloop._planners._FRAME_BYTES", 3 * 6 * 5 * 16 * 16 * 3)
    parts = play(spy := Spy(gain=0.5, frames=True))
    assert [len(batch) for batch in spy.rounds] == [18, 6] * 4
    assert_array_equal(executed(parts), executed(whole))


def test_more_cem_iterations_get_closer():
    coarse, fine = (
        play(DotModel(), 20, planner="cem", candidates=32, iterations=count, steps=4, prefix=4)
        for count in (1, 8)
    )
    assert fine.metric(RETURN, "dot").value > coarse.metric(RETURN, "dot").value / 3


def test_a_policy_has_the_same_budget_and_legal_actions():
    record = play(spy := Spy(lambda answer: Prediction(actions=9 * answer.actions), **POLICY))
    assert [len(batch) for batch in spy.rounds] == [6] * 4
    assert not any(batch.actions.any() for batch in spy.rounds)
    assert executed(record).shape == (6, 8, 2)
    assert np.abs(executed(record)).max() == 0.2
    assert record.summary["models"]["dot"]["metrics"][RETURN]["notes"] == {"role": "policy"}


def test_a_policy_with_short_chunks_is_asked_more_often():
    record = play(spy := Spy(lambda answer: Prediction(actions=answer.actions[:, :1]), **POLICY))
    assert len(spy.rounds) == 8
    assert record.metric(RETURN, "dot").value == pytest.approx(-0.6 * 0.75**8)


@pytest.mark.parametrize(("as_policy", "role"), [(False, "planner"), (True, "policy")])
def test_a_model_with_states_and_actions_can_play_either_role(as_policy, role):
    record = play(DotModel(actions=True), as_policy=as_policy)
    assert record.summary["models"]["dot"]["metrics"][RETURN]["notes"] == {"role": role}


def test_a_model_that_cannot_control_is_skipped_with_the_reason():
    record = play(spy := Spy(states=False, frames=True), task=dot_with(state_groups=SPEED))
    assert "neither scores nor states" in record.summary["models"]["dot"]["skipped"][RETURN]
    assert record.summary["models"]["dot"]["metrics"] == {}
    assert not spy.batches


def test_no_success_is_zero_with_an_interval():
    record = play(DotModel(gain=-1), 12)
    for metric in ("closed_loop_success", "task_success"):
        success = record.metric(metric, "dot")
        assert (success.value, success.ci[0], success.n) == (0, 0, 12)
        assert 0.1 < success.ci[1] < 0.3


def test_the_exploitation_curve_matches_a_plain_loop():
    record = play([DotModel(gain=0.5), DotModel(model_id="own", **OWN_SCORES)], curve=64)
    contexts = start().contexts
    moves = DotTask().candidates(contexts, 64).actions.sum(axis=2)
    true, believed = (
        -np.linalg.norm((contexts.state - contexts.goal)[:, None] + gain * moves, axis=-1)
        for gain in (1, 0.5)
    )
    metrics = record.summary["models"]["dot"]["metrics"]
    regret, overestimate = (metrics[f"exploitation_{name}"] for name in ("regret", "overestimate"))
    assert regret["curve"]["x"] == [4, 8, 16, 32, 64]
    for point, count in enumerate(regret["curve"]["x"]):
        groups = list(zip(true.reshape(-1, count), believed.reshape(-1, count), strict=True))
        lost = np.mean([r.max() - r[q.argmax()] for r, q in groups])
        hoped = np.mean([q.max() - r[q.argmax()] for r, q in groups])
        assert_allclose([m["curve"]["value"][point] for m in (regret, overestimate)], [lost, hoped])
    assert record.metric("exploitation_regret", "own").value == 0
    assert "unit" in record.metric("exploitation_overestimate", "own").reason
    assert "no futures" in record.metric("exploitation_regret", "random").reason


def test_the_worst_episode_is_kept_for_replay():
    record = play(DotModel(gain=-1), steps=23)
    worst = record.summary["models"]["dot"]["examples"]["worst"]
    row, arrays = record.tables["dot"].values[GAP].argmax(), record.examples[worst["file"]]
    assert arrays["replay_frame_steps"].tolist() == [*range(0, 23, 2), 23]
    assert worst["context_id"] == record.context_ids[row]
    for name, model in (("replay", "dot"), ("reference", "simulator")):
        assert_array_equal(arrays[f"{name}_actions"], executed(record, model=model)[row])
        steps = np.diff(arrays[f"{name}_states"], axis=0)
        assert_allclose(steps, arrays[f"{name}_actions"], atol=1e-12)
        drawn = DotTask().draw(None, arrays[f"{name}_states"], View("top", (16, 16)))
        assert_array_equal(arrays[f"{name}_frames.top"], drawn[arrays["replay_frame_steps"]])


def test_a_task_without_defaults_needs_a_tolerance_for_success():
    task = dot_with(control=None)
    skipped = play(DotModel(), task=task).summary["models"]["dot"]["skipped"]
    assert list(skipped) == ["closed_loop_success", "clipped_actions"]
    assert play(DotModel(), task=task, tolerance=0).metric("closed_loop_success", "dot").value == 1


def test_a_task_that_advances_differently_than_it_rolls_out_is_caught():
    class Slipping(DotTask):
        def advance(self, contexts, actions):
            return super().advance(contexts, 0.9 * actions)

    with pytest.raises(wamprobe.WAMProbeError, match="advance"):
        play(DotModel(), task=Slipping())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 0}, "steps must be"),
        ({"steps": 10**9}, "steps must be"),
        ({"prefix": 5}, "prefix must be .* the task's horizon"),
        ({"candidates": 1}, "candidates must be"),
        ({"planner": "cme"}, "did you mean 'cem'"),
        ({"sigma": 0.2}, "option of the planner cem"),
        ({"planner": "cem", "sigma": float("nan")}, "sigma must be"),
        ({"planner": "cem", "elites": 17}, "elites must be"),
        ({"tolerance": -1}, "tolerance must be"),
        ({"step": 3}, "did you mean 'steps'"),
        ({"curve": 100}, "power of two"),
        ({"batch_contexts": 0}, "at least 1 context"),
        ({"steps": 3, "full_windows": True}, "at least 4 steps"),
        ({"task": dot_with(provides=["simulator"])}, "needs a scorer"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        play(DotModel(), **options)


def test_a_policy_is_told_how_many_of_its_steps_are_clipped():
    def too_far(answer):
        actions = answer.actions * 0
        actions[:, 0] = 5
        return Prediction(actions=actions)

    record = play(Spy(too_far, **POLICY), 20, prefix=2)
    assert record.metric("clipped_actions", "dot").value == 0.5
    assert "actions-clipped" in found(record)
    honest = play(DotModel(**POLICY), 20).summary["models"]["dot"]
    assert honest["findings"] == [] and "actions-clipped" in honest["diagnoses"]


def test_a_policy_is_told_of_its_units_for_one_more_call():
    record = play(spy := Spy(**POLICY), 20, dot_with(action_low=(0, 0), action_high=(512, 512)))
    assert "actions-normalised" in found(record)
    assert len(spy.batches) == 4 + 1


class Plain(DotTask):
    score_actions = None


def test_action_only_is_left_out_where_the_task_cannot_give_it():
    settings = play(DotModel(), task=Plain()).summary["settings"]
    assert settings["stock_rows"] == ["simulator", "random"]
    assert "actions alone" in settings["left_out"]["action-only"]
    assert "left_out" not in play(DotModel()).summary["settings"]


def test_control_that_is_no_better_than_random_gets_a_no():
    gains = {"exact": 1, "blind": 0, "reversed": -1}
    record = play([DotModel(gain, model_id=name) for name, gain in gains.items()], 50)
    answers = [record.verdict(name)["controls"].answer for name in ("exact", "blind", "reversed")]
    assert answers == ["yes", "no", "no"]


class Sparse(DotTask):
    """Pays for the exact goal only, which no plan reaches."""

    def score(self, states, goal):
        return 1.0 * (super().score(states, goal) == 0)


class Lottery(DotTask):
    """Its return is a hash of the whole path, which planning ahead cannot raise."""

    def score(self, states, goal):
        return np.sin(1e6 * states.sum(axis=(2, 3)))


@pytest.mark.parametrize("task", [Sparse, Lottery])
def test_matching_a_planner_that_achieves_nothing_is_no_success(task):
    record = play(DotModel(), 60, task())
    assert set(found(record)) == {"uninformative-task"}
    for row in record.tables:
        success = record.metric("closed_loop_success", row)
        assert success.value is None and "no better than random" in success.reason
    assert record.summary["models"]["dot"]["verdict"]["controls"]["answer"] == "untested"
