"""The verdict: an answer to each question, from one metric and its interval."""

from collections.abc import Iterator, Sequence

import attrs

from wamprobe_core import Registry
from wamprobe_core._api.verdict import Question
from wamprobe_core.plugin import MIN_SAMPLES, QUESTIONS, Rule, format_estimate, metric_name

from .record import RunRecord, as_stored
from .summary import Answer, MetricEntry, ModelSummary, Summary

_NOTABLE_GAP = 0.25
"""A model could gain by abstaining, so an answer says if this share of contexts has no value."""
_WORST_FIRST = ("no", "partly", "untested", "yes")


@attrs.frozen
class _Judged:
    answer: Answer
    looks_good: bool = False
    """Whether the value would be a yes, and only its interval is too wide."""
    falls_short: bool = False
    """Whether the value itself falls short of a yes."""


def with_verdicts(record: RunRecord, registry: Registry) -> RunRecord:
    """The record, in which each of the user's models that had no verdict now has one."""
    summary = record.typed
    if all(summary.models[id_].verdict for id_ in record.own_models):
        return record
    rules = [rule for name in registry.names("rules") for rule in registry.create("rules", name)]
    models = dict(summary.models)
    for id_ in record.own_models:
        verdict = {q: _answer(record, models[id_], q, rules) for q in QUESTIONS}
        models[id_] = attrs.evolve(models[id_], verdict=models[id_].verdict or verdict)
    return attrs.evolve(record, summary=as_stored(attrs.evolve(summary, models=models)))


def _answer(
    record: RunRecord, model: ModelSummary, question: Question, rules: Sequence[Rule]
) -> Answer:
    summary = record.typed
    ranked = sorted((r for r in rules if r.question == question), key=lambda rule: -rule.priority)
    usable = [rule for rule in ranked if _has_value(summary, model, rule)]
    if not usable:
        return Answer("untested", None, _why_untested(summary, model, ranked))
    deciding = [rule for rule in usable if rule.priority == usable[0].priority]
    judged = [each for rule in deciding for each in _answers(record, model, rule)]
    if any(each.answer.answer == "yes" for each in judged):
        # One metric's wide interval around a good value does not spoil another's clear yes.
        judged = [each for each in judged if not each.looks_good]
    worst = min((each.answer for each in judged), key=lambda a: _WORST_FIRST.index(a.answer))
    if worst.answer != "no" and (voiding := [f.id for f in model.findings if f.voids]):
        text = f"Its numbers cannot be trusted until the finding {voiding[0]} is resolved."
        return Answer("untested", None, text)
    stands_in = worst.answer == "yes" and all(rule.stands_in for rule in deciding)
    if stands_in and (reason := _why_null(model, ranked[: ranked.index(deciding[0])])):
        text = f"{worst.text} That is not enough for a yes, as {reason}."
        return Answer("partly", worst.metric, text)
    return worst


def _why_null(model: ModelSummary, rules: Sequence[Rule]) -> str | None:
    """Why the first of these metrics that was tried has no value."""
    entries = (model.metrics[rule.metric] for rule in rules if rule.metric in model.metrics)
    return next((entry.reason for entry in entries if entry.value is None and entry.reason), None)


def _has_value(summary: Summary, model: ModelSummary, rule: Rule) -> bool:
    entry = model.metrics.get(rule.metric)
    if entry is None or entry.value is None:
        return False
    return rule.reference is None or _reference(summary, model, rule, rule.metric) is not None


def _reference(summary: Summary, model: ModelSummary, rule: Rule, key: str) -> MetricEntry | None:
    entries = model.marks.get(rule.reference or "", {})
    if rule.reference in summary.settings.baselines:
        entries = summary.models[rule.reference].metrics
    entry = entries.get(key)
    return entry if entry and entry.value is not None else None


def _answers(record: RunRecord, model: ModelSummary, rule: Rule) -> Iterator[_Judged]:
    """The answer of the whole, and then `partly` for each part that falls short."""
    whole = _judge(record, model, rule, rule.metric)
    yield whole
    may_be_yes = whole.answer.answer == "yes" or whole.looks_good
    for key, entry in model.metrics.items() if rule.by_part and may_be_yes else ():
        if key != rule.metric == metric_name(key) and entry.value is not None:
            part = _judge(record, model, rule, key)
            if part.falls_short:
                text = part.answer.text
                text = f"On {key.partition('/')[2]!r}, {text[0].lower()}{text[1:]}"
                yield _Judged(Answer("partly", key, text))


def _judge(record: RunRecord, model: ModelSummary, rule: Rule, key: str) -> _Judged:
    """The answer by one key."""
    summary, samples = record.typed, record.samples
    entry, card = model.metrics[key], summary.cards[rule.metric]
    assert entry.value is not None
    shown = f"{key} {format_estimate(entry)} {card.unit}".rstrip()
    if entry.undefined >= _NOTABLE_GAP * summary.contexts:
        shown += f"; {entry.undefined} of {summary.contexts} contexts have none, as {entry.reason}"
    if entry.ci is None or entry.n < MIN_SAMPLES:
        text = f"An answer needs {MIN_SAMPLES} {samples}, and has {entry.n} ({shown})."
        return _Judged(Answer("untested", key, text))
    scale = 1.0
    if rule.reference:
        reference = _reference(summary, model, rule, key)
        if not (reference and reference.value and reference.ci and reference.ci[0] > 0):
            text = f"This task cannot tell, as even {rule.reference} may make no error ({shown})."
            return _Judged(Answer("untested", key, text))
        scale = reference.value
    yes, no = card.badness(rule.yes), card.badness(rule.no)
    low, high = (end / scale for end in entry.ci)
    best, worst = sorted(map(card.badness, (low, high)))
    if card.direction == "one":
        # Too large an effect is still an effect, so only the lower end can mean no.
        best = 0 if low <= 1 <= high else best
        is_no, may_be_no = entry.value / scale <= rule.no, low <= rule.no
    else:
        is_no, may_be_no = card.badness(entry.value / scale) >= no, worst >= no
    looks_good = worst > yes >= card.badness(entry.value / scale)
    if best <= yes and may_be_no:
        text = f"It needs more {samples} to tell ({shown})."
        return _Judged(Answer("untested", key, text), looks_good)
    doubt = f", but a yes needs more {samples}" if looks_good else ""
    text = f"{rule.says.format(round(entry.value / scale, 2) + 0.0)}{doubt} ({shown})."
    answer = Answer("yes" if worst <= yes else "no" if is_no else "partly", key, text)
    return _Judged(answer, looks_good, falls_short=worst > yes and not looks_good)


def _why_untested(summary: Summary, model: ModelSummary, rules: Sequence[Rule]) -> str:
    """Why a metric for this kind of model has no value, and what would test the question."""
    if reason := _why_null(model, rules):
        return _sentence(reason)
    skipped = [
        (set(summary.cards[rule.metric].requires), model.skipped[rule.metric])
        for rule in rules
        if rule.metric in model.skipped and rule.metric in summary.cards
    ]
    for requires, reason in skipped:
        if requires <= set(summary.task.provides):
            return _sentence(reason)  # The run was fit to test it, so no advice would help.
    reasons = [why for requires, why in skipped if requires & set(model.capabilities.outputs)]
    sentences = [_sentence(reason) for reason in reasons[:1]]
    sentences += [rule.advice for rule in rules if rule.advice][:1]
    return " ".join(sentences) or "No installed metric answers this."


def _sentence(reason: str) -> str:
    return f"{reason[0].upper()}{reason[1:]}."
