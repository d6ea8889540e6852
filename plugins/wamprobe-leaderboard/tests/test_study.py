import json
import re
from xml.etree import ElementTree

import attrs
import pytest

from wamprobe import UsageError
from wamprobe_leaderboard._board import Entry, Score
from wamprobe_leaderboard._ewmbench import ewmbench_board, overturn


def rows(looks, motion, header="model,looks,motion"):
    pairs = enumerate(zip(looks, motion, strict=True))
    return "\n".join([header, *(f"m{i},{x},{y}" for i, (x, y) in pairs)])


def test_ewmbench_in_json(study):
    result = study("ewmbench", "--json")
    assert result["spearman"] == pytest.approx(1 - 6 * 34 / (7 * 48))
    assert result["kendall_tau_b"] == pytest.approx(5 / 21)
    assert (result["p_one_sided"], result["exact"], result["orderings"]) == (997 / 5040, True, 5040)
    assert result["null_p95"] == pytest.approx(0.6786, abs=5e-5)
    assert (result["spread_x"], result["spread_y"]) == (0.9436 / 0.7963, 0.6197 / 0.0474)
    flattered = result["most_flattered"]
    assert (flattered["model"], flattered["reference"]) == ("OpenSora", "EnerVerse_FT")
    assert flattered["gap_x"]["share"] == pytest.approx(1 - 0.9210 / 0.9427)
    assert flattered["gap_y"]["ratio"] == pytest.approx(0.5363 / 0.0474)


def test_ewmbench_in_words(study):
    text = " ".join(study("EWMBench").split())
    for expected in [
        "OpenSora 0.9210 3 0.0474 7 -4",
        "0.3929 (squared rank differences 34)",
        "0.1978 (exact: 997 of 5,040 orderings); the null's 95th percentile is 0.6786",
        "1.18×",
        "13.07×",
        "2.3% behind on SceneC",
        "gap of 11.3× on Dyn",
        "disagree on 8 of 21 pairs",
        "cannot show that the agreement is real",
        "No row does: the best is 0.6197",
        "not on actions",
    ]:
        assert expected in text


def test_a_row_that_would_overturn_the_finding_is_named():
    board = ewmbench_board()
    newcomer = Entry("New", Score(0.93, "0.93"), Score(0.89, "0.89"))
    assert "met by New" in overturn(attrs.evolve(board, entries=(*board.entries, newcomer)))


def test_other_ewmbench_columns_do_not_inherit_the_finding(study):
    text = study("ewmbench", "--x", "clip", "--reference", "kling")
    assert "CLIP against Dyn" in text
    assert "Against Kling" in text
    assert "overturn" not in text


@pytest.mark.parametrize(
    ("heading", "options"),
    [
        ("motion", ["--lower-is-better", "MOTION"]),
        ("motion", ["--lower-is-better", "y"]),
        ("motion ↓", []),
        ("motion ↓", ["--lower-is-better", "motion"]),
    ],
)
def test_lower_is_better(study, table, heading, options):
    content = rows([4, 3, 2, 1], [30, 10, 20, 40], f"model,looks,{heading}")
    result = study(*table(content), *options, "--json")
    assert [row["rank_y"] for row in result["rows"]] == [3, 1, 2, 4]
    assert result["spearman"] == pytest.approx(0.4)
    assert result["most_flattered"]["gap_y"] == {"difference": 20, "share": 2, "ratio": 3}


def test_a_constant_column_gives_null(study, table, tmp_path):
    arguments = table(rows([1, 2, 3], [0, 0, 0]))
    result = study(*arguments, "--json", "--output", tmp_path / "out")
    keys = "spearman kendall_tau_b p_one_sided null_p95 spread_y most_flattered"
    assert {result[key] for key in keys.split()} == {None}
    assert (result["reason"], result["spread_x"]) == ("motion is constant", 3)
    assert "null (motion is constant)" in study(*arguments)


@pytest.mark.parametrize(
    ("motion", "expected"),
    [
        ([0, 1, 2], "even the closest possible match of the orderings would have p = 0.1667"),
        ([0, 1, 2, 3], "are enough to show that the agreement is real"),
        ([4, 3, 2, 1, 0], "cannot show any agreement"),
        (range(15), "Monte Carlo with seed 0"),
    ],
)
def test_the_conclusion_follows_the_evidence(study, table, motion, expected):
    assert expected in " ".join(study(*table(rows(range(len(motion)), motion))).split())


def test_the_page_draws_the_ranks_and_the_null(study, tmp_path):
    study("ewmbench", "--output", tmp_path)
    assert json.loads((tmp_path / "rank-study.json").read_text())["n"] == 7
    page = (tmp_path / "rank-study.html").read_text(encoding="utf-8")
    slopes, histogram = map(ElementTree.fromstring, re.findall(r"(?s)<svg.*?</svg>", page))
    assert len(slopes.findall("g")) == 7
    assert [text.text for text in slopes.findall("g/text[@class='mark']")] == [
        "OpenSora · 3",
        "7 · OpenSora",
    ]
    whole, tail = (
        sum(float(bar.get("height")) for bar in histogram.findall(f"rect[@class='{kind}']"))
        for kind in ("", "mark")
    )
    assert tail / whole == pytest.approx(997 / 5040, abs=1e-3)


def test_names_stay_text_on_the_page(study, table, tmp_path):
    content = rows([3, 2, 1], [1, 2, 3]).replace("m0", "<script>&")
    study(*table(content), "--output", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;&amp;" in page
    assert "<script" not in page


def test_a_page_is_replaced_only_on_request(study, tmp_path):
    page = tmp_path / "page.html"
    page.write_text("mine")
    with pytest.raises(UsageError, match="--overwrite"):
        study("ewmbench", "--output", page)
    assert page.read_text() == "mine"
    study("ewmbench", "--output", page, "--overwrite")
    assert "OpenSora" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ewmbench", "--x", "dyn"], "two different columns"),
        (["ewmbench", "--reference", "Sora"], "takes one of EnerVerse_FT"),
        (["ewmbench", "--lower-is-better", "HSD"], "takes SceneC, Dyn, x or y"),
        (["absent.csv"], "absent.csv: No such file"),
    ],
)
def test_bad_usage_is_named(study, arguments, message):
    with pytest.raises(UsageError, match=message):
        study(*arguments)


def scored(table, heading, footer=""):
    """Success falls exactly as the column `heading` rises."""
    rows = f"Model,{heading},Success\nA,1,9\nB,2,7\nC,3,4\nMeanFlow,4,2\n{footer}"
    return table(rows)[0], "--x", heading, "--y", "success", "--json"


@pytest.mark.parametrize(
    "heading", ["FVD", "fid50k", "LPIPS (VGG)", "val_mse", "TrackingError", "L1", "Jerk ⇩", "rFVD"]
)
def test_a_heading_that_names_an_error_is_ranked_lowest_first(study, table, heading):
    result = study(*scored(table, heading))
    assert result["spearman"] == 1
    assert "--higher-is-better x" in result["notes"][0]
    assert study(*scored(table, heading), "--higher-is-better", "x")["spearman"] == -1


@pytest.mark.parametrize("heading", ["PSNR (dB)", "Fidelity", "FVD ↑", "Grade"])
def test_other_headings_are_ranked_highest_first(study, table, heading):
    assert study(*scored(table, heading))["spearman"] == -1


@pytest.mark.parametrize("heading", ["FVD score", "1 - LPIPS", "Error reduction", "Distance"])
def test_a_doubtful_heading_is_asked_about(study, table, heading):
    with pytest.raises(UsageError, match="--lower-is-better x or --higher-is-better x"):
        study(*scored(table, heading))
    assert study(*scored(table, heading), "--lower-is-better", "x")["spearman"] == 1


@pytest.mark.parametrize(
    "name", ["Std. dev.", "STDEV", "Standard deviation", "S.D.", "Mean (all models)", "Max", "SEM"]
)
def test_a_footer_is_no_model(study, table, name):
    result = study(*scored(table, "FVD", f"{name},0.5,0.1"))
    assert (result["spearman"], len(result["rows"]), len(result["left_out"])) == (1, 4, 1)
