"""Another camera, a flip or a crop: the frames show the scene, but not where the truth does.

The mismatch is 1 - r² between smoothed grey pictures, which tint, contrast and channel order leave
alone. A correction moves the truth to where the model shows it.
"""

import itertools
from collections.abc import Callable

import numpy as np

from wamprobe_core import Array, Finding

from .common import Camera, named
from .corrections import Correction, simplest

SIDE = 32
_FLOOR = 0.004
"""No correction gets credit for removing a mismatch below this."""
_SMALLEST_MOVE = 0.04
"""An edge of the picture must move by this share of its side."""
_STILL_FITS = 0.7
"""A crop may leave this mismatch at the last step, where the model's own errors have grown."""
_OVERLAP = 0.24
"""The compared shares of both pictures must have this product, as a quarter tile has."""
_SCOUTS = 8
"""The rough search for a crop reads this many contexts."""

Span = tuple[float, float]
"""Where the truth's two edges lie along one axis of the predicted frame, which runs from 0 to 1."""
_WHOLE = (0.0, 1.0)
_SPANS = [
    *((a / 12, b / 12) for a in range(-6, 9) for b in range(max(4, a + 4), 19)),
    *((-1.0, 1.0), (0.0, 2.0)),
]
# The key says what undoes the fault, and the function commits it on pictures [C,H,W,...].
_TURNS: dict[str, Callable[[Array], Array]] = {
    "flipped top to bottom": lambda pictures: pictures[:, ::-1],
    "mirrored left to right": lambda pictures: pictures[:, :, ::-1],
    "rotated by 180°": lambda pictures: pictures[:, ::-1, ::-1],
    "transposed": lambda pictures: pictures.swapaxes(1, 2),
    "rotated 90° anticlockwise": lambda pictures: np.rot90(pictures, -1, (1, 2)),
    "rotated 90° clockwise": lambda pictures: np.rot90(pictures, 1, (1, 2)),
    "transposed and rotated by 180°": lambda pictures: pictures[:, ::-1, ::-1].swapaxes(1, 2),
}
_CHECK_NEXT = {
    "wrong-order": "Check the name under which each camera's frames are returned or saved.",
    "frames-flipped": "Frames go in and come out upright, as rows by columns. Look for a flip in "
    "the training data or the preprocessing that the output does not undo; OpenGL renders bottom "
    "to top.",
    "frames-misplaced": "A frame must show the camera's whole view and nothing else. Look for a "
    "crop, padding or tiling in the preprocessing that the output does not undo.",
}


def find_placement(camera: Camera) -> tuple[Finding | None, Array, Array]:
    """Return the fault, if any, and the predicted and true pictures [C,H,W,3] with it undone."""
    predicted, true = camera["predicted"], camera["true"]

    def mismatch(pictures: Array) -> Array:
        return _mismatches(predicted, pictures, [_WHOLE], [_WHOLE])[:, 0, 0]

    # Where the whole view moves, a slow or fast model shows another moment, which is no crop.
    before = np.min([mismatch(seen) for seen in (true, *camera["nearby"].swapaxes(0, 1))], axis=0)
    if before.mean() < 2 * _FLOOR:
        return None, predicted, true
    cameras = {other.name: other["true"] for other in camera.others}
    turns = {words: turn(true) for words, turn in _TURNS.items()}
    swap, turn = (
        camera.try_correction(before, {key: mismatch(seen) for key, seen in members.items()})
        for members in (cameras or {"": true}, turns)
    )
    crop = _try_crops(camera, before)
    best = simplest([swap, turn, *filter(None, [crop])])
    if best is None:
        return None, predicted, true
    if best is swap:
        name, true = "wrong-order", cameras[best.choice]
        text = f"Its cameras are swapped: its {camera.frames} show the view of {best.choice!r}."
    elif best is turn:
        name, true = "frames-flipped", turns[best.choice]
        text = f"It fits the truth far better when its {camera.frames} are {best.choice}."
    else:
        name, (predicted, true) = "frames-misplaced", _aligned(predicted, true, *best.choice)
        text = f"Its {camera.frames} {_describe(*best.choice)}."
    return named(name, text, best, _CHECK_NEXT[name]), predicted, true


def _try_crops(camera: Camera, before: Array) -> Correction[tuple[Span, Span]] | None:
    predicted, true = camera["predicted"], camera["true"]
    halved = (
        pictures[:_SCOUTS].reshape(-1, SIDE // 2, 2, SIDE // 2, 2, 3).mean(axis=(2, 4))
        for pictures in (predicted, true)
    )
    rough = _mismatches(next(halved), next(halved), _SPANS, _SPANS).mean(axis=0)
    # Some corner always matches some other corner, so enough of the pictures must be compared.
    overlap = np.prod([np.ptp([_shown(span), _filled(span)], axis=1) for span in _SPANS], axis=1)
    rough[np.outer(overlap, overlap) < _OVERLAP] = np.inf
    down, across = (_near(_SPANS[at]) for at in np.unravel_index(rough.argmin(), rough.shape))
    table = _mismatches(predicted, true, down, across).reshape(len(true), -1)
    members = dict(zip(itertools.product(down, across), table.T, strict=True))
    spans = camera.try_correction(before, members).choice
    if np.abs(np.subtract(spans, _WHOLE)).max() < _SMALLEST_MOVE:
        return None
    # A crop stays as it is, whereas a view that drifts has moved on, or back, by the last step.
    amounts = ([(n * low, 1 + n * (high - 1)) for n in (1, 0, 1.4)] for low, high in spans)
    ours, theirs = camera["last"].swapaxes(0, 1)
    last = _mismatches(ours, theirs, next(amounts), next(amounts)).mean(axis=0).diagonal()
    if last[0] > min(*last[1:], _STILL_FITS):
        return None
    # A zoom also softens edges, so it must fit far better than a blur does.
    for width in (1.5, 3):
        smooth = np.exp(-0.5 * (np.subtract.outer(range(SIDE), range(SIDE)) / width) ** 2)
        smooth /= smooth.sum(axis=1, keepdims=True)
        blurred = (smooth @ true.mean(axis=-1) @ smooth.T)[..., None]
        before = np.minimum(before, _mismatches(predicted, blurred, [_WHOLE], [_WHOLE])[:, 0, 0])
    # A crop must not win by cutting away what the model gets wrong.
    for kept in ([_shown(span) for span in spans], [_filled(span) for span in spans]):
        plain = _mismatches(predicted, true, [_WHOLE], [_WHOLE], within=kept)[:, 0, 0]
        before = np.minimum(before, plain)
    return camera.try_correction(before, members)


def _near(span: Span) -> list[Span]:
    steps = sorted(np.arange(-4, 5) / 72, key=abs)
    return [(span[0] + low, span[1] + high) for low in steps for high in steps]


def _shown(span: Span) -> Span:
    """Return the part of the truth that the predicted frame shows."""
    low, high = span
    return max(0, -low / (high - low)), min(1, (1 - low) / (high - low))


def _filled(span: Span) -> Span:
    """Return the part of the predicted frame that the truth fills."""
    return max(0, span[0]), min(1, span[1])


def _readers(spans: list[Span], side: int, within: Span = _WHOLE) -> tuple[Array, Array]:
    """Make matrices [M,side,side] that smooth a predicted and a true axis onto the same places.

    Their rows are zero where either picture shows nothing.
    """
    centres = (np.arange(side) + 0.5) / side
    low, high = np.array(spans).T[..., None, None]
    moved, places = low + centres * (high - low), centres[:, None]
    first, last = np.maximum(low, within[0]) + 0.4 / side, np.minimum(high, within[1]) - 0.4 / side
    matrices = []
    for sources in (centres + 0 * low, moved):
        weights = np.exp(-0.5 * np.minimum((places - sources) * side, 12).clip(min=-12) ** 2)
        weights *= (weights > 1e-6) & (first <= sources) & (sources <= last)
        weights /= weights.sum(axis=-1, keepdims=True).clip(min=1e-9)
        matrices.append((weights * (first <= places) * (places <= last)).astype(np.float32))
    return matrices[0], matrices[1]


def _mismatches(
    predicted: Array,
    true: Array,
    down: list[Span],
    across: list[Span],
    within: list[Span] | None = None,
) -> Array:
    """Return the mismatches [C,len(down),len(across)] of the truth at every pair of spans.

    The two axes move independently, so each sum over the pixels is one matrix product.
    """
    greys = [pictures.mean(axis=-1, dtype=np.float32) for pictures in (predicted, true)]
    ours, theirs = (grey - grey.mean(axis=(1, 2), keepdims=True) for grey in greys)
    rows, columns = (
        _readers(spans, ours.shape[1], part)
        for spans, part in zip((down, across), within or [_WHOLE] * 2, strict=True)
    )
    count = np.outer(*(axis[0].sum(axis=(1, 2)) for axis in (rows, columns))).clip(min=1)
    sides = ours, theirs
    totals = [rows[i].sum(axis=1) @ sides[i] @ columns[i].sum(axis=1).T for i in range(2)]

    def covariance(i: int, j: int) -> Array:
        left = (rows[j].swapaxes(1, 2) @ rows[i]) @ sides[i][:, None]
        right = sides[j][:, None] @ (columns[j].swapaxes(1, 2) @ columns[i])
        left, right = (part.reshape(*part.shape[:2], -1) for part in (left, right))
        return np.asarray((left @ right.swapaxes(1, 2) - totals[i] * totals[j] / count) / count)

    # A flat picture matches nothing.
    variances = covariance(0, 0).clip(min=0.25) * covariance(1, 1).clip(min=0.25)
    return np.asarray((1 - covariance(0, 1) ** 2 / variances).clip(min=0) + _FLOOR, float)


def _aligned(predicted: Array, true: Array, down: Span, across: Span) -> tuple[Array, Array]:
    """Return what both pictures [C,H,W,3] show, at the same places."""
    rows, columns = (
        [matrix[0][matrix[0].any(axis=1)] for matrix in _readers([span], SIDE)]
        for span in (down, across)
    )
    ours, theirs = (
        np.einsum("yh,chwk,xw->cyxk", rows[i], pictures, columns[i], optimize=True)
        for i, pictures in enumerate((predicted, true))
    )
    return ours, theirs


def _describe(down: Span, across: Span) -> str:
    def where(part: Callable[[Span], Span]) -> str:
        parts = {"height": part(down), "width": part(across)}
        return " and ".join(
            f"from {low:.0%} to {high:.0%} of the {axis}"
            for axis, (low, high) in parts.items()
            if max(low, 1 - high) >= _SMALLEST_MOVE / 2
        )

    shown, filled = where(_shown), where(_filled)
    if shown and filled:
        return f"are shifted or stretched: they show the true view {shown}, and put it {filled}"
    if shown:
        return f"are cropped or zoomed: they show the true view only {shown}"
    return f"have bars, a border or other tiles: the true view lies {filled}"
