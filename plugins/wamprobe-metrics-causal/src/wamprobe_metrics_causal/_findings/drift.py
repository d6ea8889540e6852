"""`noop-drift`: under the no-op, the prediction moves where the truth does not."""

import numpy as np

from wamprobe import Array, Finding, Trial

from .._accuracy import noop_ends, paths
from .._effects import divide, dot
from .._spaces import STATES, WHOLE
from .support import Measured, ratio

_DRIFT = 0.13, 0.07
"""As a share of the true separation: the drift, and the least that its interval may reach."""


def measure(trial: Trial) -> dict[str, Array]:
    """[C]: the squared drift beyond sampling noise, and the squared separation."""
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

    assert trial.chunk.candidates.noop is not None
    scatter = _scatter(part.predicted - part.true, trial.chunk.candidates.noop)
    return {
        "excess": dot(drift, drift) - scatter,
        "separation": effects.true_separation**2 * effects.separated,
    }


def _scatter(errors: Array, noop: Array) -> Array:
    """[C]: the variance of sampling noise, from `errors[C,K,S,D]`.

    Noise shows between the other branches or, where they share it, from step to step.
    """
    contexts, branches, steps, size = errors.shape
    variances = [np.zeros(contexts)]
    if branches > 2:
        others = errors[:, :, -1][np.arange(branches) != noop[:, None]]
        variances.append(others.reshape(contexts, -1, size).var(axis=1, ddof=1).sum(axis=1))
    if steps > 2:
        jitter = np.diff(errors[np.arange(contexts), noop], 2, axis=1)
        variances.append(dot(jitter, jitter).mean(axis=1) / 6)  # 1 + 4 + 1 times the variance.
    return np.asarray(np.max(variances, axis=0))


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
