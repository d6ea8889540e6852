"""Any metric of states, on the positions that a reader finds in frames or latents."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Reader, SetMetric, Setup, Trial, Values
from wamprobe_core.plugin import Features, Need, Result

from . import _accuracy, _dependence, _ranking, _samples
from ._decoded import DecodedTrial, decode, decoded_setup, decoding
from ._groups import WHOLE
from ._spaces import STATES

_MET_BY_READING = {"states", "initial_state", "ranking"}
_EXAMPLE_PRIORITY = 25
"""As examples, read paths rank above latents and below frames."""
M = TypeVar("M", bound=Metric | SetMetric)
P = TypeVar("P", bound=Values | Features)


def metrics(reader: Reader) -> list[Metric | SetMetric]:
    """Every metric of this pack that suits the reader, under its prefix."""
    plain: list[Any] = [*_dependence.metrics(STATES), *_accuracy.POSITION_METRICS]
    if reader.unit == "position":
        plain += _ranking.METRICS
    suited = [m for m in plain if reader.metrics is None or m.card.name in reader.metrics]
    suited += [m for m in _samples.METRICS if m is not _samples.FLOOR or reader.unit == "position"]
    return [through_reader(reader, metric) for metric in suited]


def through_reader(reader: Reader, metric: M) -> M:
    """A metric of states as the reader's. It gets the `DecodedTrial`, and is null where doubted."""
    changes: dict[str, Any] = {
        "card": _card(reader, metric.card),
        "skip": partial(_skip, reader, metric),
        "needs": (*metric.needs, decoding(reader)),
        "on_request": reader.on_request,
        "per_sample": metric.per_sample and Need(_on_decoded, (reader, metric.per_sample)),
    }
    if isinstance(metric, SetMetric):
        changes["features"] = partial(_trusted, reader, metric)
    elif reader.unit == "position" and metric.card.name == "state_fde":
        changes["compute"] = partial(_with_example, reader, metric)
        changes["example_priority"] = _EXAMPLE_PRIORITY
    else:
        changes |= {"compute": partial(_trusted, reader, metric), "example_priority": 0}
    return attrs.evolve(metric, **changes)


def _on_decoded(trial: Trial, reader: Reader, work: Callable[[Trial], Any]) -> Any:
    return work(decode(reader, trial))


def _with_example(reader: Reader, metric: Metric | SetMetric, trial: Trial) -> Result:
    """The metric, with the read paths [K,S,D] for the report. They are NaN where in doubt."""
    decoded, parts = decode(reader, trial), _trusted(reader, metric, trial)

    def example(row: int) -> dict[str, Array]:
        assert decoded.predicted.states is not None
        read = decoded.predicted.states[row]
        paths = np.full((*read.shape[:2], trial.task.state_size), np.nan)
        trusted = (g for g in decoded.task.state_groups if not decoded.doubts[g.name][row])
        columns = decoded.task.columns(trusted)
        paths[..., columns] = read[..., columns]
        return {"read_states": paths}

    return parts | {WHOLE: attrs.evolve(parts[WHOLE], example=example)}


def _card(reader: Reader, card: MetricCard) -> MetricCard:
    claims = _dependence.claims_without_states(card)
    definition = (
        card.definition.removesuffix(_ranking.SCORES).strip().replace("states", "positions")
    )
    if "ranking" in card.requires:
        definition += " Scores are the task's scorer on the read states."
        # The true returns are not read, so the reader's own error shows even for the oracle.
        claims = tuple(claim for claim in claims if not claim.startswith("oracle ="))
    return attrs.evolve(
        card,
        name=f"{reader.name}_{card.name}",
        definition=f"{definition} {reader.method}".strip(),
        requires=(*reader.requires, *(r for r in card.requires if r not in _MET_BY_READING)),
        unit=reader.unit if card.unit == "position" else card.unit,
        misleads=f"{card.misleads} {reader.caveat}".strip(),
        reference_order=claims,
        headline=False,
        version=card.version + reader.version - 1,
        family=reader.family or reader.name.capitalize(),
    )


def _skip(reader: Reader, metric: Metric | SetMetric, setup: Setup) -> str | None:
    if reason := reader.skip(setup):
        return reason
    if "initial_state" in metric.card.requires and not reader.sees_start(setup):
        return "the truth holds no initial frame to read"
    if "ranking" in metric.card.requires and (
        reason := setup.lacks(["scorer"]) or reader.cannot_score(setup)
    ):
        return reason
    return metric.skip_reason(decoded_setup(reader, setup))


def _trusted(reader: Reader, metric: Metric | SetMetric, trial: Trial) -> dict[str, Any]:
    """The metric on the read positions, null wherever the reader doubts what it rests on."""
    decoded, card = decode(reader, trial), metric.card
    if metric.per_sample:
        _, *later = trial.gathered(Need(_on_decoded, (reader, metric.per_sample)))
        decoded.later_samples = {**decoded.later_samples, metric.per_sample: later}
    doubts, basis = decoded.doubts, reader.basis(trial.setup)
    if "ranking" in card.requires:
        scored = [name for name in trial.task.scored_groups if name in doubts]
        doubts = {WHOLE: decoded.doubts_of(scored or [WHOLE])}

    def measured(judged: Trial) -> dict[str, Any]:
        result = (metric.features if isinstance(metric, SetMetric) else metric.compute)(judged)
        parts: dict[str, Any] = dict(result) if isinstance(result, Mapping) else {WHOLE: result}
        for suffix, part in parts.items():
            settings = [*basis, part.basis] if part.basis else basis
            parts[suffix] = attrs.evolve(without_doubted(part, doubts[suffix]), basis=settings)
        return parts

    parts = measured(decoded)
    reads_latents = "frames" not in reader.requires and not trial.setup.lacks(["latents"])
    has_marks = card.interval != "none" and card.reference_order and "borrowed" not in card.requires
    if not (reads_latents and has_marks):
        return parts
    marks = {name: measured(mark) for name, mark in decoded.shared(_marks).items()}
    return {
        suffix: attrs.evolve(part, marks={name: mark[suffix] for name, mark in marks.items()})
        for suffix, part in parts.items()
    }


def _marks(decoded: DecodedTrial) -> dict[str, Trial]:
    """Trials that stand in for the oracle and copy-last, as no reference model gives latents."""
    true, start = decoded.true_states, decoded.chunk.contexts.state
    marks: dict[str, Trial] = {"oracle": decoded.predicting(true)}
    if "initial_state" in decoded.task.provides:
        marks["copy-last"] = decoded.predicting(np.broadcast_to(start[:, None, None], true.shape))
    return marks


def without_doubted(part: P, doubts: Array) -> P:
    """`part`, but null in the contexts that have a reason in `doubts[C]`."""
    doubted = doubts != ""

    def blanked(values: Any) -> Any:
        return None if values is None else np.where(doubted, np.nan, values.T).T

    changes: dict[str, Any] = {"reason": np.where(doubted, doubts, part.reason)}
    if isinstance(part, Features):
        changes["rows"] = blanked(part.rows)
    else:
        curve = part.curve and attrs.evolve(part.curve, values=blanked(part.curve.values))
        changes.update(values=blanked(part.values), curve=curve, branches=blanked(part.branches))
    return attrs.evolve(part, **changes)
