import csv
import io
import os
import shutil
import subprocess
from pathlib import Path

import attrs
import numpy as np
import pytest
import scipy.stats
from markdown_it import MarkdownIt

from wamprobe import (
    Diagnosis,
    Factory,
    Finding,
    FindingCard,
    Prediction,
    Registry,
    SetMetric,
    evaluate,
    hookimpl,
)
from wamprobe.plugin import QUESTIONS, Pairing, estimate
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask
from wamprobe_bench._statistics import Method, difference, told_apart

HOSTILE = r"=a|b*c_d <i>&$x^2$ 100% #1 {\bf ~} --α模"


class Wobbly(DotModel):
    """Its gain differs a little in each context."""

    def predict(self, batch):
        wobble = 0.05 * np.sin(batch.seeds * (1 + len(self.capabilities.model_id)))[:, None, None]
        return Prediction(super().predict(batch).states + wobble * batch.actions.cumsum(axis=1))


@pytest.fixture
def run(cli, registry):
    def make(folder, gains, task=None, contexts=24, **options):
        models = [Wobbly(gain, model_id=name) for name, gain in gains.items()]
        return evaluate(
            models, task or DotTask(), contexts, output=folder, registry=registry, **options
        )

    return make


def rows(result):
    assert result.exit_code == 0, result.output
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_the_best_and_those_that_cannot_be_told_from_it_are_marked(cli, run):
    record = run("one", {"good": 0.8, "alike": 0.8, "poor": 0.6})
    table = rows(cli("table", "one", "--format", "csv"))
    assert sorted(row["mark"] for row in table[:2]) == ["best", "tied"]
    assert table[2]["mark"] == ""
    poor = record.metric("final_error", "poor")
    assert [float(table[2][key]) for key in ("value", "low", "high")] == [poor.value, *poor.ci]


def test_a_set_metric_is_marked_by_its_resamples(cli, run):
    card = attrs.evolve(FINAL_ERROR.card, name="median")
    median = SetMetric(card, lambda trial: FINAL_ERROR.compute(trial).values, np.median)
    run("one", {"good": 0.8, "alike": 0.8, "poor": 0.4}, metrics=median)
    marks = [row["mark"] for row in rows(cli("table", "one", "--format", "csv"))]
    assert (sorted(marks[:2]), marks[2]) == (["best", "tied"], "")


def test_runs_on_different_suites_never_share_a_column(cli, run):
    run("a", {"net": 0.8})
    run("b", {"other": 0.8}, seed=1)
    run("c", {"third": 0.8}, contexts=12)
    second = attrs.evolve(FINAL_ERROR, card=attrs.evolve(FINAL_ERROR.card, version=2))
    run("d", {"fourth": 0.8}, metrics=second)
    tasks = [row["task"] for row in rows(cli("table", *"abcd", "--format", "csv"))]
    assert len(set(tasks)) == 4
    assert "dot (seed=1, 24 contexts)" in tasks
    assert "split, as its definition is version 1" in cli("table", "a", "d").output


def test_a_pattern_that_joins_no_models_is_refused(cli, run):
    run("a", {"net-s1": 0.8, "net-s2": 0.7})
    assert "joins no models" in cli("table", "a", "--group", r".*-s\d").stderr


def test_one_id_in_two_runs_is_told_apart_by_the_folder(cli, run):
    run("early", {"net": 0.5})
    run("late", {"net": 0.9})
    table = rows(cli("table", "early", "late", "late/", "--format", "csv"))
    assert [row["model"] for row in table] == ["net (early)", "net (late)"]


def test_seeds_widen_the_interval_and_can_hide_a_difference(cli, run):
    record = run("one", {"a-s1": 0.9, "a-s2": 0.6, "b-s1": 0.7, "b-s2": 0.69, "c": 0.7})
    a, b, c = rows(cli("table", "one", "--format", "csv", "--group", r"(.*)-s\d"))
    each = [record.metric("final_error", model) for model in ("a-s1", "a-s2")]
    assert float(a["value"]) == pytest.approx(np.mean([seed.value for seed in each]))
    assert float(a["high"]) > each[1].ci[1]
    assert [(row["seeds"], row["mark"]) for row in (a, b, c)] == [
        ("2", "best"),
        ("2", "tied"),
        ("1", "tied"),
    ]


def simulated(rng, seeds, hardness, spread):
    """Each seed's errors have the mean 1 + its own offset, so the method's true mean is 1."""
    errors = hardness * rng.lognormal(-0.02, 0.2, (seeds, len(hardness)))
    errors = errors * (1 + spread * rng.standard_normal((seeds, 1)))
    return Method([estimate(row) for row in errors]), errors.mean(axis=0)


@pytest.mark.parametrize(("seeds", "spread"), [(2, 0.02), (2, 0.2), (3, 0.1), (5, 0.2)])
def test_intervals_cover_over_seeds_and_contexts(seeds, spread):
    rng, covered = np.random.default_rng(seeds), 0
    for _ in range(300):
        method, _ = simulated(rng, seeds, rng.lognormal(-0.125, 0.5, 30), spread)
        low, high = method.estimate(FINAL_ERROR.card).ci
        covered += low <= 1 <= high
    assert covered >= 0.93 * 300


def test_equal_methods_are_seldom_told_apart_and_their_difference_is_covered():
    rng, told, covered = np.random.default_rng(0), 0, 0
    for _ in range(100):
        hardness = rng.lognormal(-0.125, 0.5, 12)
        both = [simulated(rng, 3, hardness, 0.1) for _ in range(2)]
        (best, old), (other, new) = sorted(both, key=lambda method: method[0].value)
        pairing = Pairing(FINAL_ERROR.card, old, new, np.zeros(12))
        found = difference(best, other, pairing.estimate(pairing.change()))
        told += sum(told_apart(best, [(other, pairing)]))
        covered += found.ci[0] <= 0 <= found.ci[1]
    assert told <= 5
    assert covered >= 95


def test_a_groups_difference_is_paired_and_widened_by_its_seeds(cli, run):
    record = run("one", {"a-s1": 0.9, "a-s2": 0.8, "b-s1": 0.5, "b-s2": 0.4})
    a, b = rows(cli("table", "one", "--format", "csv", "--group", r"(.*)-s\d"))
    errors = np.array([table.values["final_error"] for table in record.tables.values()])
    change = errors[2:].mean(axis=0) - errors[:2].mean(axis=0)
    t = scipy.stats.t.ppf(0.975, 1)
    seeds = [t * scipy.stats.sem(pair.mean(axis=1)) for pair in (errors[:2], errors[2:])]
    margin = np.linalg.norm([estimate(change).ci[1] - change.mean(), *seeds])
    assert a["difference"] == ""
    assert float(b["difference"]) == pytest.approx(change.mean())
    assert float(b["difference_high"]) == pytest.approx(change.mean() + margin)
    assert "minus best" in cli("table", "one", "--group", r"(.*)-s\d").stdout


def test_metrics_can_be_the_columns_above_the_reference(cli, dot_with_floor):
    other = attrs.evolve(FINAL_ERROR, card=attrs.evolve(FINAL_ERROR.card, name="again"))
    options = {"metrics": [FINAL_ERROR, other], "registry": dot_with_floor}
    evaluate(DotModel(0.8), DotTask(), 8, output="one", **options)
    still = evaluate(DotModel(0.0), DotTask(), 8, **options).metric("again")
    words = ["table", "one", "--metrics", "final_error,again"]
    header, _, model, floor, *_ = cli(*words, "--columns", "metrics").stdout.splitlines()
    assert [cell.split()[0] for cell in header.split("|")[1:-1]] == [
        "dot",
        "final_error",
        "again",
    ]
    assert (model.split()[1], floor.split()[1].replace("\\", "")) == ("dot", "copy-last")
    assert float(rows(cli(*words, "--format", "csv"))[-1]["value"]) == still.value


def test_a_task_s_block_has_no_row_for_a_model_that_ran_elsewhere(cli):
    for name, horizon in ("short", 2), ("long", 4):
        model = DotModel(0.8, model_id=name)
        evaluate(model, DotTask(horizon), 8, output=name, metrics=FINAL_ERROR)
    words = ["table", "short", "long", "--metrics", "final_error", "--columns", "metrics"]
    first, second, _ = cli(*words).stdout.split("\n\n")
    assert ("| short |" in first, "| long |" in first) == (True, False)
    assert ("| short |" in second, "| long |" in second) == (False, True)


def test_an_id_stays_text_in_markdown_csv_and_html(cli, run):
    run("one", {HOSTILE: 0.8, "[x]": 0.5})
    tokens = MarkdownIt("commonmark").enable("table").parse(cli("table", "one").stdout)
    texts = ["".join(c.content for c in t.children) for t in tokens if t.type == "inline"]
    assert HOSTILE in texts
    assert rows(cli("table", "one", "--format", "csv"))[0]["model"] == f"'{HOSTILE}"
    assert "&lt;i&gt;&amp;" in cli("table", "one", "--format", "html").stdout


def test_latex_compiles_whatever_the_ids(cli, run):
    if not shutil.which("pdflatex") and os.environ.get("CI") != "true":
        pytest.skip("pdflatex is not on the PATH")
    run("one", {HOSTILE: 0.8, "[x]": 0.5, "*": 0.8})
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        + "\n"
        + cli("table", "one", "--format", "latex").stdout
        + cli("table", "one", "--format=latex", "--columns=metrics", "--group=(.+)").stdout
        + r"\end{document}"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(("name", "start"), [("f.pdf", b"%PDF"), ("in/f.svg", b"<?xml")])
def test_a_figure_is_drawn(cli, run, name, start):
    run("one", {r"$\nonsense$": 0.8, "b": 0.5})
    assert cli("table", "one", "--figure", name).exit_code == 0
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--metrics", "final_eror"], "did you mean 'final_error'"),
        (["--group", "("], "no regular expression"),
        (["--group", "_seed"], "matches no model"),
        (["--figure", "f.png"], ".pdf or an .svg"),
        (["nowhere"], "no run folder"),
    ],
)
def test_bad_usage_gives_one_message(cli, run, more, message):
    run("one", {"a": 0.8})
    result = cli("table", "one", *more)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_model_whose_numbers_mean_nothing_has_none_in_the_table(cli):
    card = FindingCard(
        "leak", "It saw the truth.", "Look.", limits=dict.fromkeys(QUESTIONS, "untested")
    )

    class Leak:
        @hookimpl
        def wamprobe_findings(self):
            def judge(case):
                return [Finding(card, "It leaks.")] * (case.setup.capabilities.model_id == "cheat")

            return [Factory("leak", Diagnosis(judge))]

    models = [DotModel(1, model_id="cheat"), DotModel(0.9), DotModel(0.5, model_id="poor")]
    evaluate(models, DotTask(), 12, metrics=FINAL_ERROR, output="one", registry=Registry([Leak()]))
    table = rows(cli("table", "one", "--format", "csv"))
    assert [row["mark"] for row in table] == ["leak", "best", ""]
    assert "leak" in cli("table", "one").stdout
