"""Does the future follow the action? The same seven metrics on states, frames and latents."""

from collections.abc import Callable
from functools import partial

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, SetMetric, Trial, Values
from wamprobe_core.plugin import Features, Result

from ._association import RELABELLINGS, Association, content_key, p_value
from ._effects import ROUNDING, Effects, masked_mean, pairs
from ._groups import WHOLE
from ._spaces import FRAMES, LATENTS, STATES, Space

Measure = Callable[[Space, Trial, Effects], Values]
BLIND = ("copy-last", "action-agnostic")
_EXAMPLE_PRIORITY = {FRAMES: 30, LATENTS: 20, STATES: 10}


def blind_score(value: float) -> tuple[str, ...]:
    """The claims that both action-blind reference models score `value`."""
    return tuple(f"{model} = {value}" for model in BLIND)


def claims_without_states(card: MetricCard) -> tuple[str, ...]:
    """The card's reference orders that name only the oracle and the action-blind models."""
    return tuple(
        claim
        for claim in card.reference_order
        if all(side in ("oracle", *BLIND) or not side[0].isalpha() for side in claim.split())
    )


def card_in(space: Space, card: MetricCard) -> MetricCard:
    """The card of a metric on states, adapted to `space`."""
    return attrs.evolve(
        card,
        name=space.prefix + card.name,
        definition=card.definition.format(futures=space.noun),
        requires=(space.noun, *card.requires),
        version=space.version,
        family=space.noun.capitalize(),
        question="follows_action",
        misleads=f"{card.misleads} {space.caveat}".strip(),
        reference_order=card.reference_order if space is STATES else claims_without_states(card),
        headline=card.headline and space is STATES,
    )


def _dependence(space: Space, trial: Trial, effects: Effects) -> Values:
    return Values(np.minimum(1, effects.relative(effects.predicted_separation)), space.alike)


def _dependence_ratio(space: Space, trial: Trial, effects: Effects) -> Values:
    ratio = effects.relative(effects.predicted_separation)
    return Values(ratio, space.alike, weights=effects.true_separation)


def _where_testable(space: Space, effects: Effects, values: Array) -> Values:
    if effects.branches < 3:
        return Values(np.full(len(values), np.nan), "it needs at least three branches")
    return Values(np.where(effects.separated, values, np.nan), space.alike)


def _ads_effect(space: Space, trial: Trial, effects: Effects) -> Values:
    association = trial.shared(Association, effects)
    return _where_testable(space, effects, association.observed - association.expected)


def _ads_test(space: Space, trial: Trial) -> Features:
    effects = trial.shared(space.aligned_effects)[WHOLE]
    association = trial.shared(Association, effects)
    sides = space.finals(trial, trial.predicted), space.true_finals(trial)
    finals = [list(side.values()) for side in sides]
    predicted, true = (np.sum([content_key(part) for part in side], axis=0) for side in finals)
    # The prediction only breaks ties, so all samples of a context are relabelled together.
    order = np.lexsort((predicted, content_key(trial.query.actions), true))
    observed = _where_testable(space, effects, association.observed)
    rows = association.null(order, *finals)
    rows[:, 0] = observed.values
    return Features(rows, observed.reason)


def _direction(space: Space, trial: Trial, effects: Effects) -> Values:
    return Values(effects.direction(), space.alike)


def _gain(space: Space, trial: Trial, effects: Effects) -> Values:
    gain, weights = effects.gain()
    return Values(gain, space.alike, weights=weights)


def identification(effects: Effects, noop: Array | None, alike: str) -> Values:
    """The share of effects that point the right way, without the pairs of `noop[C]`."""
    counted, (first, second) = effects.counted, pairs(effects.branches)
    if noop is not None:
        counted = counted & (first != noop[:, None]) & (second != noop[:, None])
    credit = 0.5 * (effects.cosines > ROUNDING) + 0.5 * (effects.cosines >= -ROUNDING)
    reasons = np.array([alike, "only pairs with the no-op differ"], dtype=object)
    return Values(masked_mean(credit, counted), reasons[effects.separated.astype(int)])


def _identification(space: Space, trial: Trial, effects: Effects) -> Values:
    return identification(effects, trial.chunk.candidates.noop, space.alike)


def _per_part(measure: Measure, space: Space, trial: Trial) -> Result:
    effects = trial.shared(space.aligned_effects if measure is _ads_effect else space.effects)
    return space.report(trial, effects, partial(measure, space, trial), every=measure is _gain)


_EXACT = "oracle = 1", "appearance-corrupted = 1"
_card = partial(MetricCard, requires=())
_DEPENDENCE = _card(
    name="action_dependence",
    definition="How far the predicted {futures} spread over the actions, as a share of the true "
    "spread. Spread is the mean distance between the final {futures} of two branches. At most 1.",
    range=(0, 1),
    direction="higher",
    misleads="Futures can differ and all be wrong, or differ through sampling noise alone.",
    reference_order=(*_EXACT, "wrong-direction = 1", *blind_score(0)),
    headline=True,
)
_RATIO = attrs.evolve(
    _DEPENDENCE,
    name="action_dependence_ratio",
    definition="The spread of the predicted {futures} over the true spread, not clipped. Spread "
    "is the mean distance between the final {futures} of two branches.",
    range=(0, None),
    direction="one",
    headline=False,
    interval="unbounded",
    aggregation="ratio of sums over contexts",
)
_ADS_EFFECT = _card(
    name="ads_effect",
    definition="Association of predicted with true final {futures}, beyond chance. It is the RV "
    "coefficient (the cosine of their centred Gram matrices over the branches) minus its mean "
    "over all relabellings of the branches, and 0 if the predictions do not differ. Higher is "
    "stronger evidence.",
    range=(-1, 1),
    direction="none",
    misleads="It shows association, not accuracy: the oracle need not score best, so it is never "
    "ranked or gated on. A reversed model passes, and it has no power where all true futures "
    "are equally far apart.",
    reference_order=blind_score(0),
)
_ADS_P_VALUE = _card(
    name="ads_p_value",
    definition="One permutation test of whether the predicted {futures} depend on the action. The "
    f"statistic is the RV coefficient summed over contexts; the null relabels the branches within "
    f"each context, {RELABELLINGS} times. The smallest value is {1 / (RELABELLINGS + 1)}.",
    range=(0, 1),
    direction="lower",
    misleads="It gives no effect size, and is coarse with few contexts and branches.",
    reference_order=(*blind_score(1), "oracle > copy-last", "wrong-direction > copy-last"),
    interval="none",
    aggregation="one test over all contexts",
)
_DIRECTION = _card(
    name="effect_direction",
    definition="Whether changing the action changes the final {futures} the right way. It is the "
    "mean cosine between the predicted and the true difference, over pairs of branches that "
    "truly differ; a predicted difference of zero counts as 0.",
    range=(-1, 1),
    direction="higher",
    misleads="It ignores the size of the effect.",
    reference_order=(
        *("oracle = 1", "appearance-corrupted = 1", "oracle > noisy", "noisy > copy-last"),
        *(*blind_score(0), "0 > wrong-direction"),
    ),
    headline=True,
)
_GAIN = _card(
    name="effect_gain",
    definition="The factor by which the predicted {futures} scale the true effect of an action. "
    "It is the least-squares slope of predicted on true differences between branches, which "
    "sampling noise does not inflate. Where episodes end, a pair is compared at the last step that "
    "both reach. Groups in different units each count as a share of their true range.",
    range=(None, None),
    direction="one",
    misleads="Large effects dominate it.",
    reference_order=(*_EXACT, *blind_score(0), "copy-last > wrong-direction"),
    interval="unbounded",
    aggregation="ratio of sums over contexts",
)
_IDENTIFICATION = _card(
    name="branch_identification",
    definition="How often the predicted {futures} tell two actions apart the right way round. It "
    "is the share of pairs of branches whose predicted difference has a positive cosine with the "
    "true one, with half credit at 0. Pairs with the no-op are left out, and chance is 0.5.",
    range=(0, 1),
    direction="higher",
    misleads="It reaches 1 long before the predictions are accurate.",
    reference_order=(
        *_EXACT,
        "noisy > copy-last",
        *blind_score(0.5),
        "copy-last > wrong-direction",
    ),
)


def metrics(space: Space) -> list[Metric | SetMetric]:
    def each_part(card: MetricCard, measure: Measure, priority: int = 0) -> Metric:
        compute = partial(_per_part, measure, space)
        return Metric(card_in(space, card), compute, space.skip, example_priority=priority)

    test_card = card_in(space, _ADS_P_VALUE)
    return [
        each_part(_DEPENDENCE, _dependence),
        each_part(_RATIO, _dependence_ratio),
        each_part(_ADS_EFFECT, _ads_effect),
        SetMetric(test_card, partial(_ads_test, space), p_value, space.skip, summed=True),
        each_part(_DIRECTION, _direction, _EXAMPLE_PRIORITY[space]),
        each_part(_GAIN, _gain),
        each_part(_IDENTIFICATION, _identification),
    ]
