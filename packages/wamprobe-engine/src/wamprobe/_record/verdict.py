"""The verdict: an answer to each question, from one metric and its interval."""

import string
from collections.abc import Callable, Iterable, Sequence

import attrs

from wamprobe_core import MetricCard, Registry
from wamprobe_core._api.adapter import OUTPUTS
from wamprobe_core._api.spec import FEATURES
from wamprobe_core._api.verdict import Question
from wamprobe_core.plugin import MIN_SAMPLES, QUESTIONS, UNKNOWN_UNITS, Answer, Rule, format_number

from .record import RunRecord
from .summary import FindingEntry, MetricEntry, ModelSummary, Summary
from .text import format_estimate

_NOTABLE_GAP = 0.25
"""From this share of contexts without a value on, an answer says so, as gaps can hide errors."""
_WORST_FIRST = ("no", "partly", "unsure", "untested", "yes")
_LISTED_PARTS = 3


def all_rules(registry: Registry) -> list[Rule]:
    """Every plugin's rules, from the highest priority down."""
    rules = [rule for name in registry.names("rules") for rule in registry.create("rules", name)]
    return sorted(rules, key=lambda rule: -rule.priority)


def with_verdicts(record: RunRecord, registry: Registry) -> RunRecord:
    """The record with a verdict for each model that was stored without one."""
    summary = record.typed
    models = dict(summary.models)
    if not (lacking := [id_ for id_ in record.own_models if not models[id_].verdict]):
        return record
    for id_ in lacking:
        verdict = Judge(summary, models[id_], record.samples).verdict(all_rules(registry))
        models[id_] = attrs.evolve(models[id_], verdict=limited(verdict, models[id_].findings))
    return attrs.evolve(record, summary=attrs.evolve(summary, models=models).to_dict())


def limited(
    verdict: dict[Question, Answer], findings: Iterable[FindingEntry]
) -> dict[Question, Answer]:
    """The verdict, with no answer better than the findings allow."""
    verdict = dict(verdict)
    for finding in findings:
        limits = dict.fromkeys(QUESTIONS, "untested") if finding.voids else finding.limits
        for question, limit in limits.items():
            if (answer := verdict[question]).answer == "untested":
                continue
            # A leak can only improve a score, so a no stands. A broken task can also cause a no.
            if limit == "untested" and (answer.answer != "no" or finding.kind == "task"):
                text = f"Its numbers cannot be trusted until the finding {finding.id} is resolved."
                verdict[question] = Answer("untested", None, text)
            elif limit in ("no", "partly") and _rank(answer) > _WORST_FIRST.index(limit):
                text = f"The finding {finding.id} rules out a yes."
                verdict[question] = Answer("no" if limit == "no" else "partly", None, text)
    return verdict


def _describe_limit(rule: Rule, card: MetricCard) -> str:
    """What a yes needs, with numbers written as in the rule's sentence."""
    if card.direction == "one":
        return f"{_number(rule, rule.yes)} to {_number(rule, 2 - rule.yes)}"
    return f"{'at least' if card.direction == 'higher' else 'at most'} {_number(rule, rule.yes)}"


@attrs.frozen
class Judge:
    """Answers the questions about one model from its metrics."""

    summary: Summary
    model: ModelSummary
    samples: str
    """What an interval's `n` counts, in words."""
    how_to_test: Callable[[Rule], Answer | None] = lambda rule: None
    """Says what would give the rule's metric a value, if anything would."""

    def verdict(self, rules: Sequence[Rule]) -> dict[Question, Answer]:
        """`rules` are in the order of `all_rules`."""
        rules = [r for r in rules if r.sampled in (None, self.summary.is_sampled(self.model))]
        # A sum over columns of unknown units may add metres to pascals, so it decides nothing.
        if any(group.unit == UNKNOWN_UNITS for group in self.summary.task.state_groups):
            rules = [rule for rule in rules if not rule.sums_columns]
        return {q: self._guarded([r for r in rules if r.question == q]) for q in QUESTIONS}

    def _guarded(self, rules: Sequence[Rule]) -> Answer:
        """The answer to one question, lowered by any guard rule whose value misses a yes."""
        guards = [r for r in rules if r.guard and self._value(r, r.metric) is not None]
        failed = [a for r in guards if self._falls_short(r, a := self._with_parts(r))]
        answers = [self._answer([rule for rule in rules if not rule.guard]), *failed]
        worst = min(answers, key=_rank)
        others = [a.metric for a in answers if a is not worst and a.answer in ("partly", "no")]
        also = f"; it also falls short on {', '.join(map(str, others))}" if others else ""
        return attrs.evolve(worst, detail=worst.detail + also)

    def _answer(self, rules: Sequence[Rule]) -> Answer:
        """The worst answer of the rules with the highest priority that have a value."""
        usable = [rule for rule in rules if self._value(rule, rule.metric) is not None]
        if not usable:
            return self._untested(rules)
        deciding = [rule for rule in usable if rule.priority == usable[0].priority]
        judged = [(rule, self._with_parts(rule)) for rule in deciding]
        if any(answer.answer == "yes" for _, answer in judged):
            # One metric's wide interval around a good value does not spoil another's clear yes.
            judged = [(r, a) for r, a in judged if a.answer == "yes" or self._falls_short(r, a)]
        if all(self.summary.cards[rule.metric].direction == "lower" for rule in deciding):
            # Among equal answers, report a score of samples, and else the larger error.
            judged.sort(key=lambda pair: (not pair[0].sampled, -(pair[1].value or 0)))
        worst = min((answer for _, answer in judged), key=_rank)
        stands_in = worst.answer == "yes" and all(rule.stands_in for rule in deciding)
        if stands_in and (reason := self._why_null(rules[: rules.index(deciding[0])])):
            return not_tested(reason)
        return worst

    def _with_parts(self, rule: Rule) -> Answer:
        """The metric's overall answer, lowered if one of its groups or cameras falls short."""
        whole = self._judge(rule, rule.metric)
        known = self._parts(rule) if rule.by_part else []
        parts = {key.partition("/")[2]: self._judge(rule, key) for key in known}
        short = [name for name, part in parts.items() if self._falls_short(rule, part)]
        if not short or whole.answer == "untested":
            return whole
        card = self.summary.cards[rule.metric]
        name = min(short, key=lambda name: (_rank(parts[name]), -card.badness(parts[name].value)))
        part = parts[name]
        is_worst_part = self.model.metrics[rule.metric].worst_part
        if whole.answer in ("no", "partly") and not is_worst_part:
            names = list(parts) if len(parts) <= _LISTED_PARTS else [name]
            shown = {n: _number(rule, v) for n in names if (v := parts[n].value) is not None}
            if set(shown.values()) == {_number(rule, whole.value or 0)}:
                return whole
            listed = ", ".join(f"{value} on {n!r}" for n, value in shown.items())
            return attrs.evolve(whole, text=f"{whole.text.removesuffix('.')}: {listed}.")
        text = f"On {name!r}, {part.text[0].lower()}{part.text[1:]}"
        answer = "partly" if part.answer == "no" and not is_worst_part else part.answer
        return attrs.evolve(part, text=text, answer=answer)

    def _parts(self, rule: Rule) -> list[str]:
        """The keys of the metric's groups or cameras that have a value."""
        keys = (key for key in self.model.metrics if key.startswith(f"{rule.metric}/"))
        return [key for key in keys if self._value(rule, key) is not None]

    def _judge(self, rule: Rule, key: str) -> Answer:
        entry, card = self.model.metrics[key], self.summary.cards[rule.metric]
        detail = f"{key} {format_estimate(entry)} {card.unit}".rstrip()
        if entry.ci is None or entry.n < MIN_SAMPLES:
            text = f"An answer needs {MIN_SAMPLES} {self.samples} with a value, and has {entry.n}."
            return Answer("untested", key, text, detail)
        scale, floor = 1.0, self.model.metrics.get(key.replace(rule.metric, rule.floor or "", 1))
        noise = (floor and floor.value) or 0.0
        if reference := self._reference(rule, key):
            if not (reference.value and reference.ci and reference.ci[0] > noise):
                error = "no error but the task's noise" if noise else "no error"
                text = f"This task cannot tell, as even {rule.reference} may make {error}."
                return Answer("untested", key, text, detail)
            scale = reference.value - noise
            detail += f"; {rule.reference} has {format_number(reference.value)} on this metric"
            detail += f", of which {format_number(noise)} is noise" if noise else ""
        if entry.undefined >= _NOTABLE_GAP * self.summary.contexts:
            share = f"{entry.undefined} of {self.summary.contexts} contexts"
            detail += f"; {share} have no value, as {entry.reason}"
        worst_part = self.model.metrics[rule.metric].worst_part
        if worst_part and len(parts := self._parts(rule)) <= _LISTED_PARTS:
            shown = f"{key}/{worst_part}" if key == rule.metric else key
            others = {p.partition("/")[2]: self._value(rule, p) for p in parts if p != shown}
            detail += "".join(f"; {format_number(v)} on {name!r}" for name, v in others.items())
        value, low, high = ((number - noise) / scale for number in (entry.value or 0.0, *entry.ci))
        best, worst = sorted(map(card.badness, (low, high)))
        is_no = card.badness(value) >= card.badness(rule.no)
        if card.direction == "one":
            best = 0 if low <= 1 <= high else best
            is_no = value <= rule.no  # Too large an effect is still an effect.
        yes = card.badness(rule.yes)
        if rule.floor and not floor and "noise" in self.summary.task.provides and worst > yes:
            text = f"The task is noisy, and without {rule.floor} its noise looks like error."
            return Answer("untested", key, text, detail)
        # After the noise is subtracted, or as a share of a reference, an error may be negative.
        least = 0 if reference and card.direction == "lower" else card.range[0]
        value = value if least is None else max(value, least)
        return Answer(
            "yes" if worst <= yes else "unsure" if best <= yes else "no" if is_no else "partly",
            key,
            f"{rule.says.format(_rounded(rule, value))}.",
            detail,
            _describe_limit(rule, card),
            value,
            rule.reference,
            rule.yes,
        )

    def _falls_short(self, rule: Rule, answer: Answer) -> bool:
        """Whether the value itself misses a yes, whatever its interval."""
        badness = self.summary.cards[rule.metric].badness
        return answer.value is not None and badness(answer.value) > badness(rule.yes)

    def _value(self, rule: Rule, key: str) -> float | None:
        entry = self.model.metrics.get(key)
        return entry.value if entry and (not rule.reference or self._reference(rule, key)) else None

    def _reference(self, rule: Rule, key: str) -> MetricEntry | None:
        entries = self.model.marks.get(rule.reference or "", {})
        if rule.reference in self.summary.settings.baselines:
            entries = self.summary.models[rule.reference].metrics
        entry = entries.get(key)
        return entry if entry and entry.value is not None else None

    def _why_null(self, rules: Sequence[Rule]) -> str | None:
        """Why the first of these metrics that was tried has no value."""
        metrics = self.model.metrics
        entries = (metrics[rule.metric] for rule in rules if rule.metric in metrics)
        return next((e.reason for e in entries if e.value is None and e.reason), None)

    def _untested(self, rules: Sequence[Rule]) -> Answer:
        """The command that would test the question, or the reason that concerns this model most."""
        if reason := self._why_null(rules):
            return not_tested(reason)
        for rule in rules:
            if rule.metric in self.model.metrics:
                text = f"It is judged against {rule.reference}, which this run does not have."
                return Answer("untested", None, text)
        ways = [way for rule in rules if (way := self.how_to_test(rule))]
        if commands := [way for way in ways if way.command]:
            return commands[0]
        outputs = set(OUTPUTS) - set(self.model.capabilities.outputs)
        features = set(FEATURES) - {*self.summary.task.provides, *OUTPUTS}
        known = self.model.skipped.keys() & self.summary.cards

        def distance(name: str) -> tuple[bool, bool]:
            """Whether the metric is for another kind of model, and for another kind of task."""
            requires = set(self.summary.cards[name].requires)
            return bool(requires & outputs), bool(requires & features)

        if skipped := [rule.metric for rule in rules if rule.metric in known]:
            return not_tested(self.model.skipped[min(skipped, key=distance)])
        return next(iter(ways), Answer("untested", None, "No metric of this run answers it."))


def _rank(answer: Answer) -> int:
    return _WORST_FIRST.index(answer.answer)


def _number(rule: Rule, value: float) -> str:
    """`value` in the format of the rule's sentence."""
    fields = string.Formatter().parse(rule.says)
    style = next((style for _, name, style, _ in fields if name is not None), "g")
    return format(_rounded(rule, value), style or "")


def _rounded(rule: Rule, value: float) -> float:
    return round(value, 3 if ".1%" in rule.says else 2) + 0.0


def not_tested(reason: str) -> Answer:
    return Answer("untested", None, f"{reason[0].upper()}{reason[1:]}.")
