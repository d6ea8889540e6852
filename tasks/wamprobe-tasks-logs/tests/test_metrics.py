import numpy as np
import pytest

import wamprobe
import wamprobe_tasks_logs
from wamprobe import ModelCapabilities, Prediction
from wamprobe.plugin import Evaluation, run_evaluation
from wamprobe_tasks_logs import LogTask

GAIN, DIRECTION = "borrowed_effect_gain", "borrowed_effect_direction"
PREFERENCE = "logged_action_preference"


class Model:
    """The arm's true dynamics, with its displacement times `gain`."""

    def __init__(self, arm, gain=1.0):
        self.capabilities = ModelCapabilities("model", states=True)
        self.arm, self.gain, self.rows = arm, gain, 0

    def predict(self, batch):
        self.rows += len(batch)
        states = [batch.state]
        for actions in batch.actions.swapaxes(0, 1):
            states.append(self.arm.move(states[-1], actions))
        path, start = np.stack(states[1:], axis=1), batch.state[:, None, :3]
        path[..., :3] = start + self.gain * (path[..., :3] - start)
        return Prediction(states=path)


class Memory:
    """It knows each recording, and other actions only add noise."""

    capabilities = ModelCapabilities("memory", states=True)

    def __init__(self, episodes):
        self.known = {
            state.astype(float).tobytes(): (e.states[row + 1 : row + 7], e.actions[row : row + 6])
            for e in episodes
            for row, state in enumerate(e.states)
        }

    def predict(self, batch):
        states, actions = zip(*(self.known[state.tobytes()] for state in batch.state), strict=True)
        odd = (batch.actions != actions).any(axis=(1, 2))[:, None, None]
        noise = np.random.default_rng(0).normal(size=np.shape(states))
        return Prediction(states=states + noise * np.where(odd, 0.02, 0.002))


@pytest.fixture
def episodes(arm):
    return [arm.record(number) for number in range(8)]


@pytest.fixture
def log(arm, episodes, tmp_path):
    return f"log,path={arm.folder(tmp_path, episodes, video=None)}"


def findings(record):
    return [finding.id for model in record.typed.models.values() for finding in model.findings]


@pytest.mark.parametrize("gain", [1, 0.6, -1])
def test_the_gain_of_a_linear_arm_is_exact(gain, arm, log):
    record = wamprobe.evaluate(Model(arm, gain), log, metrics="logs")
    assert record.metric(GAIN).value == pytest.approx(gain, abs=0.01)
    assert record.metric(DIRECTION).value == pytest.approx(np.sign(gain), abs=0.01)
    assert record.metric(GAIN).n == 8 and "ignores-actions" not in findings(record)


def test_a_model_that_remembers_wins_the_preference_and_ignores_actions(episodes, log):
    record = wamprobe.evaluate(Memory(episodes), log, metrics="logs")
    assert record.metric(PREFERENCE).value == 1 and abs(record.metric(GAIN).value) < 0.1
    assert findings(record) == ["ignores-actions"]
    assert record.typed.models["memory"].verdict["follows_action"].answer == "no"


def test_a_gain_that_one_axis_makes_up_is_no_yes(arm, tmp_path):
    class OneAxis(Model):
        def predict(self, batch):
            moves = super().predict(batch).states - batch.state[:, None]
            moves[..., :3] *= (self.factor, 0, 0)
            return Prediction(states=batch.state[:, None] + moves)

    log = f"log,path={arm.folder(tmp_path, list(map(arm.record, range(250))), video=None)}"
    model = OneAxis(arm)
    model.factor = 1
    model.factor /= wamprobe.evaluate(model, log, 900, metrics="logs").metric(GAIN).value
    record = wamprobe.evaluate(model, log, 900, metrics="logs")
    assert record.metric(GAIN).ci == pytest.approx((1, 1), abs=0.2)
    answer = record.typed.models["model"].verdict["follows_action"]
    assert (answer.answer, answer.metric) == ("partly", DIRECTION)


def test_a_still_model_ties(arm, log):
    record = wamprobe.evaluate(Model(arm, 0), log, metrics="logs")
    assert [record.metric(key).value for key in (GAIN, DIRECTION, PREFERENCE)] == [0, 0, 0.5]


def test_lenders_in_other_chunks_change_nothing_and_cost_no_call(arm, log):
    class Bent(Model):
        def predict(self, batch):
            return Prediction(states=np.tanh(3 * super().predict(batch).states))

    alone = wamprobe.Registry([wamprobe_tasks_logs])  # Other diagnoses ask questions of their own.
    models, keys = (Bent(arm), Bent(arm)), [GAIN, DIRECTION, PREFERENCE]
    whole, split = (
        run_evaluation(
            Evaluation(task=log, models=model, metrics=keys, chunk_size=size, registry=alone)
        )
        for model, size in zip(models, (32, 3), strict=True)
    )
    for key in keys:
        assert split.tables["model"].values[key] == pytest.approx(whole.tables["model"].values[key])
    assert [model.rows for model in models] == [4 * 32] * 2


def test_without_a_lender_it_is_untested(arm, tmp_path):
    task = LogTask(arm.folder(tmp_path, [arm.record(n, 8) for n in range(30)], video=None))
    record = wamprobe.evaluate(Model(arm), task, metrics="logs")
    assert (
        record.metric(GAIN).value is None
        and "no second moving window" in record.metric(GAIN).reason
    )
    assert record.typed.models["model"].verdict["follows_action"].answer == "untested"


def test_many_windows_of_few_episodes_give_no_answer(arm, log):
    record = wamprobe.evaluate(Model(arm, 0), f"{log},episodes=0-3,horizon=1", metrics="logs")
    assert record.typed.contexts > 80
    assert record.typed.models["model"].verdict["follows_action"].answer == "untested"


def test_more_contexts_than_windows_are_refused(arm, log):
    with pytest.raises(wamprobe.UsageError, match="has 32 contexts, not 500"):
        wamprobe.evaluate(Model(arm), log, 500, metrics="logs")


def test_frames_and_latents_get_the_preference(arm, episodes, tmp_path):
    class Seer:
        """Its frames are right for the logged actions and for no others."""

        capabilities = ModelCapabilities("seer", frames=True, latents=True)

        def encode(self, frames):
            return frames[:, :, -1, 0].astype(float)

        def predict(self, batch):
            clips = batch.frames["front"].repeat(6, axis=1)
            logged = np.array(batch.action_names) == "logged"
            clips[logged, :, 2:, :, 0] += 8 * np.arange(1, 7, dtype=np.uint8)[:, None, None]
            return Prediction(frames=clips, latents=self.encode(clips))

    keys = [f"pixel_{PREFERENCE}", f"latent_{PREFERENCE}"]
    record = wamprobe.evaluate(Seer(), LogTask(arm.demos(tmp_path, episodes)), metrics=keys)
    assert [record.metric(key).value for key in keys] == [1, 1]
