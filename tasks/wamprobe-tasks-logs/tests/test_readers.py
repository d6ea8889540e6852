"""Video and latent models, on logs of a textured hand that moves by its action."""

import shutil

import cv2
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


def write_log(path, draw):
    rng = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        for number in range(12):
            ends = rng.uniform(18, 34, (5, 2))
            places = np.vstack([*np.linspace(ends[:-1], ends[1:], 4, False, axis=1), ends[-1:]])
            places = places.round()  # So that the frames show all of the state.
            demo = file.create_group(f"data/demo_{number}")
            demo["obs/state"], demo["obs/top"] = places, draw(places)
            demo["actions"] = np.diff(places, axis=0)
    return f"log,path={path},horizon=4,actions=relative"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("log") / "hand.hdf5", draw)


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


@pytest.mark.parametrize(("kind", "reader"), [(Video, "motion"), (Latent, "read")])
def test_a_reader_does_not_credit_the_action_with_momentum(kind, reader, tmp_path):
    """Half of the gap between two windows' moves comes from the speed at their start."""

    def path(state, actions):
        speeds = state[..., None, 2:] * 0.8 ** np.arange(1, 5)[:, None]
        kernel = np.tril(0.8 ** np.subtract.outer(np.arange(4), np.arange(4)))
        speeds = speeds + kernel @ actions
        return np.concatenate([state[..., None, :2] + speeds.cumsum(axis=-2), speeds], axis=-1)

    class Exact(kind):
        def predict(self, batch):
            frames = draw(path(batch.proprio, batch.actions)[..., :2])
            return Prediction(
                **{"latents": self.encode(frames)} if reader == "read" else {"frames": frames}
            )

    rng = np.random.default_rng(0)
    with h5py.File(tmp_path / "hand.hdf5", "w") as file:
        for number in range(16):
            states, actions = [np.array([26.0, 26, 0, 0])], []
            for _ in range(8):
                home = (26 - states[-1][:2]) / 30 - states[-1][2:] / 10
                actions += list(home + rng.uniform(-0.7, 0.7, 2) + rng.normal(0, 0.1, (4, 2)))
                states += list(path(states[-1], np.array(actions[-4:])))
            demo = file.create_group(f"data/demo_{number}")
            demo["obs/state"], demo["obs/top"] = states, draw(np.array(states)[:, :2])
            demo["actions"] = actions
    key, log = f"{reader}_borrowed_effect_gain", "log,horizon=4,actions=relative,positions=0,1"
    record = wamprobe.evaluate(Exact(1), f"{log},path={tmp_path}", 64, metrics=key)
    assert record.metric(key).value == pytest.approx(1, abs=0.2)


def test_a_frozen_camera_spoils_the_yes_of_another(log, tmp_path):
    class Frozen(Video):
        def predict(self, batch):
            still = batch.frames["side"].repeat(batch.horizon, axis=1)
            return Prediction(frames={"top": super().predict(batch).frames, "side": still})

    path = shutil.copy(log.split(",")[1].removeprefix("path="), tmp_path)
    with h5py.File(path, "r+") as file:
        for demo in file["data"].values():
            demo["obs/side"] = draw(13 + demo["obs/state"][:] / 2)
    model, key = Frozen(1), "motion_borrowed_effect_gain"
    model.capabilities = ModelCapabilities("model", frames=True, cameras=("top", "side"))
    record = wamprobe.evaluate(
        model, f"log,path={path},horizon=4,actions=relative", 24, metrics=key
    )
    assert record.metric(f"{key}/top").value == pytest.approx(1, abs=0.15)
    answer = record.typed.models["model"].verdict["follows_action"]
    assert record.metric(f"{key}/side").value == 0 and answer.answer == "partly"


def test_a_background_that_slides_along_raises_the_gain_only_a_little(tmp_path):
    rng = np.random.default_rng(0)
    ground = cv2.resize(
        rng.uniform(40, 110, (12, 12, 3)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC
    )

    def on_ground(places, start=None):
        frames = draw(places)
        for at in np.ndindex(places.shape[:-1]):
            shift = (0, 0) if start is None else (places[at] - start[at[0]]).round().astype(int)
            mixed = 0.2 * ground + 0.8 * np.roll(ground, shift[::-1], (0, 1))
            frames[at] = np.where(frames[at] == 20, mixed, frames[at])
        return frames

    class Ghost(Video):
        def predict(self, batch):
            places = batch.proprio[:, None] + batch.actions.cumsum(1)
            return Prediction(frames=on_ground(places, batch.proprio))

    key, task = "motion_borrowed_effect_gain", write_log(tmp_path / "hand.hdf5", on_ground)
    record = wamprobe.evaluate(Ghost(1), task, metrics=key, registry=REGISTRY)
    assert record.metric(key).value == pytest.approx(1, abs=0.3)
