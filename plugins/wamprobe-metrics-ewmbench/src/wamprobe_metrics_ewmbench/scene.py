"""EWMBench's scene consistency: how little a video's patch embeddings change."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]
Encoder = Callable[[Frame], NDArray[np.floating[Any]]]
"""Patch embeddings [P,E] of one RGB frame [H,W,3]."""


def scene_consistency(frames: Iterable[Frame], encode: Encoder) -> float:
    """The mean similarity of each later frame to the one before it and to the first.

    Similarity is the cosine between the embeddings of the same patch, averaged over the patches
    and floored at 0. A video of fewer than two frames gives NaN.
    """
    frames = iter(frames)
    shown = next(frames, None)
    if shown is None:
        return np.nan
    first = previous = None
    similarities: list[float] = []
    for frame in frames:
        if np.array_equal(frame, shown):
            # Encoding is the whole cost, and still branches repeat their frames.
            similarities += [1.0, 1.0 if first is None else _similarity(first, previous)]
            continue
        if first is None:
            first = previous = _unit(encode(shown))
        current = _unit(encode(frame))
        similarities += [_similarity(previous, current), _similarity(first, current)]
        shown, previous = frame, current
    return float(np.mean(similarities)) if similarities else np.nan


def _unit(patches: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    lengths = np.linalg.norm(patches.astype(np.float64), axis=-1, keepdims=True)
    return np.asarray(patches / np.maximum(lengths, 1e-30))


def _similarity(a: Any, b: Any) -> float:
    return float(np.clip((a * b).sum(axis=-1).mean(), 0, 1))
