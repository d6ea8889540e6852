"""What a live model's large answers cost: the journal's share of the time, and memory."""

import cProfile
import pstats
import tempfile
import time

import attrs
import numpy as np

import wamprobe
from wamprobe import ModelCapabilities, Prediction
from wamprobe.testing import DotTask

from .processes import command, measure

TOKENS = (256, 384)
SAVING = {"_keep", "add"}


class Latents:
    capabilities = ModelCapabilities("latents", latents=True)
    spread = np.random.default_rng(0).normal(size=(2, np.prod(TOKENS))).astype(np.float32)

    def encode(self, frames):
        red = frames[..., 0].astype(np.float32) / 255
        ramp = np.linspace(-1, 1, red.shape[-1], dtype=np.float32)
        return self.widen(np.stack([red.mean(2) @ ramp, red.mean(3) @ ramp], axis=-1))

    def predict(self, batch):
        (frames,) = batch.frames.values()
        return Prediction(latents=self.encode(frames) + self.widen(batch.actions.cumsum(1)))

    def widen(self, points):
        return (points.astype(np.float32) @ self.spread).reshape(*points.shape[:2], *TOKENS)


@attrs.frozen
class Video:
    seconds: float
    capabilities = ModelCapabilities("video", frames=True, frame_size=(480, 640), max_batch=1)

    def predict(self, batch):
        time.sleep(self.seconds)
        return Prediction(frames=batch.frames["top"].repeat(batch.horizon, axis=1))


class Blank(DotTask):
    """Its frames cost nothing to draw, so that they do not flatter the journal."""

    def rollout(self, contexts, actions, views=()):
        frames = {view: np.ones((*actions.shape[:3], *view.size, 3), np.uint8) for view in views}
        return attrs.evolve(super().rollout(contexts, actions), frames=frames)


def journals_share(seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder, cProfile.Profile() as profile:
        wamprobe.evaluate(Video(seconds), Blank(horizon=49), 2, metrics="psnr", output=folder)
    stats = pstats.Stats(profile)
    return sum(
        times[3] / stats.total_tt
        for (file, _, name), times in stats.stats.items()
        if name in SAVING and file.endswith(("journal.py", "first_answers.py"))
    )


def journal(folder):
    for seconds in (0, 3):
        work = f"the journal's share of the time, on clips of 480×640×49 that take {seconds} s"
        yield work, f"{journals_share(seconds):.1%}"


def latents(folder):
    for contexts in (20, 1000):
        run = f"run --task blockpush --model {__name__}:Latents --contexts {contexts}"
        work = f"peak memory on latents of 256×384, {contexts} contexts"
        yield work, f"{measure(command(run)).megabytes:.0f} MB"
