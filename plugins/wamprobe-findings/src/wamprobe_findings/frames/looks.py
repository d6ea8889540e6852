"""`colour-drift`, `invents-content` and `object-vanishes`: how the picture falls apart."""

from collections.abc import Iterator

import numpy as np

from wamprobe_core import Array, Case, Finding, Trial, View
from wamprobe_core.plugin import MIN_SAMPLES
from wamprobe_metrics_pixel.plugin import CHANGED, MOVING, small_predictions, small_truth

from .._cards import COLOUR_DRIFT, INVENTS_CONTENT, OBJECT_VANISHES
from .._evidence import mean, shown
from .common import CameraCase, by_camera, sampled

_INVENTED, _GONE = 0.05, 0.3
"""The least share of the still scene, and of the moving things, that gives a finding."""


def _measure(trial: Trial, view: View) -> dict[str, Array]:
    """The still scene's errors [C,S], before and after each frame's best change of colours."""
    true, at = small_truth(trial, view), sampled(trial)
    contexts = zip(small_predictions(trial, view)[at], true.clips[at], strict=True)
    sums = np.full((len(true.clips[at]), 3, *true.scored[at].shape[1:]), np.nan)
    for row, clips in enumerate(contexts):
        if true.has_still_scene[row]:
            cells = np.flatnonzero(true.still[row])[::5]  # A sample tells as much, and is quicker.
            flat = (clip.reshape(*clip.shape[:3], -1) for clip in clips)
            ours, theirs = (clip.take(cells, axis=-1).astype(np.float32) for clip in flat)
            raw = ours - theirs
            left = _left_after_recolouring(ours, theirs)
            changed = np.minimum(np.abs(raw).max(axis=2), np.abs(left).max(axis=2)) > CHANGED
            sums[row] = *(np.square(e).mean(axis=(2, 3)) for e in (raw, left)), changed.mean(axis=2)
    before, after, invented = sums.mean(axis=2).swapaxes(0, 1)
    return {"before": before, "after": after, "invented": invented.mean(axis=1)}


def _left_after_recolouring(predicted: Array, true: Array) -> Array:
    """The errors [...,3,cells] once each channel has the true mean and contrast.

    The contrast is that of what the two share, so flattening a wrong picture earns nothing.
    """
    ours, theirs = (each - each.mean(axis=-1, keepdims=True) for each in (predicted, true))
    contrast = ((ours * theirs).mean(axis=-1) + MOVING) / (np.square(theirs).mean(axis=-1) + MOVING)
    return np.asarray(ours / contrast.clip(0.25)[..., None] - theirs)


def _judge(camera: CameraCase) -> Iterator[Finding]:
    case, part = camera.case, f"/{camera.name}" if camera.others else ""
    before, after = camera["before"], camera["after"]
    # The floor makes a recolouring work only where colours are off by more than MOVING levels.
    fits = [
        camera.try_correction(raw + MOVING**2, {"recoloured": left + MOVING**2})
        for raw, left in zip(before.T, after.T, strict=True)
    ]
    if steps := [step for step, fit in enumerate(fits) if fit.works]:
        worst = max(steps, key=lambda step: np.nanmean(before[:, step]))
        levels = np.sqrt(np.nanmean(before[:, worst] - after[:, worst]))
        first, last = np.add([steps[0], steps[-1]], 1) * case.setup.capabilities.stride
        when = f"at step {first}" if first == last else f"in steps {first} to {last}"
        text = f"The colours of its {camera.frames} are off {when}, by up to {levels:.0f} levels."
        errors = shown(case, np.sqrt(before[:, worst]))
        yield Finding(COLOUR_DRIFT, text, {"the still scene's error, in levels": errors})
    key = f"background_change{part}"
    if _reaches(case, key, _INVENTED) and mean(camera["invented"]) >= _INVENTED:
        text = f"Its {camera.frames} show things that are not there, where the truth stands still."
        yield Finding(INVENTS_CONTENT, text, {key: case.metrics[key]})
    if _reaches(case, key := f"missing_content{part}", _GONE):
        text = f"Things that move fade or vanish from its {camera.frames} by the last step."
        yield Finding(OBJECT_VANISHES, text, {key: case.metrics[key]})


def _reaches(case: Case, key: str, limit: float) -> bool:
    """These findings describe a metric, so its own interval must be above half of the limit."""
    found = case.metrics.get(key)
    if not (found and found.value and found.ci and found.n >= MIN_SAMPLES):
        return False
    return found.value >= limit and found.ci[0] > limit / 2


DIAGNOSIS = by_camera(_measure, _judge)
