"""`channels-swapped` and `frames-flipped`: the frames are right, but stored another way.

Every layout (a turn or mirroring, with RGB or BGR) is tried on one image per context: the mean of
the first and last frames of its branches. A layout commutes with that mean, which is cheap to
search and holds less of the model's noise than any single frame.
"""

from collections.abc import Callable

import attrs
import numpy as np

from wamprobe import Array, Case, Chunk, Diagnosis, Estimate, Finding, Trial, View
from wamprobe.plugin import estimate

from ._samples import CONTEXTS, frames_of, is_supported, mean_image

# What to do to predicted planes [...,H,W]. The last four need square frames.
_TURNS: dict[str, Callable[[Array], Array]] = {
    "as they are": lambda planes: planes,
    "flipped top to bottom": lambda planes: planes[..., ::-1, :],
    "mirrored left to right": lambda planes: planes[..., ::-1],
    "rotated by 180°": lambda planes: planes[..., ::-1, ::-1],
    "transposed": lambda planes: planes.swapaxes(-1, -2),
    "rotated 90° anticlockwise": lambda planes: np.rot90(planes, 1, (-2, -1)),
    "rotated 90° clockwise": lambda planes: np.rot90(planes, -1, (-2, -1)),
    "transposed and rotated by 180°": lambda planes: planes[..., ::-1, ::-1].swapaxes(-1, -2),
}
_ORDERS = ([0, 1, 2], [2, 1, 0])
Layout = tuple[int, int]
"""Indices into `_TURNS` and `_ORDERS`."""

_SMALLEST_SHARE = 0.25
"""Of the squared error, that a correction must remove."""
_SMALLEST_ERROR = 1e-3
"""In squared grey levels; below it lies rounding."""
_EXPECTED = (0.3, 1.5)
"""The error removed, over the error that the wrong layout would cause in true frames. It is 1 for
that fault whatever the noise, less with blur, and anything for a colour cast."""
_SMALLEST_SLOPE = 0.25
"""Of the corrected image on the true one: it must show the scene, not only its mean colour."""

_CHECK_NEXT = {
    "channels-swapped": "Frames go in and come out as RGB. Look for OpenCV, which reads and "
    "writes BGR, between the model and its output.",
    "frames-flipped": "Frames go in and come out upright, as rows by columns. Look for a flip in "
    "the training data or the preprocessing that the output does not undo; OpenGL renders bottom "
    "to top.",
}
# Not `ignores-actions`: a layout leaves the distances between branches as they are.
_SYMPTOMS = ("wrong-futures", "looks-right-moves-wrong", "too-few-contexts")


def _compare(images: Array, truth: Array) -> Array:
    """[C,2,turns,orders]: squared error and covariance of `images[C,3,H,W]` in each layout."""
    count, _, height, width = truth.shape
    colour, true_colour = (planes.mean(axis=(2, 3), keepdims=True) for planes in (images, truth))
    images, truth = images - colour, (truth - true_colour).reshape(count, 3, -1)
    variances = (np.square(images).mean(axis=(1, 2, 3))) + np.square(truth).mean(axis=(1, 2))
    turns = list(_TURNS.values())[: None if height == width else 4]
    table = np.empty((count, 2, len(turns), len(_ORDERS)))
    for t, turn in enumerate(turns):
        products = turn(images).reshape(count, 3, -1) @ truth.swapaxes(1, 2) / (height * width)
        for o, order in enumerate(_ORDERS):
            covariance = products[:, order, [0, 1, 2]].mean(axis=1)
            offset = np.square(colour[:, order] - true_colour).mean(axis=(1, 2, 3))
            table[:, 0, t, o] = np.maximum(variances - 2 * covariance + offset, 0)
            table[:, 1, t, o] = covariance
    return table


def _true_image(chunk: Chunk, view: View) -> tuple[Array, Array]:
    clips = chunk.truth.frames[view]
    image = mean_image(clips)
    return image, _compare(image, image)


def _measure(trial: Trial) -> dict[str, Array]:
    """[C,2,2,turns,orders] per camera: `_compare` for the prediction and for the truth itself."""
    tables = {}
    for view in trial.setup.views:
        truth, own = trial.chunk.shared(_true_image, view)
        predicted = mean_image(trial.predicted.frames[view.camera])
        tables[view.camera] = np.stack([_compare(predicted, truth), own], axis=1)
    return tables


@attrs.frozen(eq=False)
class _Fits:
    """One camera's tables, each [turns,orders,C]."""

    error: Array
    covariance: Array
    true_error: Array
    true_covariance: Array

    def best(self) -> Layout:
        """The layout that fits best, or the plain one if even that does not show the scene."""
        errors = self.error.mean(axis=-1)
        # Among equals, as in a symmetric scene, the earlier and simpler layout wins.
        turn, order = np.argwhere(errors <= errors.min() + _SMALLEST_ERROR)[0]
        shown = self.covariance[turn, order].mean()
        # A negative image also gains from every flip, but resembles the negative more.
        inverted = -self.covariance[0, 0].mean()
        if shown <= max(inverted, _SMALLEST_SLOPE * self.true_covariance[0, 0].mean()):
            return 0, 0
        return int(turn), int(order)

    def share_removed(self, before: Layout, after: Layout, change: Layout) -> Estimate | None:
        """The share of the error that one `change` removes, if it is large enough to matter."""
        removed = self.error[before] - self.error[after]
        caused = self.true_error[change].mean()
        if caused < _SMALLEST_ERROR or not _EXPECTED[0] <= removed.mean() / caused <= _EXPECTED[1]:
            return None
        weights = np.maximum(self.error[before], _SMALLEST_ERROR)
        share = estimate(removed / weights, weights, bounds=(None, 1))
        return share if share.value and share.value >= _SMALLEST_SHARE else None


def _judge(case: Case) -> list[Finding]:
    swapped: dict[str, Estimate] = {}
    flipped: dict[str, Estimate] = {}
    for camera, table in case.measured.items():
        fits = _Fits(*np.moveaxis(table.reshape(len(table), 4, -1, len(_ORDERS)), 0, -1))
        turn, order = best = fits.best()
        frames = frames_of(camera, len(case.measured))
        # Each fault is judged with the other one corrected, so that neither hides the other.
        if share := fits.share_removed((turn, 0), best, change=(0, order)):
            swapped[f"{frames} are read as BGR"] = share
        if share := fits.share_removed((0, order), best, change=(turn, 0)):
            flipped[f"{frames} are {list(_TURNS)[turn]}"] = share
    faults = {"channels-swapped": swapped, "frames-flipped": flipped}
    return [_finding(name, shares) for name, shares in faults.items() if shares]


def _finding(name: str, shares: dict[str, Estimate]) -> Finding:
    """`shares` is keyed by the correction, in words."""
    supported = {fix: share for fix, share in shares.items() if is_supported(share)}
    fixes = " and its ".join(supported or shares)
    evidence = {
        f"share of squared error gone when {fix}": share
        for fix, share in (supported or shares).items()
    }
    if not supported:
        text = f"It may fit the truth better when its {fixes}, but these contexts cannot show it."
        return Finding("too-few-contexts", text, evidence, check_next="Run it on more contexts.")
    text = f"It fits the truth far better when its {fixes}."
    return Finding(name, text, evidence, _CHECK_NEXT[name], explains=_SYMPTOMS)


DIAGNOSIS = Diagnosis(_judge, _measure, requires=("frames",), contexts=CONTEXTS)
