"""`pixel-range`: the frames show the scene, with black and white in the wrong place."""

import numpy as np

from wamprobe import Array, Case, Chunk, Diagnosis, Finding, Trial, View
from wamprobe.plugin import estimate

from ._samples import CONTEXTS, frames_of, is_supported, mean_image, thumbnails

# The grey levels at which true black and white come out.
_MISREADINGS = {
    "0..1 are read as -1..1": (127.5, 255),
    "-1..1 are read as 0..1": (-255, 255),
    "-0.5..0.5 are read as -1..1": (63.75, 191.25),
    "-0.5..0.5 are read as 0..1": (-127.5, 127.5),
}
_TABLES = [
    np.linspace(*ends, 256).clip(0, 255).round().astype(np.uint8) for ends in _MISREADINGS.values()
]
_SHARE_OF_KNOWN, _SHARE_OF_FITTED = 0.75, 0.9
"""Of the squared error, that one of `_MISREADINGS` or else any affine change must explain."""
_SMALLEST_ERROR = 6
"""RMS, in grey levels, as is the next."""
_SMALLEST_SHIFT = 32
"""Of the mean, for a fitted change. Blur keeps the mean, and clipped noise moves it less."""
_NEARLY_BLACK = 0.02
"""Of the true mean brightness."""
_SMALLEST_CORRELATION = 0.5

_CHECK_NEXT = (
    "Print the smallest and largest value that the model returns, and compare them with its "
    "pixel_range, or with --pixel-range for files. Undo any normalisation, and scale to 0..255 "
    "before converting to uint8."
)
_SYMPTOMS = ("wrong-futures", "looks-right-moves-wrong", "too-few-contexts")


def _true_images(chunk: Chunk, view: View) -> list[Array]:
    """[C,pixels] as it is, and under each misreading."""
    clips = chunk.truth.frames[view]
    ends = thumbnails(clips)[:, :, [0, -1]]
    versions = [ends, *(table[ends] for table in _TABLES)]
    return [mean_image(version).reshape(len(clips), -1) for version in versions]


def _measure(trial: Trial) -> dict[str, Array]:
    """[C,columns] per camera, as `_finding` unpacks them."""
    tables = {}
    for view in trial.setup.views:
        true, *misread = trial.chunk.shared(_true_images, view)
        ours = mean_image(thumbnails(trial.predicted.frames[view.camera])).reshape(true.shape)
        terms = [ours, true, ours * ours, true * true, ours * true]
        terms += [np.square(ours - image) for image in (true, *misread)]
        tables[view.camera] = np.column_stack([term.mean(axis=1) for term in terms])
    return tables


def _finding(table: Array, frames: str) -> Finding | None:
    ours, true, ours_squared, true_squared, product, error, *known = table.T
    if error.mean() < _SMALLEST_ERROR**2:
        return None
    if true.mean() > _SMALLEST_ERROR and ours.mean() <= _NEARLY_BLACK * true.mean():
        return Finding(
            "pixel-range",
            f"Its {frames} are nearly black, as when values in 0..1 are read as 0..255, or "
            "dark ones in -1..1 are read as 0..1.",
            {"mean grey level": estimate(ours), "mean true grey level": estimate(true)},
            _CHECK_NEXT,
            explains=(*_SYMPTOMS, "ignores-actions", "time-offset"),
        )
    covariance = product.mean() - ours.mean() * true.mean()
    variance, true_variance = (
        max(square.mean() - mean.mean() ** 2, 1)
        for square, mean in ((ours_squared, ours), (true_squared, true))
    )
    if covariance < _SMALLEST_CORRELATION * np.sqrt(variance * true_variance):
        return None
    best = int(np.mean(known, axis=1).argmin())
    slope = covariance / true_variance
    black = ours.mean() - slope * true.mean()
    left = ours_squared - 2 * (slope * product + black * ours)
    left += slope**2 * true_squared + 2 * slope * black * true + black**2
    known_fits = known[best].mean() <= (1 - _SHARE_OF_KNOWN) * error.mean()
    line_fits = left.mean() <= (1 - _SHARE_OF_FITTED) * error.mean()
    line_fits &= abs(ours.mean() - true.mean()) >= _SMALLEST_SHIFT
    line_is_better = line_fits and known[best].mean() > 2 * left.mean() + _SMALLEST_ERROR**2
    if known_fits and not line_is_better:
        left, cause = known[best], f"as when values in {list(_MISREADINGS)[best]}"
    elif line_fits:
        cause = f"as black comes out near {black:.0f} and white near {black + 255 * slope:.0f}"
    else:
        return None
    weights = np.maximum(error, 1e-3)
    share = estimate(1 - np.maximum(left, 0) / weights, weights, bounds=(None, 1))
    evidence = {"share of squared error that the change explains": share}
    if not is_supported(share):
        text = f"Its {frames} may have the wrong range, but these contexts cannot show it."
        return Finding("too-few-contexts", text, evidence, "Run it on more contexts.")
    text = f"Its {frames} fit the truth far better after one change of brightness, {cause}."
    return Finding("pixel-range", text, evidence, _CHECK_NEXT, explains=_SYMPTOMS)


def _judge(case: Case) -> list[Finding]:
    cameras = case.measured
    found = (_finding(table, frames_of(name, len(cameras))) for name, table in cameras.items())
    return [finding for finding in found if finding]


DIAGNOSIS = Diagnosis(_judge, _measure, requires=("frames",), contexts=CONTEXTS)
