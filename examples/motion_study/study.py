"""Judges one network with each slip. Axes: C contexts, K branches."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import attrs
import numpy as np

import wamprobe
from wamprobe import Array, Chunk, Trial
from wamprobe.plugin import load_model

from .models import RIGHT, SLIPS, Slip, Video
from .networks import Regression
from .training import World

WIRING = {name for slip in SLIPS.values() for name in slip.named_by} | {
    *("rotated-frame", "relative-actions", "wrong-order", "frames-flipped", "frames-misplaced"),
    "truth-leak",
}
_BLUE = 50
"""Only the effector's blue exceeds its red by this many levels, on every simulator here."""


@attrs.frozen(eq=False)
class Outcome:
    slip: str
    findings: list[str]
    answers: dict[str, str]
    moving_error: float | None
    gain: float | None
    """The effector's, as WAMProbe reports it."""
    colour_gain: float | None
    """The same from the centres of its colour, with no optical flow."""
    pictures: Array = attrs.field(repr=False)
    """The last frames [2,C,H,W,3], true and predicted, of each context's first branch."""

    @property
    def is_named(self) -> bool:
        return bool(set(self.findings) & set(SLIPS[self.slip].named_by))

    @property
    def false_findings(self) -> set[str]:
        return set(self.findings) & WIRING - set(SLIPS[self.slip].named_by)


def outcomes(
    world: World, network: Regression, contexts: int, slips: Sequence[str] = tuple(SLIPS)
) -> Iterator[Outcome]:
    videos = [Video(f"video-{n}", network, world, SLIPS[slip]) for n, slip in enumerate(slips)]
    with closing(wamprobe.load_task(world.task)) as task:
        record = wamprobe.evaluate(videos, task, contexts)
        view = wamprobe.View(next(iter(task.spec.cameras)), world.size)
        chunk = Chunk.make(task, 0, range(contexts), [view])
        true = chunk.truth.frames[view][:, :, -1]
        for slip, video in zip(slips, videos, strict=True):
            shown = plain = _last_frames(video, chunk)
            if video.slip.frames_in is Slip().frames_in is not video.slip.frames_out:
                plain = _last_frames(attrs.evolve(video, slip=SLIPS[RIGHT]), chunk)
            is_simulated = not task.spec.recorded
            key = "motion_effect_gain/effector" if is_simulated else "motion_borrowed_effect_gain"
            yield Outcome(
                slip,
                [finding["id"] for finding in record.findings(video.name)],
                {name: found.answer for name, found in record.verdict(video.name).items()},
                record.metric("moving_error", video.name).value,
                record.metric(key, video.name).value,
                colour_gain(plain, true) if is_simulated else None,
                np.array([true[:, 0], shown[:, 0]]),
            )


def _last_frames(video: Video, chunk: Chunk) -> Array:
    predictor = load_model(video).predictor(chunk.task.spec, video.capabilities)
    (clips,) = Trial(predictor, chunk).answer.frames.values()
    return clips[:, :, -1]


def colour_gain(predicted: Array, true: Array) -> float | None:
    """The effect gain of the blue effector's centre, from last frames [C,K,H,W,3].

    It counts the pairs of branches in which both frames keep a tenth of the true blue.
    """
    centres, masses = [], []
    for frames in (predicted, true):
        blue = (frames[..., 2].astype(float) - frames[..., 0] - _BLUE).clip(0)
        masses.append(blue.sum(axis=(2, 3)))
        moments = np.einsum("ckyx,ayx->cka", blue, np.indices(blue.shape[2:]))
        centres.append(moments / masses[-1].clip(1)[..., None])
    seen = masses[0] > 0.1 * masses[1].clip(1)
    pairs = (seen[:, :, None] & seen[:, None])[..., None]
    ours, theirs = ((at[:, :, None] - at[:, None]) * pairs for at in centres)
    return float((ours * theirs).sum() / np.square(theirs).sum()) if theirs.any() else None
