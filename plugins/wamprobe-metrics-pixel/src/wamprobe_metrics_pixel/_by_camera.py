"""Turns sums over frames into a metric's values: by camera, by step and by branch."""

from collections.abc import Callable

import numpy as np

from wamprobe_core import Array, Trial, Values, View
from wamprobe_core.plugin import Curve, Result

Sums = Callable[[Trial, View], tuple[Array, Array]]
"""Gives one camera's numerators and denominators, both [C,K,S]."""


def by_camera(
    sums: Sums, reason: str = "no step is scored", weighted: bool = False
) -> Callable[[Trial], Result]:
    """A metric that is a ratio of sums in each context, and with `weighted` over contexts too.

    Cameras weigh the same, unless it is `weighted`.
    """

    def compute(trial: Trial) -> Result:
        parts = {view.camera: sums(trial, view) for view in trial.setup.views}
        stride = trial.setup.capabilities.stride
        steps = tuple(range(stride, trial.task.horizon + 1, stride))

        def values(top: Array, bottom: Array) -> Values:
            """From arrays [cameras,C,K,S]."""
            if weighted:
                top, bottom = top.sum(axis=0, keepdims=True), bottom.sum(axis=0, keepdims=True)

            def over(*axes: int) -> Array:
                shares = _ratio(top.sum(axis=axes), bottom.sum(axis=axes))
                return _ratio(np.nansum(shares, axis=0), np.isfinite(shares).sum(axis=0))

            has_steps = top.shape[3] == len(steps)
            return Values(
                over(2, 3),
                reason,
                weights=bottom.sum(axis=(0, 2, 3)) if weighted else None,
                curve=Curve("step", steps, over(2)) if has_steps else None,
                branches=over(3),
            )

        whole = values(*map(np.array, zip(*parts.values(), strict=True)))
        if len(parts) == 1:
            return whole
        return {"": whole} | {name: values(a[None], b[None]) for name, (a, b) in parts.items()}

    return compute


def _ratio(top: Array, bottom: Array) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0))
