"""EWMBench's scene consistency: how little a video's patch embeddings change."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]
Encoder = Callable[[Frame], NDArray[np.floating[Any]]]
"""Patch embeddings [P,E] of one RGB frame [H,W,3]."""


def scene_consistency(frames: Iterable[Frame], encode: Encoder) -> float:
    """The mean similarity of each later frame to the one before it and to the first.

    Similarity is the cosine between the embeddings of the same patch, averaged over the patches
    and floored at 0. A video of one frame gives NaN.
    """
    embeddings = _embeddings(frames, encode)
    first = previous = next(embeddings)
    similarities = []
    for current in embeddings:
        similarities += [_similarity(previous, current), _similarity(first, current)]
        previous = current
    return float(np.mean(similarities)) if similarities else np.nan


def _embeddings(frames: Iterable[Frame], encode: Encoder) -> Iterator[NDArray[np.float64]]:
    """Each frame's patches [P,E], at unit length."""
    shown = None
    for frame in frames:
        # Encoding is the whole cost, and still branches repeat their frames.
        if shown is None or not np.array_equal(frame, shown):
            shown, patches = frame, encode(frame).astype(np.float64)
            patches /= np.maximum(np.linalg.norm(patches, axis=-1, keepdims=True), 1e-30)
        yield patches


def _similarity(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    return 1.0 if a is b else float(np.clip((a * b).sum(axis=-1).mean(), 0, 1))
