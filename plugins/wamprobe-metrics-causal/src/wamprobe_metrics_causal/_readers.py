"""The metrics of states, on the positions that any reader finds in frames or latents."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Reader, SetMetric, Setup, Trial, Values
from wamprobe_core.plugin import DecodedTrial, Features

from . import _accuracy, _dependence, _ranking
from ._spaces import STATES, WHOLE

_MET_BY_READING = {"states", "initial_state", "ranking"}
_EXAMPLE_PRIORITY = 25
"""Read paths show more than latents do, and less than frames."""
_EXACT = {"oracle", *_dependence.BLIND}
"""Reference models whose frames are true ones or still ones, so that any reader agrees on them."""


def metrics(reader: Reader) -> list[Metric | SetMetric]:
    """Every metric that suits the reader, under its prefix."""
    plain = [*_dependence.metrics(STATES), *_accuracy.POSITION_METRICS]
    if reader.unit == "position":
        plain += _ranking.METRICS
    return [_through(reader, m) for m in plain if m.card.name in (reader.metrics or [m.card.name])]


def _through(reader: Reader, metric: Metric | SetMetric) -> Metric | SetMetric:
    changes: dict[str, Any] = {
        "card": _card(reader, metric.card),
        "skip": partial(_skip, reader, metric),
        "needs": (reader.need,),
        "on_request": reader.on_request,
    }
    if isinstance(metric, SetMetric):
        features = partial(_trusted, reader, metric.card, metric.features)
        return attrs.evolve(metric, features=features, **changes)
    compute = partial(_trusted, reader, metric.card, metric.compute)
    if reader.unit != "position" or metric.card.name != "state_fde":
        return attrs.evolve(metric, compute=compute, example_priority=0, **changes)
    shown = partial(_with_example, reader, compute)
    return attrs.evolve(metric, compute=shown, example_priority=_EXAMPLE_PRIORITY, **changes)


def _with_example(
    reader: Reader, compute: Callable[[Trial], dict[str, Any]], trial: Trial
) -> dict[str, Any]:
    """The metric, with the read paths [K,S,D] for the report. They are NaN where in doubt."""
    seen, parts = reader.trial(trial), compute(trial)

    def example(row: int) -> dict[str, Array]:
        assert seen.predicted.states is not None
        read = seen.predicted.states[row]
        paths = np.full((*read.shape[:2], trial.task.state_size), np.nan)
        columns = seen.task.columns(
            g for g in seen.task.state_groups if not seen.doubts[g.name][row]
        )
        paths[..., columns] = read[..., columns]
        return {"read_states": paths}

    return parts | {WHOLE: attrs.evolve(parts[WHOLE], example=example)}


def _card(reader: Reader, card: MetricCard) -> MetricCard:
    claims = [claim for claim in card.reference_order if _holds_for_readers(card, claim)]
    definition = card.definition.removesuffix(_ranking.SCORES).strip()
    scores = "Scores are the task's scorer on the read states. " * ("ranking" in card.requires)
    return attrs.evolve(
        card,
        name=f"{reader.name}_{card.name}",
        definition=f"{definition.replace('states', 'positions')} {scores}{reader.method}".strip(),
        requires=(*reader.requires, *(r for r in card.requires if r not in _MET_BY_READING)),
        unit=reader.unit if card.unit == "position" else card.unit,
        misleads=f"{card.misleads} {reader.caveat}".strip(),
        reference_order=tuple(claims),
        headline=False,
        version=card.version + reader.version - 1,
        family=reader.family or reader.name.capitalize(),
    )


def _holds_for_readers(card: MetricCard, claim: str) -> bool:
    better, relation, worse = claim.split()
    if "ranking" in card.requires and "oracle" in claim and relation == "=":
        return False  # The true returns are not read, so the reader's own error shows.
    return all(side in _EXACT or not side[0].isalpha() for side in (better, worse))


def _skip(reader: Reader, metric: Metric | SetMetric, setup: Setup) -> str | None:
    if reason := reader.skip(setup):
        return reason
    if "initial_state" in metric.card.requires and not reader.sees_start(setup):
        return "the truth holds no initial frame to read"
    if "ranking" in metric.card.requires and (
        reason := setup.lacks(["scorer"]) or reader.cannot_score(setup)
    ):
        return reason
    return metric.skip_reason(reader.setup(setup))


def _trusted(
    reader: Reader, card: MetricCard, compute: Callable[[Trial], Any], trial: Trial
) -> dict[str, Any]:
    """The metric on the read positions, null wherever the reader doubts what it rests on."""
    seen = reader.trial(trial)
    doubts = seen.doubts
    if "ranking" in card.requires:
        scored = [doubts[name] for name in trial.task.scored_groups if name in doubts]
        doubts = {WHOLE: _first(scored or [doubts[WHOLE]])}

    def parts_of(judged: Trial) -> dict[str, Any]:
        result = compute(judged)
        parts = result if isinstance(result, Mapping) else {WHOLE: result}
        return {
            suffix: attrs.evolve(_without(part, doubts[suffix]), basis=reader.basis(trial.setup))
            for suffix, part in parts.items()
        }

    parts = parts_of(seen)
    if "frames" in reader.requires or trial.setup.lacks(["latents"]) or card.interval == "none":
        return parts
    marks = {name: parts_of(mark) for name, mark in seen.shared(_marks).items()}
    return {
        suffix: attrs.evolve(part, marks={name: mark[suffix] for name, mark in marks.items()})
        for suffix, part in parts.items()
    }


def _marks(seen: DecodedTrial) -> dict[str, Trial]:
    """No reference model gives latents, but it is known how these two would be read."""
    true = seen.true_states
    marks = {"oracle": true}
    if "initial_state" in seen.task.provides:
        marks["copy-last"] = np.broadcast_to(seen.chunk.contexts.state[:, None, None], true.shape)
    return {name: seen.instead(states) for name, states in marks.items()}


def _first(doubts: list[Array]) -> Array:
    return np.array([next(filter(None, texts), "") for texts in zip(*doubts, strict=True)], object)


def _without(part: Values | Features, doubts: Array) -> Values | Features:
    doubted = doubts != ""

    def blanked(values: Array) -> Array:
        return np.where(doubted, np.nan, values.T).T

    reason = np.where(doubted, doubts, part.reason)
    if isinstance(part, Features):
        return attrs.evolve(part, rows=blanked(part.rows), reason=reason)
    curve = part.curve and attrs.evolve(part.curve, values=blanked(part.curve.values))
    return attrs.evolve(part, values=blanked(part.values), reason=reason, curve=curve)
