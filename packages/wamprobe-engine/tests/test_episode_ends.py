"""Ends, divergence, discrete actions, ensembles and recurrent encoders in the loop."""

import attrs
import numpy as np
import pytest

from wamprobe import (
    Chunk,
    ModelCapabilities,
    ModelError,
    Prediction,
    PredictionError,
    Registry,
    RunRecord,
    Trial,
    UsageError,
    Values,
    evaluate,
)
from wamprobe.plugin import load_model
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask


class Falling(DotTask):
    """Branch k ends at step k, where the dot freezes."""

    def __init__(self, **options):
        super().__init__(**options)
        self.spec = attrs.evolve(self.spec, provides=(*self.spec.provides, "terminated"))

    def rollout(self, contexts, actions, views=()):
        futures = super().rollout(contexts, actions, views)
        ends = 1 + (np.abs(actions[:, :, :1, 0]) * 1000).astype(int) % 6
        return attrs.evolve(futures, terminated=np.arange(1, actions.shape[2] + 1) >= ends)


class Changed(DotModel):
    def __init__(self, change, **capabilities):
        super().__init__(**capabilities)
        self.change = change

    def predict(self, batch):
        return self.change(DotModel().predict(batch), batch)


def trial_of(model, task):
    predictor = load_model(model, Registry([])).predictor(task.spec)
    return Trial(predictor, Chunk.make(task, 0, range(6), predictor.setup.views))


def run(model, task=None, metrics=FINAL_ERROR, **options):
    return evaluate(model, task or DotTask(), 12, metrics=metrics, registry=Registry([]), **options)


@pytest.mark.parametrize("stride", [1, 2])
def test_a_model_that_goes_on_after_the_end_has_no_error(stride):
    trial = trial_of(DotModel(frames=True, latents=True, stride=stride), Falling())
    assert not trial.scored.all()
    assert not np.array_equal(trial.answer.states, trial.true_states)
    np.testing.assert_array_equal(trial.predicted.states, trial.true_states)
    np.testing.assert_array_equal(trial.predicted.frames["top"], trial.true_frames["top"])
    np.testing.assert_array_equal(trial.predicted.latents, trial.true_latents)


def test_the_step_that_ends_the_episode_is_scored():
    trial = trial_of(DotModel(), Falling())
    ends = trial.chunk.truth.terminated
    steps = np.where(ends.any(axis=2), ends.argmax(axis=2) + 1, 4)
    np.testing.assert_array_equal(trial.scored.sum(axis=2), steps)


def test_the_share_of_ended_branches_is_said():
    ended = Chunk.make(Falling(), 0, range(12)).truth.terminated[:, :, -1].mean()
    assert run(DotModel(), Falling()).typed.notes[0].startswith(f"{ended:.0%} of the branches end")


def test_rewards_after_a_predicted_end_do_not_count():
    def ending(prediction, batch):
        ends = np.arange(4) >= (np.arange(len(batch)) % 4)[:, None]
        return Prediction(states=prediction.states, rewards=np.ones(ends.shape), terminated=ends)

    trial = trial_of(Changed(ending, rewards=True, terminated=True), DotTask())
    np.testing.assert_array_equal(trial.scores, np.tile([1, 2, 3, 4], (6, 1)))


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e35])
def test_a_row_that_is_not_finite_diverges_from_there_on_and_ranks_last(bad):
    def spoil(prediction, batch):
        prediction.states[6, 2, 1] = bad
        return prediction

    trial = trial_of(Changed(spoil), DotTask())
    assert np.argwhere(trial.predicted.diverged).tolist() == [[1, 2, 2], [1, 2, 3]]
    np.testing.assert_array_equal(trial.predicted.states[1, 2, 3], trial.chunk.contexts.state[1])
    np.testing.assert_array_equal(trial.predicted.states[1, 2, :2], trial.true_states[1, 2, :2])
    assert trial.scores[1].argmin() == 2


def test_no_model_is_sent_a_category_that_does_not_exist():
    task = DotTask()
    task.spec = attrs.evolve(task.spec, discrete_actions=(0,))
    with pytest.raises(ModelError, match="an action that does not exist"):
        run(Changed(lambda *_: pytest.fail("it was asked")), task)


def test_an_ensembles_members_are_its_samples_at_one_call():
    rows = []

    def members(prediction, batch):
        rows.append(len(batch))
        return Prediction(states=prediction.states[:, None] + np.arange(3)[:, None, None] * [3, 4])

    def first_offset(trial):
        return (trial.predicted.states - trial.true_states)[:, 0, 0, 0]

    def weighted(trial):
        return Values(np.dot([1, 10, 100], trial.gathered(first_offset)))

    card = attrs.evolve(FINAL_ERROR.card, name="weighted")
    together = attrs.evolve(FINAL_ERROR, card=card, compute=weighted, per_sample=first_offset)
    record = run(Changed(members, members=3), metrics=[FINAL_ERROR, together])
    assert sum(rows) == 12 * 4
    assert record.metric("final_error").value == pytest.approx(5)
    assert record.metric("weighted").value == pytest.approx(630)
    with pytest.raises(PredictionError, match=r"expected \[N,5,...\]"):
        run(Changed(members, members=5))


def test_an_encoder_gets_the_batch_only_if_it_asks_for_it():
    class Filter:
        capabilities = ModelCapabilities("filter", latents=True, encoder_input="observations")

        def predict(self, batch):
            return Prediction(latents=batch.actions.cumsum(axis=1))

        def encode(self, observations, batch):
            return observations - batch.observation[:, None]

    class Scaling(Filter):
        def encode(self, observations, scale=2):
            return scale * observations

    trial = trial_of(Filter(), DotTask())
    np.testing.assert_allclose(trial.true_latents, trial.predicted.latents, atol=1e-12)
    trial = trial_of(Scaling(), DotTask())
    np.testing.assert_allclose(trial.true_latents, 2 * trial.true_states)


def test_a_stored_run_is_split_by_start_and_by_branch(tmp_path):
    def errors(trial):
        branches = np.linalg.norm(trial.predicted.states - trial.true_states, axis=-1)[:, :, -1]
        return Values(branches.mean(axis=1), branches=branches)

    def off_on_the_right(prediction, batch):
        wrong = (batch.state[:, 0] > 0) & (np.array(batch.action_names) == "noop")
        return Prediction(states=prediction.states + wrong[:, None, None] * [0, 4])

    run(
        Changed(off_on_the_right),
        metrics=attrs.evolve(FINAL_ERROR, compute=errors),
        output=tmp_path,
    )
    record = RunRecord.load(tmp_path)
    sides = record.by(lambda start: start[0] > 0, "final_error")
    assert (sides[False].value, sides[True].value) == pytest.approx((0, 1))
    branches = record.by("branch", "final_error")
    assert branches["noop"].value == pytest.approx(4 * sides[True].n / 12)
    assert branches["move-1"].value == 0
    assert len(record.by("episode", "final_error")) == 12
    frame = record.to_frame(per_context=True)
    assert list(frame.start_0 > 0) == list(frame.final_error > 0.5)
    with pytest.raises(UsageError, match="split by"):
        record.by("camera", "final_error")


class Counting(DotTask):
    gain, simulated = 1.0, 0

    def rollout(self, contexts, actions, views=()):
        self.simulated += len(contexts)
        return super().rollout(contexts, self.gain * actions, views)


def test_a_second_run_reuses_the_truth_unless_the_task_has_changed():
    task = Counting()
    first = run(DotModel(0.5), task).metric("final_error")
    task.simulated = 0
    assert run(DotModel(0.5), task).metric("final_error") == first
    assert task.simulated == 2
    assert run(DotModel(0.5), task, seed=1).metric("final_error") != first
    task.gain = 0.5
    assert run(DotModel(0.5), task, seed=1).metric("final_error").value == 0
