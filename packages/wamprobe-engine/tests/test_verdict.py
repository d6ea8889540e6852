"""The rules of the verdict, on values that are chosen by hand."""

import attrs
import numpy as np
import pytest

from wamprobe import (
    Diagnosis,
    Factory,
    Finding,
    FindingCard,
    Registry,
    Values,
    compare,
    evaluate,
    hookimpl,
)
from wamprobe._record.terminal import format_verdict
from wamprobe.plugin import Rule
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask

GAIN = attrs.evolve(FINAL_ERROR.card, name="gain", direction="one", range=(None, None), unit="")
RULES = [
    Rule(question="follows_action", metric="gain", yes=0.8, no=0.2, says="{:.0%}", by_part=True),
    Rule(
        question="accurate",
        metric="final_error",
        yes=0.3,
        no=0.8,
        says="It errs {:.0%} as much",
        reference="still",
    ),
]

LEAK = FindingCard("leak", "", "", limits={"accurate": "untested"})


class Plugin:
    def __init__(self, *findings):
        self.findings = findings

    @hookimpl
    def wamprobe_rules(self):
        return [Factory("rules", RULES)]

    @hookimpl
    def wamprobe_adapters(self):
        return [Factory("still", lambda: DotModel(0), role="mark")]

    @hookimpl
    def wamprobe_findings(self):
        return [Factory("given", Diagnosis(lambda case: self.findings))]


def run(model=None, gains=None, spread=0.01, contexts=20, findings=()):
    def compute(trial):
        wobble = spread * np.where(trial.chunk.indices % 2, 1, -1)
        return {part: Values(value + wobble) for part, value in (gains or {"": 1}).items()}

    metrics = [FINAL_ERROR, attrs.evolve(FINAL_ERROR, card=GAIN, compute=compute)]
    registry = Registry([Plugin(*findings)])
    return evaluate(model or DotModel(), DotTask(), contexts, metrics=metrics, registry=registry)


@pytest.mark.parametrize(
    ("gain", "spread", "answer"),
    [
        (1, 0.01, "yes"),
        (0.82, 0.1, "unsure"),
        (0.78, 0.1, "unsure"),
        (0.6, 0.01, "partly"),
        (3, 0.01, "partly"),
        (0.1, 0.01, "no"),
        (-1, 0.01, "no"),
        (0.5, 1, "unsure"),
    ],
)
def test_a_yes_needs_the_whole_interval(gain, spread, answer):
    found = run(gains={"": gain}, spread=spread).summary["models"]["dot"]["verdict"]
    assert (found["follows_action"]["answer"], found["follows_action"]["metric"]) == (
        answer,
        "gain",
    )


@pytest.mark.parametrize(("part", "answer"), [(0, "partly"), (0.7, "partly"), (0.79, "unsure")])
def test_a_part_that_falls_short_is_named(part, answer):
    gains = {"": 0.9, "arm": 1, "object": part}
    found = run(gains=gains, spread=0.05).verdict()["follows_action"]
    assert found.metric == "gain/object" and found.text.startswith("On 'object'")
    assert found.answer == answer


def test_a_whole_that_falls_short_lists_its_parts():
    found = run(gains={"": 0.4, "arm": 0.5, "block": 0.28}).verdict()["follows_action"]
    assert found.text == "40%: 50% on 'arm', 28% on 'block'."
    assert (found.answer, found.limit) == ("partly", "80% to 120%")


@pytest.mark.parametrize("limit", ["no", "partly", "untested"])
def test_a_finding_limits_only_its_own_question(limit):
    leak = Finding(FindingCard("leak", "", "", limits={"follows_action": limit}), "It reads names.")
    verdict = run(findings=[leak]).verdict()
    assert (verdict["follows_action"].answer, verdict["accurate"].answer) == (limit, "yes")


def test_where_the_error_lies_is_not_said_if_accuracy_is_untested():
    findings = [Finding(LEAK, "A leak."), Finding(FindingCard("off", "", "", kind="where"), "Off.")]
    assert [found["id"] for found in run(DotModel(0.5), findings=findings).findings()] == ["leak"]


@pytest.mark.parametrize(("gain", "answer"), [(0.9, "yes"), (0.5, "partly"), (0, "no")])
def test_limits_may_be_shares_of_a_marks_value(gain, answer):
    found = run(DotModel(gain)).verdict()["accurate"]
    assert found.answer == answer
    assert found.text == f"It errs {1 - gain:.0%} as much."
    assert found.detail.startswith("final_error ") and "; still has 0.503 " in found.detail


def test_untested_gives_the_reason_from_the_run():
    scorer = DotModel(states=False, scores=True)
    free = attrs.evolve(FINAL_ERROR, card=attrs.evolve(GAIN, requires=()), needs=())
    free = attrs.evolve(free, compute=lambda trial: Values(np.ones(len(trial.chunk))))
    record = evaluate(
        scorer, DotTask(), 4, metrics=[FINAL_ERROR, free], registry=Registry([Plugin()])
    )
    verdict = record.verdict()
    assert {found.answer for found in verdict.values()} == {"untested"}
    assert verdict["accurate"].text == "The model declares no states."
    assert "needs 5 contexts" in verdict["follows_action"].text
    assert format_verdict(record).count("Not tested") == 1
    assert "Is it accurate?" not in format_verdict(record)


def test_a_finding_that_voids_the_numbers_allows_no_yes():
    found = run(findings=[Finding(LEAK, "It saw the truth.")]).verdict()["accurate"]
    assert (found.answer, "leak" in found.text) == ("untested", True)


def test_one_model_fits_a_screen_however_many_findings_it_has():
    findings = [
        Finding(FindingCard(f"fault-{n}", "", "word " * 40), "word " * 40) for n in range(8)
    ]
    lines = format_verdict(run(findings=findings)).splitlines()
    assert len(lines) <= 28
    assert max(map(len, lines)) <= 100
    assert any("fault-7" in line for line in lines)


def test_a_comparison_ends_with_who_is_better():
    old, new = run(DotModel(0.5, model_id="old")), run(DotModel(0.9, model_id="new"))
    assert compare(old, new).conclusion.startswith("The winner is new: it is better on final_error")
    assert compare(new, old).conclusion.startswith("The winner is new")
    assert compare(old, run(DotModel(0.5))).conclusion.startswith(
        "There is no winner: the predictions score the same"
    )
    mixed = compare(old, run(DotModel(0.9, model_id="new"), {"": 0.5})).conclusion
    assert mixed == "There is no winner: new is better on final_error, and old on gain."


def test_a_record_goes_to_pandas_loggers_and_notebooks():
    record = run([DotModel(0.5, model_id="<b>"), DotModel()])
    error = record.metric("final_error", "<b>")
    row = record.to_frame().set_index(["model", "metric"]).loc["<b>", "final_error"]
    assert (row.value, row.low, row.high, row.n, row.unit) == (error.value, *error.ci, 20, "m")
    means = record.to_frame(per_context=True).groupby("model").final_error.mean()
    assert means["<b>"] == pytest.approx(error.value)
    assert (
        record.scalars()["<b>/final_error"] == record.scalars("<b>")["final_error"] == error.value
    )
    assert "<b>&lt;b&gt;</b>" in record._repr_html_()


def test_an_answer_tells_of_the_contexts_that_have_no_value():
    def compute(trial):
        return Values(np.where(trial.chunk.indices % 2, np.nan, 1.0), "they are odd")

    metric = attrs.evolve(FINAL_ERROR, card=GAIN, compute=compute)
    record = evaluate(DotModel(), DotTask(), 20, metrics=metric, registry=Registry([Plugin()]))
    assert (
        "10 of 20 contexts have no value, as they are odd"
        in record.verdict()["follows_action"].detail
    )


def run_by_worst(model_id="dot", **groups):
    """A run whose metric `gain` reports its worst group. A group's value may be an array [C]."""

    def compute(trial):
        wobble = 0.01 * (trial.chunk.indices % 2)
        return {
            n: Values(np.resize(v, 20)[trial.chunk.indices] + wobble) for n, v in groups.items()
        }

    metric = attrs.evolve(FINAL_ERROR, card=GAIN, compute=compute, worst_part=True)
    return evaluate(
        DotModel(model_id=model_id), DotTask(), 20, metrics=metric, registry=Registry([Plugin()])
    )


def test_an_answer_that_rests_on_one_group_gives_the_others():
    detail = run_by_worst(arm=0.895, hand=0.5).verdict()["follows_action"].detail
    assert detail.startswith("gain/hand 0.505") and detail.endswith("; 0.9 on 'arm'")


def test_two_different_worst_groups_are_gated_but_share_no_row():
    old, new = run_by_worst(arm=0.9, hand=0.8), run_by_worst(arm=0.5, hand=0.8)
    found = compare(old, new, ["gain:0.1"])
    assert [difference.metric for difference in found.differences] == ["gain/arm", "gain/hand"]
    assert (list(found.left_out), found.gates[0].status) == (["gain"], "fail")


def test_compare_says_which_rows_rest_on_fewer_contexts(cli, monkeypatch):
    runs = {"old": run_by_worst(arm=0.9), "new": run_by_worst(arm=[0.5, 0.5, np.nan])}
    monkeypatch.setattr("wamprobe.RunRecord.load", lambda path, **_: runs[path.name])
    assert "where both have a value, so unlike in the runs: gain" in cli("compare old new").stdout


def test_an_unsure_answer_says_what_would_settle_it():
    assert "More contexts would settle" in format_verdict(run(gains={"": 0.82}, spread=0.1))


def test_a_share_of_a_reference_is_never_negative():
    def compute(trial):
        errors = FINAL_ERROR.compute(trial).values
        return Values(np.where(errors < 1e-9, -0.1, errors))

    card = attrs.evolve(FINAL_ERROR.card, range=(None, None))
    metric = attrs.evolve(FINAL_ERROR, card=card, compute=compute)
    record = evaluate(DotModel(), DotTask(), 20, metrics=metric, registry=Registry([Plugin()]))
    answer = record.verdict()["accurate"]
    assert answer.text == "It errs 0% as much." and "; still has " in answer.detail
