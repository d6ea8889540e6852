"""Video and latent models, on logs of a textured hand that moves by its action."""

import h5py
import numpy as np
import pytest

import wamprobe
import wamprobe_findings
import wamprobe_readers
import wamprobe_tasks_logs
from wamprobe import ModelCapabilities, Prediction
from wamprobe.plugin import Evaluation, run_evaluation

SIDE = 64
REGISTRY = wamprobe.Registry([wamprobe_findings, wamprobe_readers, wamprobe_tasks_logs])
LOOK = np.random.default_rng(0).integers(90, 256, (4, 4, 3), np.uint8).repeat(3, 0).repeat(3, 1)


def draw(places):
    """Frames [...,H,W,3] with the hand's corner at `places[...,2]`."""
    frames = np.full((*places.shape[:-1], SIDE, SIDE, 3), 20, np.uint8)
    for at in np.ndindex(places.shape[:-1]):
        x, y = places[at].round().clip(0, SIDE - 12).astype(int)
        frames[at][y : y + 12, x : x + 12] = LOOK
    return frames


class Video:
    def __init__(self, gain):
        self.capabilities = ModelCapabilities("model", frames=True)
        self.gain, self.rows = gain, 0

    def predict(self, batch):
        self.rows += len(batch)
        return Prediction(frames=draw(batch.proprio[:, None] + self.gain * batch.actions.cumsum(1)))


class Latent(Video):
    def __init__(self, gain):
        super().__init__(gain)
        self.capabilities = ModelCapabilities("model", latents=True)

    def encode(self, frames):
        """Where the hand is, turned and scaled."""
        hand = frames[..., 0] > 20
        centre = [(hand * axis).sum(axis=(2, 3)) / 144 for axis in np.indices((SIDE, SIDE))]
        return np.stack(centre, axis=-1) @ [[0.03, 0.01, -0.02], [-0.01, 0.02, 0.01]]

    def predict(self, batch):
        return Prediction(latents=self.encode(super().predict(batch).frames))


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path, rng = tmp_path_factory.mktemp("log") / "hand.hdf5", np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        for number in range(12):
            ends = rng.uniform(18, 34, (5, 2))
            places = np.vstack([*np.linspace(ends[:-1], ends[1:], 4, False, axis=1), ends[-1:]])
            places = places.round()  # So that the frames show all of the state.
            demo = file.create_group(f"data/demo_{number}")
            demo["obs/state"], demo["obs/top"] = places, draw(places)
            demo["actions"] = np.diff(places, axis=0)
    return f"log,path={path},horizon=4,actions=relative"


@pytest.mark.parametrize(("kind", "reader"), [(Video, "motion"), (Latent, "read")])
@pytest.mark.parametrize(("gain", "answer"), [(1, "yes"), (0.5, "partly"), (0, "no"), (-1, "no")])
def test_a_reader_finds_the_gain(kind, reader, gain, answer, log):
    key = f"{reader}_borrowed_effect_gain"
    record = wamprobe.evaluate(kind(gain), log, metrics=key, registry=REGISTRY)
    model = record.typed.models["model"]
    assert record.metric(key).value == pytest.approx(gain, abs=0.15)
    assert model.verdict["follows_action"].answer == answer
    assert ("ignores-actions" in [finding.id for finding in model.findings]) == (gain == 0)


def test_a_lender_in_another_chunk_is_read_without_asking_the_model(log):
    key, models = "motion_borrowed_effect_gain", (Video(0.8), Video(0.8))
    alike = {"task": f"{log},borrowed=3", "contexts": 8, "metrics": key, "registry": REGISTRY}
    whole, split = (
        run_evaluation(Evaluation(models=m, chunk_size=size, **alike))
        for m, size in zip(models, (8, 3), strict=True)
    )
    assert split.metric(key) == whole.metric(key)
    assert [model.rows for model in models] == [4 * 8] * 2
