"""Does a model follow the action, where only one future was recorded?"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Reader, Setup, Trial, Values
from wamprobe_core.plugin import PREDICTION
from wamprobe_metrics_causal.plugin import WHOLE, masked_mean, through_reader, without_doubted

from ._effects import BORROWED, NO_SOURCE, Positions, body

_TIE = 1e-6
_BLIND = ("copy-last", "action-agnostic")
_EFFECT = (
    "The predicted effect is the robot's final position under another window's actions, minus that "
    "under the logged ones. The true effect comes from a linear regression, over the log, of a "
    "window's move on its actions, controlling for its state, its recent motion and its recent "
    "actions. A reader is expected to find the same share of the difference between the two "
    "windows' recorded moves as the actions have in the states, or all of it without states."
)
FIT = "recording"
"""The name of the reference value for the direction: the cosine that a right model can reach."""
_GAIN = MetricCard(
    name="borrowed_effect_gain",
    family="Logs",
    question="follows_action",
    definition="The factor by which the predicted {futures} scale the effect of borrowed actions. "
    f"It is the least-squares slope of predicted on true effects. {_EFFECT} Each arm and camera "
    "also has its own value, and the interval includes the regression's uncertainty.",
    requires=("borrowed", "action_conditioned"),
    range=(None, None),
    direction="one",
    misleads="It takes the same actions to have the same effect from any start, which contact and "
    "joint limits break. Actions that answer a disturbance within the window bias the regression. "
    "It says nothing of objects.",
    reference_order=tuple(f"{model} = 0" for model in _BLIND),
    interval="unbounded",
    aggregation="ratio of sums over windows, with the episode as the sample",
    headline=True,
    version=2,
)
_DIRECTION = attrs.evolve(
    _GAIN,
    name="borrowed_effect_direction",
    definition="Whether borrowed actions change the predicted {futures} the right way. It is the "
    f"mean cosine between predicted and true effects, and 0 where none is predicted. {_EFFECT} "
    f"The mark `{FIT}` is the cosine that a right model can reach, given how well that fits.",
    range=(-1, 1),
    direction="higher",
    misleads=f"It ignores the size of the effect. {_GAIN.misleads}",
    interval="bounded",
    aggregation="mean over windows, with the episode as the sample",
)
_PREFERENCE = attrs.evolve(
    _DIRECTION,
    name="logged_action_preference",
    question=None,
    definition="How often the logged actions give the better {futures}. It is the share of "
    "borrowed branches whose squared error over all steps, against the one true future, is larger "
    "than the logged branch's. Ties count half, so chance is 0.5.",
    range=(0, 1),
    misleads="A model that knows the demonstrator's move, and that other actions only disturb, "
    "scores 1. Only the borrowed effect shows that it ignores the action.",
    reference_order=tuple(f"{model} = 0.5" for model in _BLIND),
    headline=False,
    version=1,
)


def _gain(found: Positions) -> dict[str, Values]:
    parts = {}
    for name, part in found.comparisons.items():
        gains, weights = part.effects.gain()
        example = None if name else partial(_example, found.source)
        parts[name] = Values(gains, part.reasons, weights, margin=part.margin, example=example)
    return parts


def _example(trial: Trial, row: int) -> dict[str, Array]:
    """For the report: a context's borrowed actions that differ most, and the answer to them."""
    actions, answers = trial.chunk.borrowed.actions[row], BORROWED(trial).arrays()
    gaps = np.abs(actions - trial.query.actions[row]).sum(axis=1)
    at = [np.argsort(gaps, axis=0).argsort(axis=0).sum(axis=1).argmax()]  # Columns count alike.
    shown = {key: a[row, at] for key, a in answers.items() if key.startswith(("states", "frames"))}
    shown |= {"actions": actions[at], "branches": np.zeros(1, int)}
    return {f"borrowed.{key}": array for key, array in shown.items()}


def _direction(found: Positions) -> Values:
    whole = found.comparisons[WHOLE]
    attainable = Values(whole.attainable, whole.reasons)
    return Values(whole.effects.direction(), whole.reasons, marks={FIT: attainable})


def _position_preference(found: Positions) -> Values:
    trial = found.trial
    columns = trial.task.columns(g for g in trial.task.position_groups if g in trial.setup.groups)
    errors = _squared_errors(found.paths[..., columns], trial.true_states[..., columns])
    return without_doubted(_preference(found.source, errors), found.doubts())


def _frame_preference(trial: Trial) -> Values:
    answers, true = (trial.predicted, BORROWED(trial)), trial.true_frames.items()
    errors: Any = [sum(_squared_errors(a.frames[c], clips) for c, clips in true) for a in answers]
    return _preference(trial, np.hstack(errors))


def _latent_preference(trial: Trial) -> Values:
    answers: Any = trial.predicted, BORROWED(trial)
    errors = [_squared_errors(answer.latents, trial.true_latents) for answer in answers]
    return _preference(trial, np.hstack(errors))


def _preference(trial: Trial, errors: Array) -> Values:
    """The share of borrowed branches whose `errors[C,K]` exceed that of the first, logged one."""
    borrowed = trial.chunk.borrowed
    counted = (borrowed.lenders >= 0) & (borrowed.actions != trial.query.actions).any(axis=(2, 3))
    excess, tie = errors[:, 1:] - errors[:, :1], _TIE * errors.max(axis=1, keepdims=True)
    credit = np.where(np.abs(excess) <= tie, 0.5, np.heaviside(excess, 0))
    return Values(masked_mean(credit, counted), NO_SOURCE)


def _squared_errors(predicted: Array, true: Array) -> Array:
    """Sums [C,K] for `predicted[C,K,S,...]` and `true[C,1,S,...]`, one branch at a time."""
    errors = np.zeros(predicted.shape[:2])
    for context, branch in np.ndindex(errors.shape):
        own, other = predicted[context, branch].reshape(1, -1), true[context, 0].reshape(1, -1)
        if own.dtype == other.dtype == np.uint8:
            import cv2  # On frames it is over ten times as fast as NumPy.

            errors[context, branch] = cv2.norm(own, other, cv2.NORM_L2SQR)
        else:
            errors[context, branch] = np.square(np.subtract(own, other, dtype=float)).sum()
    return errors


def metrics(readers: Sequence[Reader]) -> Iterator[tuple[tuple[str, ...], Metric]]:
    """Each metric, with the packs that it belongs to besides `logs`."""
    measures = (_GAIN, _gain), (_DIRECTION, _direction), (_PREFERENCE, _position_preference)
    for card, measure in measures:
        plain = _metric(card, "", "states", partial(_on_positions, None, measure))
        yield ("causal", "state"), attrs.evolve(plain, skip=partial(_lacks_body, None))
        for reader in readers:
            read = through_reader(reader, attrs.evolve(plain, skip=partial(_lacks_body, reader)))
            read_card = attrs.evolve(read.card, family=card.family, headline=card.headline)
            # Only doubts about the body count, as the objects enter none of these metrics.
            compute = partial(_on_positions, reader, measure)
            yield (reader.name,), attrs.evolve(read, card=read_card, compute=compute)
    yield ("causal", "pixel-causal"), _metric(_PREFERENCE, "pixel_", "frames", _frame_preference)
    yield ("causal", "latent"), _metric(_PREFERENCE, "latent_", "latents", _latent_preference)


def _metric(card: MetricCard, prefix: str, futures: str, compute: Callable[[Trial], Any]) -> Metric:
    card = attrs.evolve(
        card,
        name=prefix + card.name,
        definition=card.definition.format(futures=futures),
        requires=(*card.requires, futures),
    )
    return Metric(card, compute, needs=(PREDICTION, BORROWED))


def _on_positions(reader: Reader | None, measure: Callable[[Positions], Any], trial: Trial) -> Any:
    return measure(trial.shared(Positions, reader))


def _lacks_body(reader: Reader | None, setup: Setup) -> str | None:
    if not (groups := body(setup.task, reader)):
        return "no group is known to be the robot's body"
    if missing := [group.name for group in groups if group not in setup.groups]:
        return f"the model does not predict the robot's body, the group {missing[0]!r}"
    return setup.lacks(["initial_state"])
