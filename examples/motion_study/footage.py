"""Clips of a task with faults planted in them, and the look of a generated video.

Axes: C contexts, K branches, T steps.
"""

from contextlib import closing
from pathlib import Path

import attrs
import cv2
import numpy as np

import wamprobe
from wamprobe import Array, Chunk, View

EFFECTOR, OBJECT = 1, 2


@attrs.frozen
class Look:
    """Blur, tint, noise and compression, each with a strength of its own. 1 is typical."""

    blur: float
    tint: float
    noise: float
    compression: float
    seed: int

    @classmethod
    def drawn(cls, seed: int) -> "Look":
        return cls(*np.random.default_rng(seed).uniform(0.4, 1.5, 4).round(2).tolist(), seed)

    def __call__(self, clips: Array) -> Array:
        """`clips[...,H,W,3]` in this look."""
        rng = np.random.default_rng(self.seed)
        gain, offset = rng.uniform(-1, 1, (2, 3)) * self.tint
        tint = np.column_stack([np.diag(1 + 0.08 * gain), 8 * offset])
        grains = (4 * self.noise * rng.standard_normal((31, *clips.shape[-3:]))).astype(np.int16)
        quality = [cv2.IMWRITE_JPEG_QUALITY, round(100 - 30 * self.compression)]
        frames = []
        for frame in clips.reshape(-1, *clips.shape[-3:]):
            frame = cv2.transform(cv2.GaussianBlur(frame, (0, 0), 0.9 * self.blur), tint)
            frame = cv2.add(frame, grains[rng.integers(len(grains))], dtype=cv2.CV_8U)
            frames.append(cv2.imdecode(cv2.imencode(".jpg", frame, quality)[1], cv2.IMREAD_COLOR))
        return np.reshape(frames, clips.shape)


def footage(name: str, contexts: int, folder: Path) -> dict[str, Array]:
    """The initial frames, their segments, the no-ops and clips [C,K,T,H,W,3] by name."""
    path = folder / f"{name}-{contexts}.npz"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with closing(wamprobe.load_task(name)) as task:
            np.savez_compressed(path, **_render(task, contexts))
    with np.load(path) as stored:
        return dict(stored)


def _render(task: wamprobe.Task, count: int) -> dict[str, Array]:
    spec = task.spec
    view = View(*next(iter(spec.cameras.items())))
    chunk = Chunk.make(task, 0, range(count), [view])
    contexts, actions, noop = chunk.contexts, chunk.candidates.actions, chunk.candidates.noop
    rest = actions[np.arange(count), noop][:, None]
    across = next((i for i, a in enumerate("xyz") if spec.screen.get(a) in ("left", "right")), 0)

    def scaled(factor: float | Array) -> Array:
        factors = np.ones(spec.action_size) * factor
        factors[list(spec.gripper_actions)] = 1
        return task.rollout(contexts, rest + factors * (actions - rest), [view]).frames[view]

    initial, true = chunk.history_frames(view)[:, 0], chunk.truth.frames[view]
    segments = task.segment(contexts, view)
    later = np.zeros(true.shape[:-1], np.uint8)
    for branch in range(spec.branches):
        moved = contexts
        for step in range(spec.horizon):
            moved = task.advance(moved, actions[:, branch, step : step + 1])
            later[:, branch, step] = task.segment(moved, view)

    covered, home = _object(later), _object(segments)
    ground = np.ma.median(np.ma.array(true[:, :, -1], mask=covered[:, :, -1].repeat(3, -1)), (0, 1))
    vanished = np.where(covered, ground.data.astype(np.uint8), true)
    stays = home[:, None, None] & (later != EFFECTOR)[..., None]
    return {
        "initial": initial,
        "segments": segments,
        "noop": noop,
        "true": true,
        "0.6": scaled(0.6),
        "two thirds": scaled(2 / 3),
        "reversed": scaled(-1),
        "mirrored": scaled(1 - 2 * np.eye(spec.action_size)[across]),
        "late": np.insert(true[:, :, :-1], 0, initial[:, None], axis=2),
        "frozen": np.where(stays, initial[:, None, None], vanished),
        "vanished": vanished,
    }


def _object(segments: Array) -> Array:
    """[...,H,W,1]: the object with its outline, from `segments[...,H,W]`."""
    flat = segments.reshape(-1, *segments.shape[-2:])
    grown = [cv2.dilate(np.uint8(labels == OBJECT), np.ones((3, 3))) for labels in flat]
    return (np.reshape(grown, segments.shape).astype(bool) & (segments != EFFECTOR))[..., None]
