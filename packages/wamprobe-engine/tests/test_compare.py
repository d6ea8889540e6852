import functools
import itertools
import json

import attrs
import numpy as np
import pytest
from scipy import stats

from wamprobe import Registry, UsageError, compare, evaluate
from wamprobe._compare.gates import Gate, judge_family
from wamprobe._compare.pairing import Pairing
from wamprobe._record.results import ContextValues
from wamprobe._stats.paired import adjusted_p_values
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask

NAMES = [f"m{index}" for index in range(6)]


def record_of(values, weights=None, **card):
    """A real record whose per-context values are replaced."""
    count = len(next(iter(values.values())))
    record = template(count)
    summary = json.loads(json.dumps(record.summary))
    for name in NAMES:
        summary["cards"][name].update(card)
    arrays = {name: np.array(column, dtype=float) for name, column in values.items()}
    return attrs.evolve(
        record, summary=summary, tables={"dot": ContextValues(arrays, weights or {})}
    )


@functools.cache
def template(count):
    metrics = [
        attrs.evolve(FINAL_ERROR, card=attrs.evolve(FINAL_ERROR.card, name=n)) for n in NAMES
    ]
    return evaluate(DotModel(), DotTask(), count, metrics=metrics, registry=Registry([]))


def verdict(old, new, gate="m0:5%", **card):
    return compare(record_of({"m0": old}, **card), record_of({"m0": new}, **card), [gate]).gates[0]


def noisy_metrics(rng, difficulty):
    return dict(zip(NAMES, difficulty * rng.lognormal(0, 0.4, (6, 12)), strict=True))


def test_one_column_is_scipys_exact_sign_flip_test():
    sample = np.random.default_rng(0).normal(0.5, 1, 10)
    test = stats.permutation_test(
        [sample], np.mean, permutation_type="samples", alternative="greater"
    )
    assert adjusted_p_values(sample[:, None])[0] == pytest.approx(test.pvalue)


def test_several_columns_match_max_t_by_brute_force():
    sample = np.random.default_rng(1).normal(0.6, 1, (7, 3))
    flips = np.array(list(itertools.product([1, -1], repeat=7)))
    t = stats.ttest_1samp(flips[:, :, None] * sample, 0, axis=1).statistic
    expected = (t.max(axis=1)[:, None] >= t[0] - 1e-9).mean(axis=0)
    assert adjusted_p_values(sample) == pytest.approx(expected)


def test_many_contexts_match_the_normal_limit():
    sample = np.random.default_rng(2).normal(0.03, 1, 3000)
    expected = stats.ttest_1samp(sample, 0, alternative="greater").pvalue
    assert adjusted_p_values(np.stack([sample, sample], 1)) == pytest.approx(
        [expected] * 2, abs=0.01
    )


def test_equal_models_seldom_fail_six_gates_and_a_doubled_error_does():
    rng = np.random.default_rng(3)
    gates = [f"{name}:0" for name in NAMES]
    false_fails = caught = 0
    for trial in range(4000):
        difficulty = rng.lognormal(0, 0.4, 12)
        old, new = noisy_metrics(rng, difficulty), noisy_metrics(rng, difficulty)
        # Whole records are built only for the first trials, which must end alike either way.
        pairings = (Pairing(FINAL_ERROR.card, old[n], new[n], np.zeros(12)) for n in NAMES)
        cases = list(zip(map(Gate.parse, gates), pairings, strict=True))
        statuses = [status for status, *_ in judge_family(cases, "contexts")]
        false_fails += "fail" in statuses
        if trial < 50:
            doubled, old = record_of({**new, "m0": 2 * old["m0"]}), record_of(old)
            assert [gate.status for gate in compare(old, record_of(new), gates).gates] == statuses
            caught += compare(old, doubled, gates).gates[0].status == "fail"
    assert 0.03 <= false_fails / 4000 <= 0.06
    assert caught == 50


def test_the_margin_decides():
    old = np.linspace(1, 2, 12)
    assert verdict(old, old * 1.03).status == "pass"
    assert verdict(old, old * 1.07).status == "fail"
    assert verdict(old, old + 0.1, "m0:0.2").status == "pass"
    assert verdict(old, old, "m0:0").status == "pass"
    assert verdict(-old, -old * 1.07, direction="higher").status == "fail"
    assert verdict(old, old * 2, direction="higher").status == "pass"
    assert verdict(old[:4], old[:4] / 2).status == "inconclusive"


def test_a_ratio_is_judged_by_its_distance_from_one():
    near = np.linspace(0.95, 1.0, 12)
    assert verdict(near, near + 0.5, "m0:0.1", direction="one").status == "fail"
    assert verdict(near - 0.5, near, "m0:0.1", direction="one").status == "pass"
    weighted = record_of({"m0": [1, 4] * 6}, {"m0": np.array([3.0, 1.0] * 6)})
    assert compare(weighted, weighted).differences[0].new == pytest.approx(1.75)


def test_an_inconclusive_gate_estimates_the_contexts_unless_the_data_is_sparse():
    old = np.ones(12)
    wobble = np.tile([0.3, -0.3], 6)
    result = verdict(old, old + wobble, "m0:0.05")
    assert result.status == "inconclusive"
    assert result.contexts_needed == pytest.approx((2.487 * 0.3133 / 0.05) ** 2, rel=0.02)
    sparse = verdict(old, old + np.eye(12)[0], "m0:0.05")
    assert (sparse.status, sparse.contexts_needed) == ("inconclusive", None)


def test_abstaining_or_dropping_a_metric_never_passes():
    old = np.linspace(1, 2, 12)
    assert verdict(old, np.where(old > 1.95, np.nan, old / 2)).status == "inconclusive"
    assert verdict(old, np.where(old > 1.2, np.nan, old / 2)).status == "fail"
    assert verdict(old, old * np.nan).status == "fail"
    assert (
        compare(record_of({"m0": old}), record_of({"m1": old}), ["m0:1"]).gates[0].status == "fail"
    )
    with pytest.raises(UsageError, match="cannot be a gate"):
        verdict(old, old, direction="none")


def test_the_command(cli):
    run = "run --task dot --contexts 12"
    cli(f"{run} --model dot,gain=0.9,id=a --output old")
    cli(f"{run} --model dot,gain=0.8,id=b --output new")
    cli(f"{run} --model dot,gain=0.9 --model dot,gain=0.8,id=b --output both")
    cli(f"{run} --model dot --seed 1 --output seed")
    cli("run --task dot --contexts 3 --model dot --output few")
    statuses = {
        "compare old new": 0,
        "compare old new --gate final_error:5%": 1,
        "compare new old --gate final_error:5% --strict --json": 0,
        "compare both --gate final_error:5%": 1,
        "compare both both --old-model b --new-model dot --gate final_error:5%": 0,
        "compare few few --gate final_error:5%": 0,
        "compare few few --gate final_error:5% --strict": 1,
        "compare old seed": 2,
        "compare old new --strict": 2,
        "compare old few": 2,
        "compare old new --gate final_eror:5%": 2,
        "compare old new --gate final_error": 2,
    }
    assert {line: cli(line).exit_code for line in statuses} == statuses
    assert "margin of 5 m (" in cli("compare old new --gate final_error:5").stdout
    assert "worse" in cli("compare old new").stdout


def test_other_truth_or_another_layout_is_not_paired():
    class Heavy(DotTask):
        def rollout(self, contexts, actions, views=()):
            return super().rollout(contexts, actions / 2, views)

    def run(model, task):
        return evaluate(model, task, 8, metrics=FINAL_ERROR, registry=Registry([]))

    old = run(DotModel(), DotTask())
    with pytest.raises(UsageError, match="different suites"):
        compare(old, run(DotModel(), Heavy()))
    with pytest.raises(UsageError, match="stride"):
        compare(old, run(DotModel(stride=2), DotTask()), ["final_error:1"])


def test_runs_whose_models_saw_different_looks_are_not_paired():
    def run(look, frames):
        task = DotTask()
        task.spec = attrs.evolve(task.spec, look=look)
        model = DotModel(frames=frames)
        return evaluate(model, task, 3, metrics=[FINAL_ERROR], registry=Registry([]))

    compare(run("", frames=False), run("bright", frames=False))
    compare(run("bright", frames=True), run("bright", frames=True))
    with pytest.raises(UsageError, match="different looks"):
        compare(run("", frames=True), run("bright", frames=True))


def test_an_interval_holds_no_difference_that_the_range_rules_out():
    old, new = [0, 0, 0, 0, 0, 1], [0.30, 0.31, 0.32, 0.33, 0.34, 0]
    records = (record_of({"m0": values}, range=[0, 1]) for values in (old, new))
    assert compare(*records).differences[0].difference.ci[0] == -1


def test_other_suites_are_told_the_option_that_differs():
    small, large = (
        evaluate(DotModel(), DotTask(size=size), 5, metrics=[FINAL_ERROR], registry=Registry([]))
        for size in (8, 16)
    )
    with pytest.raises(UsageError, match=r"These options differ: size$"):
        compare(small, large)


@pytest.mark.parametrize(
    ("old", "new", "conclusion"),
    [
        ([1] * 5, [2, 3, 4, 5, 6], "a difference needs more than 5 contexts, and there are 5"),
        ([1] * 8, [1] * 8, "score the same on every metric"),
    ],
)
def test_no_winner_says_why(old, new, conclusion):
    assert conclusion in compare(record_of({"m0": old}), record_of({"m0": new})).conclusion


def test_latency_alone_makes_no_winner():
    old, new = (record_of({"m0": [1] * 12, "m1": [seconds] * 12}) for seconds in (1, 2))
    for record in (old, new):
        record.summary["cards"]["m1"]["requires"] = ["callable"]
    comparison = compare(old, new)
    assert comparison.differences[1].verdict == "worse"
    assert comparison.conclusion.startswith("There is no winner")
