"""Fréchet Video Distance (Unterthiner et al., 2018), with the floor that its sample size sets."""

import functools

import numpy as np

from wamprobe_core import Array, Chunk, MetricCard, SetMetric, Setup, Trial, UsageError, View
from wamprobe_core.plugin import Features, digest

LOGITS = 400
SHORTEST_CLIP = 9
_WHOLE_SETS = -1.0
"""The label of a row that is not split into halves. Any other label names the row's sample."""

CARD = MetricCard(
    name="fvd",
    family="Frames",
    definition="The Fréchet distance between the I3D logits of the predicted and of the true "
    "clips, on the model's first camera and without the frames that it was given. `fvd/floor` is "
    "the distance between the true clips of two halves of the contexts, and `fvd/halves` the same "
    "with predicted clips on one side, so those two have the same number of clips.",
    requires=("frames",),
    unit="",
    range=(0, None),
    direction="lower",
    misleads="It compares two sets, so shuffling the predictions among the actions leaves it "
    "unchanged. It grows as the clips get fewer, so only values at an equal number compare.",
    reference_order=("oracle > copy-last", "oracle > appearance-corrupted"),
    interval="unbounded",
    aggregation="one distance over the clips of all contexts and branches",
)


def frechet_distance(first: Array, second: Array) -> float:
    """Between Gaussians fitted to the rows of `first[N,F]` and `second[M,F]`, with n - 1."""
    if min(len(first), len(second)) < 2:
        return np.nan
    (mean, root), (other_mean, other_root) = _moments(first), _moments(second)
    # The trace of the square root of the covariances' product, with no matrix root to go complex.
    overlap = np.linalg.svd(root @ other_root.T, compute_uv=False).sum()
    total = np.square(mean - other_mean).sum() + np.square(root).sum() + np.square(other_root).sum()
    distance = float(total - 2 * overlap)
    return distance if distance > 1e-12 * total else 0.0


def _moments(rows: Array) -> tuple[Array, Array]:
    """The mean [F], and R[min(N,F),F] such that R'R is the covariance."""
    mean = rows.mean(axis=0, dtype=np.float64)
    root = (rows - mean) / np.sqrt(len(rows) - 1)
    return mean, np.asarray(np.linalg.qr(root, mode="r")) if len(rows) > rows.shape[1] else root


def metric(i3d: str | None = None, device: str | None = None) -> SetMetric:
    return SetMetric(
        CARD,
        functools.partial(_features, i3d, device),
        _reduce,
        functools.partial(_skip, i3d, device),
    )


def _skip(i3d: str | None, device: str | None, setup: Setup) -> str | None:
    from ._i3d import load_i3d

    if i3d is None:
        return "it needs I3D's weights, as in --metrics fvd,i3d=i3d_torchscript.pt"
    if (frames := setup.task.horizon // setup.capabilities.stride) < SHORTEST_CLIP:
        raise UsageError(
            f"fvd needs clips of at least {SHORTEST_CLIP} frames, and those of model "
            f"{setup.capabilities.model_id!r} have {frames}; raise the task's horizon"
        )
    load_i3d(i3d, device)  # A wrong file must fail before any work is done.
    return None


def _features(i3d: str | None, device: str | None, trial: Trial) -> dict[str, Features]:
    from ._i3d import load_i3d

    assert i3d is not None
    network, view, chunk = load_i3d(i3d, device), trial.setup.views[0], trial.chunk
    true_clips, clips = trial.true_frames[view.camera], trial.predicted.frames[view.camera]
    true = chunk.shared(_true_logits, i3d, device, view)
    predicted = true if np.array_equal(clips, true_clips) else network.logits(clips)
    # Windows of one episode look alike, so they stay in one half.
    samples = [
        int(digest(name)[:12], 16) for name in chunk.task.episodes(chunk.indices) or chunk.ids
    ]
    basis = {
        "i3d_sha256": network.sha256,
        "camera": view.camera,
        "frames_per_clip": clips.shape[2],
        "clips_per_context": clips.shape[1],
    }

    def rows(labels: Array, first: Array) -> Features:
        sides = (side.reshape(len(chunk), -1) for side in (first, true))
        return Features(np.column_stack([labels, *sides]), basis=basis)

    return {
        "": rows(np.full(len(chunk), _WHOLE_SETS), predicted),
        "halves": rows(np.array(samples), predicted),
        "floor": rows(np.array(samples), true),
    }


def _true_logits(chunk: Chunk, i3d: str, device: str | None, view: View) -> Array:
    from ._i3d import load_i3d

    return load_i3d(i3d, device).logits(chunk.truth.frames[view])


def _reduce(rows: Array) -> float:
    """The distance. Each row holds a label, the logits of K clips, and those of K true clips."""
    labels, (first, second) = rows[:, 0], np.split(rows[:, 1:], 2, axis=1)
    if labels[0] == _WHOLE_SETS:
        return frechet_distance(first.reshape(-1, LOGITS), second.reshape(-1, LOGITS))
    odd = np.unique(labels, return_inverse=True)[1] % 2 == 1
    size = min(odd.sum(), (~odd).sum())
    return frechet_distance(
        first[odd][:size].reshape(-1, LOGITS), second[~odd][:size].reshape(-1, LOGITS)
    )
