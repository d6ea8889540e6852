"""Another camera, a flip or a crop: the frames show the scene, but not where the truth does.

The mismatch is 1 - r² between smoothed grey pictures, which tint, contrast and channel order leave
alone. It is judged at the first step, where a model's own errors are smallest.
"""

import functools
from collections.abc import Callable, Iterator

import attrs
import numpy as np

from wamprobe_core import Array, Finding, Trial, View
from wamprobe_metrics_pixel.plugin import SIDE

from .._cards import FRAMES_FLIPPED, FRAMES_MISPLACED, WRONG_ORDER
from .._evidence import Cause, Correction, simplest
from .colours import colour_faults
from .common import AS_GOOD, FIRST, CameraCase, by_camera, sampled_clips

Span = tuple[float, float]
"""A part of one axis of a picture, which runs from 0 to 1."""
_WHOLE = (0.0, 1.0)
_FLOOR = 0.004
"""No correction gets credit for removing a mismatch below this."""
_SPANS = [
    *((cells / SIDE, 1 - cells / SIDE) for cells in range(2, 11)),
    *(span for n in range(1, 9) for span in ((n / 16, 1.0), (0.0, 1 - n / 16))),
    *((cells / SIDE, 1 + cells / SIDE) for cells in range(-6, 7) if abs(cells) > 1),
]
_BOXES = [box for span in _SPANS for box in ((span, _WHOLE), (_WHOLE, span), (span, span))]
# The key says what undoes the fault, and the function makes that fault in pictures [...,H,W].
_TURNS: dict[str, Callable[[Array], Array]] = {
    "flipped top to bottom": lambda pictures: pictures[..., ::-1, :],
    "mirrored left to right": lambda pictures: pictures[..., ::-1],
    "rotated by 180°": lambda pictures: pictures[..., ::-1, ::-1],
    "transposed": lambda pictures: pictures.swapaxes(-1, -2),
    "rotated 90° anticlockwise": lambda pictures: np.rot90(pictures, -1, (-2, -1)),
    "rotated 90° clockwise": lambda pictures: np.rot90(pictures, 1, (-2, -1)),
    "transposed and rotated by 180°": lambda pictures: pictures[..., ::-1, ::-1].swapaxes(-1, -2),
}
_CAMERAS = attrs.evolve(WRONG_ORDER, check="Check the camera name that each predicted clip has.")


def _measure(trial: Trial, view: View) -> dict[str, Array]:
    """The first and last pictures [C,2,3,H,W], and the grey true ones near the start [C,n,H,W]."""
    predicted, true = sampled_clips(trial, view)
    return {
        "predicted": predicted[:, :, [0, -1]].mean(axis=1, dtype=np.float32),
        "true": true[:, :, [1, -1]].mean(axis=1, dtype=np.float32),
        "nearby": true[:, :, :4].mean(axis=(1, 3), dtype=np.float32),
    }


@functools.cache
def _resampler(span: Span, blur: float) -> Array:
    """The matrix [SIDE/2,SIDE] that smooths a span of an axis, and stretches it to the whole."""
    low, high = span
    places = (low + (np.arange(SIDE // 2) + 0.5) * 2 / SIDE * (high - low)) * SIDE - 0.5
    offsets = np.subtract.outer(places.clip(0, SIDE - 1), np.arange(SIDE))
    weights = np.exp(-0.5 * np.square(offsets / (blur * (high - low))))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _cropped(pictures: Array, box: tuple[Span, Span] = (_WHOLE, _WHOLE), blur: float = 1) -> Array:
    return np.asarray(_resampler(box[0], blur) @ pictures @ _resampler(box[1], blur).T)


def _mismatch(first: Array, second: Array) -> Array:
    """[...] of pictures [...,H,W]. A flat picture matches nothing."""
    ours, theirs = (each - each.mean(axis=(-2, -1), keepdims=True) for each in (first, second))
    shared, own, other = (
        np.einsum("...yx,...yx->...", *pair) / ours.shape[-1] ** 2
        for pair in ((ours, theirs), (ours, ours), (theirs, theirs))
    )
    return np.asarray(1 + _FLOOR - shared**2 / (own.clip(0.25) * other.clip(0.25)))


def _judge(camera: CameraCase) -> Iterator[Finding]:
    predicted, true = camera["predicted"], camera["true"]
    grey, true_grey = predicted.mean(axis=2), true.mean(axis=2)
    ours, theirs = _cropped(grey), _cropped(true_grey)
    # A correction must beat the harmless reasons for a mismatch: a blur, and another moment.
    before = np.min([_mismatch(ours, _cropped(true_grey, blur=blur)) for blur in (1, 2, 3)], axis=0)
    moments = _mismatch(ours[:, :1], _cropped(camera["nearby"]))
    before[:, 0] = np.minimum(before[:, 0], moments.min(axis=1))
    if before[:, 0].mean() < 2 * _FLOOR:
        yield from colour_faults(camera, _cropped(predicted), _cropped(true))
        return

    def attempt(views: dict[str, Array]) -> Correction[str]:
        firsts = {key: _cropped(view[:, 0].mean(axis=1)) for key, view in views.items()}
        errors = {key: _mismatch(ours[:, 0], first) for key, first in firsts.items()}
        return camera.try_correction(before[:, 0], errors)

    others = {other.name: other["true"] for other in camera.others} or {"": true}
    turns = {words: turn(true) for words, turn in _TURNS.items()}
    swap, turn = attempt(others), attempt(turns)
    crops = {(box, "true"): _mismatch(ours, _cropped(true_grey, box)) for box in _BOXES}
    crops |= {(box, "predicted"): _mismatch(_cropped(grey, box), theirs) for box in _BOXES}
    crop = camera.try_correction(before[:, 0], {key: both[:, 0] for key, both in crops.items()})
    # A crop stays as it is, whereas a view that drifts has moved on by the last step.
    late = {key: both[:, 1].mean() for key, both in crops.items()}
    lasts = late[crop.choice] <= AS_GOOD * min(late.values())
    best = simplest([swap, turn, crop] if lasts else [swap, turn])
    boxes = dict.fromkeys(("predicted", "true"), (_WHOLE, _WHOLE))
    if best is swap:
        true, fault = others[swap.choice], f"Its {camera.frames} show the view of {swap.choice!r}."
        cause = Cause(_CAMERAS, f"Its cameras are swapped. {fault}", "Undoing this")
        yield swap.finding(cause, of=FIRST)
    elif best is turn:
        true, fault = turns[turn.choice], f"Its {camera.frames} fit when they are {turn.choice}."
        yield turn.finding(Cause(FRAMES_FLIPPED, fault, "This"), of=FIRST)
    elif best is crop:
        box, side = crop.choice
        boxes[side], fault = box, f"Its {camera.frames} {_describe(box, side)}."
        yield crop.finding(Cause(FRAMES_MISPLACED, fault, "Undoing this"), of=FIRST)
    aligned = _cropped(predicted, boxes["predicted"]), _cropped(true, boxes["true"])
    yield from colour_faults(camera, *aligned)


def _describe(box: tuple[Span, Span], side: str) -> str:
    spans = {axis: s for axis, s in zip(("height", "width"), box, strict=True) if s != _WHOLE}
    if shifts := [f"{abs(a):.0%} of the {axis}" for axis, (a, b) in spans.items() if b - a == 1]:
        return f"are shifted by {' and '.join(shifts)}"
    where = " and ".join(f"from {a:.0%} to {b:.0%} of the {axis}" for axis, (a, b) in spans.items())
    if side == "true":
        return f"are cropped or zoomed: they show the true view only {where}"
    return f"have bars, a border or other tiles: the true view lies {where}"


DIAGNOSIS = by_camera(_measure, _judge)
