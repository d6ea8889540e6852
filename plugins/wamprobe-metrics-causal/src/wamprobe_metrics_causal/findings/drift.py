"""`noop-drift`: under the no-op, the prediction moves where the truth does not."""

import numpy as np

from wamprobe import Array, Finding, Trial

from ..accuracy import noop_ends, paths
from ..effects import divide, dot
from ..spaces import STATES, WHOLE
from .support import Measured, ratio

_DRIFT = 0.13, 0.07
"""As a share of the true separation: the drift, and the least that its interval may reach."""


def measure(trial: Trial) -> dict[str, Array]:
    """[C]: the squared drift beyond the other branches' scatter, and the squared separation."""
    if trial.setup.lacks(["noop", "initial_state"]):
        return {}
    part, effects = paths(trial)[WHOLE], STATES.effects(trial)[WHOLE]
    predicted, true = noop_ends(trial, part)
    start = part.start(trial)
    move, true_move = predicted - start, true - start
    # Falling short of a true passive motion is an error, but no drift.
    squared = dot(true_move, true_move)
    covered = divide(dot(move, true_move), squared, squared > 0, 0.0).clip(0, 1)
    drift = move - covered[:, None] * true_move

    branches = trial.task.branches
    noop = trial.chunk.candidates.noop
    assert noop is not None
    errors = (part.predicted[:, :, -1] - part.true[:, :, -1])[np.arange(branches) != noop[:, None]]
    errors = errors.reshape(len(noop), branches - 1, -1)
    scatter = errors.var(axis=1, ddof=1).sum(axis=1) if branches > 2 else 0.0
    return {
        "excess": dot(drift, drift) - scatter,
        "separation": effects.true_separation**2 * effects.separated,
    }


def judge(measured: Measured) -> list[Finding]:
    if not measured:
        return []
    drift = ratio(measured["excess"], measured["separation"])
    if not drift.above(*np.square(_DRIFT)):
        return []
    size = drift.root()
    return [
        Finding(
            "noop-drift",
            f"Under the no-op it drifts by {size.value:.0%} of the true separation between "
            "branches, beyond any true motion and its own scatter.",
            {"drift over the true separation": size},
            check_next="Look for an offset in the normalisation of actions or states, and check "
            "that the training data holds steps in which the robot does nothing.",
        )
    ]
