"""`latent-scale` and `reward-scale`, and `collapsed-latents` for latents without any scale."""

from functools import partial

import attrs
import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Trial
from wamprobe_core.plugin import format_number
from wamprobe_metrics_causal import plugin as causal

from . import _cards as cards
from ._evidence import NEGLIGIBLE, Cause, Correction, exceeds, mean, shown, simplest, try_correction

_VALUES = 256
"""At most this many values of a latent are compared."""
_COLLAPSED = 0.5
"""Latents are collapsed if this share of the pairs of different futures is encoded alike."""


def _errors(predicted: Array, true: Array) -> Array:
    return np.asarray(np.nansum(np.square(predicted - true).reshape(len(predicted), -1), axis=1))


def _lines(case: Case, baseline: Array) -> list[Correction[str]]:
    """The corrections by a factor, an offset and both. Each is named by what it undoes."""
    predicted, true = case.measured["predicted"], case.measured["true"]

    def undone(has_factor: bool, has_offset: bool, rows: Array) -> tuple[str, Array]:
        own, centre = predicted[rows].ravel(), mean(true[rows].ravel()) if has_offset else 0
        centred, factor, offset, words = true[rows].ravel() - centre, 1.0, 0.0, "the true ones"
        if has_factor:
            factor = np.nansum(own * centred) / (np.nansum(centred**2) or np.inf)
            words = f"{format_number(factor)} times {words}"
        if has_offset:
            offset = mean(own) - factor * centre
            words += f" {'plus' if offset > 0 else 'minus'} {format_number(abs(offset))}"
        return words, _errors((predicted - offset) / (factor or 1), true)

    fits = (partial(undone, *parts) for parts in [(True, False), (False, True), (True, True)])
    return [try_correction(case, _errors(predicted, true), fit, baseline) for fit in fits]


def _measure_rewards(trial: Trial) -> dict[str, Array]:
    """[C,K,S] per step of the simulator, and NaN after the episode's end."""
    predicted, true = trial.predicted.rewards, trial.chunk.truth.rewards
    assert predicted is not None and true is not None
    stride = trial.model.capabilities.stride
    sides = {"predicted": predicted, "true": true.reshape(*predicted.shape, stride).sum(axis=3)}
    return {key: np.where(trial.scored, side / stride, np.nan) for key, side in sides.items()}


def _judge_rewards(case: Case) -> list[Finding]:
    predicted, true = case.measured["predicted"], case.measured["true"]
    baseline, stride = _errors(true, np.array(mean(true.ravel()))), case.setup.capabilities.stride
    with np.errstate(over="ignore"):
        restored = _errors(np.sign(predicted) * np.expm1(abs(predicted) * stride) / stride, true)
    tried = _lines(case, baseline)
    if np.isfinite(restored.sum()):
        members = {"the symlog of the true ones": restored}
        tried.insert(1, try_correction(case, _errors(predicted, true), members, baseline))
    if not (found := simplest(tried)):
        return []
    cause = Cause(cards.REWARD_SCALE, f"Its rewards are {found.choice}.", "Undoing that")
    return [found.finding(cause, of=" of its rewards")]


def _measure_latents(trial: Trial) -> dict[str, Array]:
    """Some values [C,K,2,F] of the first and the last step, and whether they are collapsed [C]."""
    assert trial.predicted.latents is not None
    measured = {}
    for key, latents in ("predicted", trial.predicted.latents), ("true", trial.true_latents):
        ends = latents[:, :, [0, -1]].reshape(*latents.shape[:2], 2, -1)
        measured[key] = ends[..., :: -(-ends.shape[3] // _VALUES)].astype(float)
    return measured | {"alike": _alike(trial)}


def _alike(trial: Trial) -> Array:
    """[C]: of the pairs of branches that truly end differently, the share with the same latent."""
    if trial.task.branches < 2 or not (trial.setup.views or trial.task.state_groups):
        return np.full(len(trial.chunk), np.nan)
    inputs = trial.true_frames.values() if trial.setup.views else [trial.true_states]
    first, second = np.triu_indices(trial.task.branches, 1)
    ends = np.concatenate([x[:, :, -1].reshape(*x.shape[:2], -1) for x in inputs], axis=-1)
    different = ~np.isclose(ends[:, first], ends[:, second], rtol=NEGLIGIBLE**2).all(axis=2)
    latents = trial.true_latents[:, :, -1].reshape(*ends.shape[:2], -1)
    apart, size = causal.length(latents[:, first] - latents[:, second]), causal.length(latents)
    alike = apart <= NEGLIGIBLE**2 * size.max(axis=1, keepdims=True)
    return causal.masked_mean(alike.astype(float), different)


def _judge_latents(case: Case) -> list[Finding]:
    if exceeds(case, _COLLAPSED, alike := case.measured["alike"], share=True):
        text = (
            f"It encodes {mean(alike):.0%} of the pairs of different true futures alike, so its "
            "latents cannot show what an action does."
        )
        evidence = {"that share": shown(case, alike, share=True)}
        card = cards.COLLAPSED_LATENTS
        if case.setup.capabilities.states:  # Then the verdict does not rest on its latents.
            card = attrs.evolve(card, limits={})
        return [Finding(card, text, evidence, "latents")]
    true = case.measured["true"]
    baseline = 2 * _errors(true[:, :, -1], true[:, :, 0])
    found = simplest(_lines(case, baseline)) if case.setup.capabilities.matches_encoder else None
    if not found:
        return []
    cause = Cause(cards.LATENT_SCALE, f"Its latents are scaled: {found.choice}.", "Undoing that")
    return [found.finding(cause, "latents")]


REWARDS = Diagnosis(_judge_rewards, _measure_rewards, requires=("rewards",))
LATENTS = Diagnosis(_judge_latents, _measure_latents, requires=("latents",), contexts=256)
