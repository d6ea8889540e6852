"""What the diagnoses share: small views of clips [C,K,S,H,W,3], and when evidence is enough."""

import numpy as np

from wamprobe import Array, Chunk, Estimate, View

CONTEXTS = 32
_FEWEST_CONTEXTS = 8
_THUMBNAIL_SIDE = 64


def initial_frames(chunk: Chunk, view: View) -> Array | None:
    """[C,H,W,3], unless the truth was recorded without them."""
    task = chunk.task.spec
    if task.recorded and "initial_frame" not in task.provides:
        return None
    return chunk.history_frames(view)[:, 0]


def mean_image(clips: Array) -> Array:
    """[C,3,H,W]: the mean of each context's first and last frames."""
    total = clips[:, :, 0].sum(axis=1, dtype=np.uint32) + clips[:, :, -1].sum(1, dtype=np.uint32)
    return np.asarray(np.ascontiguousarray(np.moveaxis(total, -1, 1)) / (2 * clips.shape[1]))


def thumbnails(clips: Array) -> Array:
    """A view of evenly spaced pixels, so that the cost does not grow with the frames."""
    step = -(-max(clips.shape[3:5]) // _THUMBNAIL_SIDE)
    return clips[:, :, :, ::step, ::step]


def is_supported(gain: Estimate) -> bool:
    return gain.n >= _FEWEST_CONTEXTS and gain.ci is not None and gain.ci[0] > 0


def frames_of(camera: str, cameras: int) -> str:
    return f"frames of camera {camera!r}" if cameras > 1 else "frames"
