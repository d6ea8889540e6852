"""`latent-scale`: predicted and true latents differ by one factor and one offset."""

import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Trial
from wamprobe_core.plugin import format_number

from ._corrections import try_correction

_VALUES = 4096
"""At most this many values of a step are read."""
_FACTOR, _OFFSET = 1.25, 0.5
"""The smallest factor, either way, and offset in standard deviations that are worth naming."""
_SHOWN = 0.8
"""The share of the truth's variance that the rescaled latents must explain."""


def _measure(trial: Trial) -> dict[str, Array]:
    """[C,2,5]: the means of p, y, p², py and y² at the first and the last step."""
    assert trial.predicted.latents is not None
    sides = []
    for latents in (trial.predicted.latents, trial.true_latents):
        size = int(np.prod(latents.shape[3:]))
        picked = np.linspace(0, size - 1, min(size, _VALUES)).astype(int)
        steps = (latents[:, :, at].reshape(*latents.shape[:2], -1)[..., picked] for at in (0, -1))
        sides.append(np.stack(list(steps), axis=1, dtype=float))
    p, y = sides
    return {
        "moments": np.stack([x.mean(axis=(2, 3)) for x in (p, y, p * p, p * y, y * y)], axis=-1)
    }


def _line(moments: Array) -> tuple[float, float, float, float]:
    """From moments [C,5]: the factor and offset of p on y, r², and y's standard deviation."""
    p, y, pp, py, yy = moments.mean(axis=0)
    covariance, ours, theirs = py - p * y, pp - p * p, yy - y * y
    if covariance == 0 or min(ours, theirs) <= 0:
        return 1, 0, 0, 0
    # The ratio of the spreads, unlike a regression's slope, does not shrink with the errors.
    factor = np.copysign(np.sqrt(ours / theirs), covariance)
    return factor, p - factor * y, covariance**2 / (ours * theirs), np.sqrt(theirs)


def _judge(case: Case) -> list[Finding]:
    first, last = case.measured["moments"].swapaxes(0, 1)
    p, y, pp, py, yy = first.T

    def errors(factor: float, offset: float) -> Array:
        squares, products = pp - 2 * offset * p + offset**2, py - offset * y
        return np.asarray((squares / factor**2 - 2 * products / factor + yy).clip(min=0))

    def fit(rows: Array) -> tuple[None, Array]:
        return None, errors(*_line(first[rows])[:2])

    factor, offset, shown, spread = _line(first)
    is_small = 1 / _FACTOR < factor < _FACTOR and abs(offset) < _OFFSET * spread
    # Latents that fade or grow from step to step are the model's own doing.
    is_steady = 1 / _FACTOR < _line(last)[0] / factor < _FACTOR
    if shown < _SHOWN or is_small or not is_steady:
        return []
    if not (tried := try_correction(errors(1, 0), fit, case.episodes)).works:
        return []
    shift = f", plus {format_number(offset)}" if abs(offset) > 0.05 * abs(factor) * spread else ""
    return [
        Finding(
            "latent-scale",
            f"Its latents are scaled: {format_number(factor)} times the true ones{shift}.",
            {"share of the squared error that this explains": tried.removed.estimate()},
            "Scale predicted and true latents alike. Look for a VAE's scaling factor, or a "
            "normalisation, that only one side has.",
            about="latents",
            precedence=1,
        )
    ]


DIAGNOSIS = Diagnosis(_judge, _measure, requires=("latents",), contexts=128)
