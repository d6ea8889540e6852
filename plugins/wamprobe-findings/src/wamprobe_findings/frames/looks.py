"""`colour-drift`, `invents-content` and `object-vanishes`: how the picture falls apart."""

from collections.abc import Iterator

import numpy as np

from wamprobe_core import Array, Finding, Trial, View
from wamprobe_metrics_pixel.plugin import CHANGED, MOVING, small_predictions, small_truth

from .._evidence import Quantity
from .common import BRANCHES, CONTEXTS, Camera, by_camera, first_rows

_INVENTED, _GONE = (0.05, 0.02), (0.3, 0.15)
"""The share that is named, and the least that its interval may reach: the limit for yes."""


def _measure(trial: Trial, view: View) -> dict[str, Array]:
    """The still scene's errors [C,S], before and after each frame's best change of colours."""
    true, at = small_truth(trial, view), np.s_[first_rows(trial, CONTEXTS), :BRANCHES]
    contexts = zip(small_predictions(trial, view)[at], true.clips[at], strict=True)
    sums = np.full((len(true.clips[at]), 3, *true.scored[at].shape[1:]), np.nan)
    for row, clips in enumerate(contexts):
        if true.has_still_scene[row]:
            ours, theirs = (clip[..., true.still[row]].astype(np.float32) for clip in clips)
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


def _judge(camera: Camera) -> Iterator[Finding]:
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
        first, last = (
            (step + 1) * case.setup.capabilities.stride for step in (steps[0], steps[-1])
        )
        when = f"at step {first}" if first == last else f"in steps {first} to {last}"
        yield Finding(
            "colour-drift",
            f"The colours of its {camera.frames} are off {when}, by up to {levels:.0f} levels.",
            {"share of the still scene's error": fits[worst].removed.estimate()},
            "Decode the true frames through the model's autoencoder alone. If they keep their "
            "colours, the drift comes from the rollout, its guidance or its noise schedule.",
            about="frames",
            limits={"looks_right": "partly"},
        )
    if Quantity(camera["invented"], episodes=case.episodes).above(*_INVENTED):
        key = f"background_change{part}"
        yield Finding(
            "invents-content",
            f"Its {camera.frames} show things that are not there, where the true scene stands "
            "still. No change of colours explains them.",
            {key: case.metrics[key]} if key in case.metrics else {},
            "Look at the worst clip in the report. Networks do this on scenes, actions or "
            "rollout lengths that they were not trained on.",
            about="frames",
            limits={"looks_right": "partly"},
        )
    key = f"missing_content{part}"
    if key in case.values and Quantity(
        case.values[key], case.weights[key], episodes=case.episodes
    ).above(*_GONE):
        yield Finding(
            "object-vanishes",
            f"Things that move fade or vanish from its {camera.frames} by the last step.",
            {key: case.metrics[key]},
            "Look at the last frames of the worst clip in the report. A model that is unsure "
            "where a thing goes fades it out, and so does a decoder that drops small things. "
            "Actions that are far too large push it out of the picture.",
            about="frames",
        )


DIAGNOSIS = by_camera(_measure, _judge, CONTEXTS)
