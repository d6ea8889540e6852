import json
import re
from xml.etree import ElementTree

import pytest

from wamprobe import UsageError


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
        "Spearman's rho is 0.3929",
        "0.1978 (exact: 997 of 5,040 orderings), and a significant rho exceeds 0.6786",
        "Beside EnerVerse_FT, OpenSora has 0.9210 against 0.9427 on SceneC",
        "disagree on 8 of 21 pairs",
        "can show neither that the columns agree",
        "the best has 0.6197",
        "not on actions",
    ]:
        assert expected in text


def test_other_ewmbench_columns_do_not_inherit_the_finding(study):
    text = study("ewmbench", "--x", "clip", "--reference", "kling")
    assert "CLIP against Dyn" in text
    assert "Beside Kling" in text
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
    assert "to compare: motion is constant" in study(*arguments)


@pytest.mark.parametrize(
    ("motion", "expected"),
    [
        ([0, 1, 2], "no ordering of so few models could be significant"),
        ([0, 1, 2, 3], "are enough to show that the agreement is real"),
        ([4, 3, 2, 1, 0], "can show neither"),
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
