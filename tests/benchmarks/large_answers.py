"""What a live model's large answers cost: the journal's share of the time, and memory.

Run `python -m tests.benchmarks.large_answers`, on Linux.
"""

import cProfile
import pstats
import resource
import tempfile
import time

import attrs
import numpy as np

import wamprobe
from wamprobe import ModelCapabilities, Prediction
from wamprobe.testing import DotTask

TOKENS = (256, 384)
SAVING = {"_keep", "hear", "close_chunk", "add"}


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
        wamprobe.evaluate(Video(seconds), Blank(horizon=49), 3, metrics="psnr", output=folder)
    stats = pstats.Stats(profile)
    return sum(
        times[3] / stats.total_tt
        for (file, _, name), times in stats.stats.items()
        if name in SAVING and file.endswith(("journal.py", "witness.py"))
    )


def main() -> None:
    wamprobe.evaluate(Latents(), "blockpush", 100)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(f"latents of 256×384, 100 contexts: {peak:.0f} MB at the peak (target 1000)")
    for seconds in (0, 3):
        share = journals_share(seconds)
        print(f"clips of 480×640×49, {seconds} s a row: {share:.1%} in the journal (target 10%)")


if __name__ == "__main__":
    main()
