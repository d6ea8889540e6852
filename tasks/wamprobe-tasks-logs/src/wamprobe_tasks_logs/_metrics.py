"""Does a model follow the action, where only one future was recorded?"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Reader, Trial, Values
from wamprobe_core.plugin import PREDICTION
from wamprobe_metrics_causal.plugin import decoding

from ._spaces import BORROWED, FRAMES, LATENTS, NO_LENDER, Positions, Space

_TIE = 1e-6
_BLIND = ("copy-last", "action-agnostic")
_EFFECT = (
    "The predicted effect is the difference between the robot's displacement under another "
    "window's actions and under the logged ones. The true effect is that window's recorded "
    "displacement minus this one's."
)
_GAIN = MetricCard(
    name="borrowed_effect_gain",
    family="Logs",
    question="follows_action",
    definition="The factor by which the predicted {futures} scale the effect of borrowed actions. "
    f"It is the least-squares slope of predicted on true effects. {_EFFECT}",
    requires=("borrowed", "action_conditioned"),
    unit="",
    range=(None, None),
    direction="one",
    misleads="It takes the same actions to move the robot alike from another start. Momentum, "
    "contact and joint limits break that, and lower a right model's value. It says nothing of "
    "objects.",
    reference_order=tuple(f"{model} = 0" for model in _BLIND),
    interval="unbounded",
    aggregation="ratio of sums over windows, with the episode as the sample",
    headline=True,
)
_DIRECTION = attrs.evolve(
    _GAIN,
    name="borrowed_effect_direction",
    definition="Whether borrowed actions change the predicted {futures} the right way. It is the "
    f"mean cosine between predicted and true effects, and 0 where none is predicted. {_EFFECT}",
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
)


def _gain(space: Positions, trial: Trial) -> Values:
    effects = space.effects(trial)
    true = effects.true * effects.counted[..., None]
    weights = np.square(true).sum(axis=(1, 2))
    slopes = _divide((effects.predicted * true).sum(axis=(1, 2)), weights)
    return Values(slopes, effects.reasons, weights)


def _direction(space: Positions, trial: Trial) -> Values:
    effects = space.effects(trial)
    predicted, true = (np.linalg.norm(e, axis=-1) for e in (effects.predicted, effects.true))
    cosines = _divide((effects.predicted * effects.true).sum(axis=-1), predicted * true).clip(-1, 1)
    cosines = np.where(effects.counted & (predicted > effects.zero), cosines, 0)
    return Values(_divide(cosines.sum(axis=1), effects.counted.sum(axis=1)), effects.reasons)


def _preference(space: Space, trial: Trial) -> Values:
    errors, borrowed = space.errors(trial), trial.chunk.borrowed
    differs = (borrowed.actions != trial.query.actions).any(axis=(2, 3))
    counted = (borrowed.lenders >= 0) & differs
    excess, tie = errors[:, 1:] - errors[:, :1], _TIE * errors.max(axis=1, keepdims=True)
    credit = np.where(np.abs(excess) <= tie, 0.5, np.heaviside(excess, 0))
    reasons = np.where(counted.any(axis=1), "the reader cannot trust its reading", NO_LENDER)
    return Values(_divide((credit * counted).sum(axis=1), counted.sum(axis=1)), reasons)


def _divide(top: Array, bottom: Array) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0))


def metrics(readers: Sequence[Reader]) -> Iterator[tuple[tuple[str, ...], Metric]]:
    """Each metric, with the packs that it shares with the others of its space."""
    for reader in (None, *readers):
        space, packs = Positions.of(reader), (reader.name,) if reader else ("causal", "state")
        for card, measure in ((_GAIN, _gain), (_DIRECTION, _direction), (_PREFERENCE, _preference)):
            metric = _metric(space, card, partial(measure, space))
            yield packs, _through(reader, metric) if reader else metric
    for pack, raw in (("pixel-causal", FRAMES), ("latent", LATENTS)):
        yield ("causal", pack), _metric(raw, _PREFERENCE, partial(_preference, raw))


def _metric(space: Space, card: MetricCard, compute: Callable[[Trial], Values]) -> Metric:
    card = attrs.evolve(
        card,
        name=space.prefix + card.name,
        definition=card.definition.format(futures=space.noun),
        requires=(*card.requires, *space.requires),
    )
    return Metric(card, compute, space.skip, (PREDICTION, BORROWED))


def _through(reader: Reader, metric: Metric) -> Metric:
    card = attrs.evolve(
        metric.card,
        definition=f"{metric.card.definition} {reader.method}".strip(),
        misleads=f"{metric.card.misleads} {reader.caveat}".strip(),
        version=metric.card.version + reader.version - 1,
    )
    needs = (*metric.needs, decoding(reader))
    return attrs.evolve(metric, card=card, needs=needs, on_request=reader.on_request)
