"""`read` and `latent_error` on latents that are a known function of the state."""

import gc

import attrs
import numpy as np
import pytest

import wamprobe
from wamprobe import ModelCapabilities, Prediction, StateGroup
from wamprobe.plugin import AnswerCache, load_model
from wamprobe.testing import DotTask, evaluate_arrays
from wamprobe_metrics_causal.plugin import with_read_states
from wamprobe_readers._ridge import flattened
from wamprobe_readers._training_set import chunks

GROUPS = [
    StateGroup("effector", (0, 1), "m", 1e-3, axes=("x", "y")),
    StateGroup("object", (2, 3), "m", 1e-3, axes=("x", "y")),
]


def encoded(states, width=12, sees=(1, 1, 1, 1)):
    mix = np.random.default_rng(1).normal(0, 1, (4, width))
    return np.tanh((states * sees) @ mix)


@pytest.fixture(scope="module")
def world():
    rng = np.random.default_rng(0)
    start = rng.uniform(-0.3, 0.3, (48, 4))
    moves = rng.uniform(-0.15, 0.15, (48, 4, 1, 4)) * np.arange(1, 4)[:, None]
    moves[:, 0] = 0
    return start, moves


def score(world, gain=1.0, change=lambda latents: latents, episodes=None, **encoder):
    start, moves = world
    true, predicted = (start[:, None, None] + factor * moves for factor in (1, gain))
    truth = {
        "states": true,
        "initial_state": start,
        "noop": np.zeros(len(start), int),
        "latents": encoded(true, **encoder),
        **({} if episodes is None else {"episodes": episodes}),
    }
    return evaluate_arrays(truth, {"latents": change(encoded(predicted, **encoder))}, GROUPS)


def test_stored_latents_are_read_in_the_tasks_units_beside_marks(world):
    record = score(world, gain=0.6)
    reach = np.linalg.norm(world[1][:, :, -1, 2:], axis=-1).mean()
    assert record.metric("read_effect_gain").value == pytest.approx(0.6, abs=0.02)
    assert record.metric("read_state_fde/object").value == pytest.approx(0.4 * reach, rel=0.05)
    assert 0 < record.metric("read_floor/object").value < 0.05 * reach
    model = record.summary["models"]["arrays"]
    marks = {name: mark["read_state_fde/object"]["value"] for name, mark in model["marks"].items()}
    assert marks == {"oracle": 0, "copy-last": pytest.approx(reach, rel=0.05)}
    assert "state_fde" in model["skipped"]


def test_an_encoder_that_cannot_see_the_object_gets_null_for_it(world):
    record = score(world, sees=(1, 1, 0, 0))
    for key in ("read_state_fde/object", "read_effect_gain/object", "read_state_fde"):
        assert record.metric(key).value is None
        assert record.metric(key).reason.startswith("the model's encoder cannot see 'object'")
    assert record.metric("read_effect_gain/effector").value == pytest.approx(1)
    assert record.metric("read_floor/object").value > 0.2


def test_no_context_is_read_by_a_read_out_that_was_fitted_to_it(world):
    """Wide noise could be learnt by heart."""
    start, moves = world
    states = start[:, None, None] + moves
    noise = np.random.default_rng(2).normal(size=(*states.shape[:3], 300))
    record = evaluate_arrays({"states": states, "latents": noise}, {"latents": noise}, GROUPS)
    assert record.metric("read_state_fde/effector").value is None


def test_latents_unlike_the_encoders_get_null(world):
    record = score(world, change=lambda latents: latents[..., ::-1] + 3)
    assert record.metric("read_state_fde").value is None
    assert "first step" in record.metric("read_state_fde").reason


def test_too_few_episodes_give_null(world):
    record = score(world, episodes=np.arange(48) % 2)
    for key in ("read_state_fde", "read_floor"):
        assert "needs 5 episodes" in record.metric(key).reason


def test_folding_wide_latents_keeps_their_distances():
    latents = np.random.default_rng(0).normal(1, 1, (1, 1, 2, 50, 101))
    before, after = (np.linalg.norm(np.diff(x, axis=2)) for x in (latents, flattened(latents)))
    assert flattened(latents).shape == (1, 1, 2, 1024)
    assert after == pytest.approx(before, rel=0.08)


class LatentDot:
    """Its latents are twice the observation, and it moves `gain` of the true way."""

    capabilities = ModelCapabilities("latent", latents=True, encoder_input="observations")

    def __init__(self, gain=1.0, sees=1.0):
        self.gain, self.sees = gain, sees

    def encode(self, observations):
        return 2 * self.sees * observations

    def predict(self, batch):
        path = batch.observation[:, None] + self.gain * batch.actions.cumsum(axis=1)
        return Prediction(latents=self.encode(path))


def test_a_latent_model_is_ranked_and_its_error_is_relative_to_no_change():
    record = wamprobe.evaluate(LatentDot(0.75), DotTask(), 12, metrics="read,latent_error")
    assert record.metric("latent_error").value == pytest.approx(0.25, abs=1e-6)
    assert record.metric("read_crc_pairwise_accuracy").value > 0.9
    model = record.summary["models"]["latent"]
    assert model["marks"]["copy-last"]["latent_error"]["value"] == 1
    assert np.all(np.diff(model["metrics"]["latent_error"]["curve"]["value"]) > 0)


def test_no_trial_waits_for_the_garbage_collector():
    """It runs so rarely that the latents of many chunks would pile up."""

    def trials():
        return sum(type(each) is wamprobe.Trial for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = trials()
        wamprobe.evaluate(LatentDot(), DotTask(), 40, metrics="read")
        assert trials() == before
    finally:
        gc.enable()


def test_a_reading_model_gives_states_for_any_question_unless_it_is_blind():
    task, reader = DotTask(), wamprobe.Registry().readers["read"]
    chunk = wamprobe.Chunk.make(task, 0, range(3))

    def ask(model):
        predictor = load_model(model).predictor(task.spec, model.capabilities)
        return with_read_states(predictor, reader).ask(chunk.query())

    np.testing.assert_allclose(ask(LatentDot()).states, chunk.truth.states, atol=1e-3)
    with pytest.raises(wamprobe.UsageError, match="cannot see"):
        ask(LatentDot(sees=0))


def test_the_read_out_is_trained_on_legal_actions_of_a_discrete_task():
    task = DotTask()
    task.spec = attrs.evolve(
        task.spec, action_low=(0, 0), action_high=(2, 2), discrete_actions=(0, 1)
    )
    random = next(chunks(task, (), 1, AnswerCache())).candidates.actions[:, -1]
    assert set(np.unique(random)) == {0, 1, 2}
