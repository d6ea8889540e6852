"""`latent_error`: a latent model's error in its own space, relative to predicting no change."""

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Setup, Trial, Values
from wamprobe_core.plugin import PREDICTION, Need, hold_last
from wamprobe_metrics_causal.plugin import as_shares, at_end, lacks_true_latents, masked_actions

_ROUNDING = 1e-5
"""A change below this share of a latent's length counts as zero."""


def _skip(setup: Setup) -> str | None:
    if not setup.encodes:
        return "it needs encode(), to know the latent of the start"
    if setup.encodes_frames and setup.task.recorded:
        return setup.lacks(["initial_frame"]) or lacks_true_latents(setup)
    return lacks_true_latents(setup)


def _unchanged(trial: Trial) -> Array:
    """Latents [C,K,S,...] of a future in which nothing changes."""
    chunk, setup = trial.chunk, trial.setup
    now = {"observations": chunk.contexts.observation}
    if setup.encodes_frames:
        now = {view.camera: chunk.history_frames(view)[:, -1] for view in setup.views}
    # A whole clip, since an encoder may look across time.
    steps = trial.true_latents.shape[2]
    held = {key: start[:, None, None].repeat(steps, axis=2) for key, start in now.items()}
    names = np.full((len(chunk), 1), "unchanged")
    # A recurrent encoder gets the actions too, and would move with any but the no-op's.
    actions = trial.query.actions if chunk.candidates.noop is None else masked_actions(trial)
    query = attrs.evolve(trial.query, actions=actions[:, :1], names=names)
    latents = np.broadcast_to(trial.model.encode(query, held), trial.true_latents.shape)
    return hold_last(latents, trial.scored)


_UNCHANGED = Need(_unchanged)


def _distances(latents: Array, others: Array) -> Array:
    """[C,K,S]"""
    each = ((own - other.astype(np.float64)) for own, other in zip(latents, others, strict=True))
    return np.array([np.linalg.norm(d.reshape(*d.shape[:2], -1), axis=-1) for d in each])


def _error(trial: Trial) -> Values:
    assert trial.predicted.latents is not None
    true, unchanged = trial.true_latents, _UNCHANGED(trial)
    change = _distances(true, unchanged)
    size = _distances(unchanged[:, :1, -1:], np.zeros(len(true)))
    divisor = at_end(trial, change).values
    divisor = np.where(divisor > _ROUNDING * size[:, 0, 0], divisor, np.nan)

    def relative(errors: Array) -> Values:
        return as_shares(at_end(trial, errors), divisor, "the true latents do not change")

    marks = {"oracle": relative(0 * change), "copy-last": relative(change)}
    return attrs.evolve(relative(_distances(true, trial.predicted.latents)), marks=marks)


ERROR = Metric(
    MetricCard(
        name="latent_error",
        family="Latents",
        question="accurate",
        definition="The error of the predicted latents, as a share of the error of predicting no "
        "change. Both are distances to the model's own encoding of the true future at the last "
        "step, averaged over branches. The curve has each step's error over the same divisor.",
        requires=("latents",),
        unit="",
        range=(0, None),
        direction="lower",
        misleads="An encoder that is blind to the object can score well, and values do not compare "
        "between encoders.",
        reference_order=("oracle = 0", "copy-last = 1"),
        interval="unbounded",
        aggregation="ratio of sums over contexts",
    ),
    _error,
    _skip,
    (PREDICTION, _UNCHANGED),
)
