import re

import pytest

from wamprobe import UsageError

CLEAN = "model,looks,motion\nZoë,0.94,0.5\nB,0.91,0.125\nC,0.8,-0.2\nD,0.85,0.3\n"
TABS = CLEAN.replace(",", "\t")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "tabs": TABS,
    "semicolons and decimal commas": GERMAN,
    "quoted decimal commas": re.sub(r"(-?0)\.(\d+)", r'"\1,\2"', CLEAN),
    "Excel's separator line": "sep=;\n" + GERMAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": TABS.encode("utf-16"),
    "Windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "title": "Table 2: looks, motion, and more; March\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "letter case": CLEAN.replace("model,looks,motion", "MODEL, Looks ↑,Motion (%)"),
    "Markdown bold": CLEAN.replace("0.94", "**0.94**").replace("Zoë", "**Zoë**"),
    "LaTeX bold": CLEAN.replace("0.94", r"\textbf{0.94}").replace("0.5", r"$\mathbf{0.5}$"),
    "other marks": CLEAN.replace("0.91", "<u>0.91</u>").replace("0.3", "0.3†"),
    "errors": CLEAN.replace("0.94", "0.94 ± 0.01").replace("0.3", "0.3 (0.02)"),
    "true minus": CLEAN.replace("-", "−"),
    "exponent": CLEAN.replace("0.125", "1.25E-01"),
    "names last": re.sub(r"(?m)^(\w+),(.*)$", r"\2,\1", CLEAN),
    "Markdown": re.sub(r"(?m)^(.+)$", r"| \1 |", CLEAN.replace(",", " | ")).replace(
        "\n", "\n|:--|--:|--:|\n", 1
    ),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it_gives_the_clean_values(study, table, content):
    result = study(*table(content), "--json")
    assert [(row["model"], row["x"], row["y"]) for row in result["rows"]] == [
        ("Zoë", 0.94, 0.5),
        ("B", 0.91, 0.125),
        ("D", 0.85, 0.3),
        ("C", 0.8, -0.2),
    ]
    assert result["spearman"] == pytest.approx(0.8)
    assert result["left_out"] == []


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["94.5%", "91 %", "8"], [], [94.5, 91, 8]),
        (["1,234", "987.5", "12"], [], [1234, 987.5, 12]),
        (["1.234", "987,5", "12"], [], [1234, 987.5, 12]),
        (["1 234,5", "1.100", "12"], [], [1234.5, 1100, 12]),
        (["3,456", "2,345", "1,234"], [], [3.456, 2.345, 1.234]),
        (["1,234", "987", "12"], ["--decimal", "point"], [1234, 987, 12]),
        (["1,234", "987", "12"], ["--decimal", "comma"], [987, 12, 1.234]),
    ],
)
def test_percentages_and_thousands(study, table, cells, options, values):
    content = "model;looks;motion\n" + "".join(f"m{i};{c};{i}\n" for i, c in enumerate(cells))
    assert [row["x"] for row in study(*table(content), *options, "--json")["rows"]] == values


def test_rows_without_both_values_are_left_out_visibly(study, table):
    arguments = table(CLEAN + "E,0.7,\nF,—,0.1\nG,n/a,N/A\nAverage,0.8,0.2\nSource: us, 2026 run\n")
    result, text = study(*arguments, "--json"), study(*arguments)
    assert result["n"] == 4
    assert [row["model"] for row in result["left_out"]] == ["E", "F", "G", "Average", "Source: us"]
    assert "Left out: E (no value for motion on line 6)" in text


def test_the_names_are_the_column_that_tells_rows_apart(study, table):
    arguments = table("#,kind,entry,looks,motion\n1,open,A,2,2\n2,open,B,1,1\n")
    assert [row["model"] for row in study(*arguments, "--json")["rows"]] == ["A", "B"]
    assert [row["model"] for row in study(*arguments, "--names", "#", "--json")["rows"]] == [
        "1",
        "2",
    ]


REFUSED = {
    "no column 'motion'. Its columns are: model, looks, dyn": CLEAN.replace("motion", "dyn"),
    "'looks' heads columns 1 and 2": CLEAN.replace("model", "looks"),
    "line 3: 'about 0.91' under looks is not a number": CLEAN.replace("0.91", "about 0.91"),
    "line 3: '0.91²' under looks": CLEAN.replace("0.91", "0.91²"),
    "line 3: '1e999' under looks": CLEAN.replace("0.91", "1e999"),
    "line 3: '0.91' stands among percentages": CLEAN.replace("0.94", "94%"),
    "line 2: '1,234' under looks could hold": "model;looks;motion\nA;1,234;1\nB;987;2\n",
    "line 3: 4 cells, but the header has 3": CLEAN.replace("0.91", "0,91"),
    "line 3: 3 cells, but the header has 4": "model,looks,motion,z\nA,1,2,3\nB,2,3\n",
    "line 3: a quotation mark opens": CLEAN.replace("B", '"B').replace("C", 'C"'),
    "line 5: 'B' is also on line 3": CLEAN.replace("D", "B"),
    "line 6: a second table": CLEAN + "model,motion,looks\nE,1,2\n",
    "needs at least 2 models": "model,looks,motion\nA,1,2\nB,1,\n",
    "no rows of numbers": "model,looks,motion\n",
    "is empty": "\n",
    "is not a text table": b"PK\x03\x04\x00\x00\x81\x8d",
    "over 2,000 rows": CLEAN + "E,1,2\n" * 3000,
    "over 2,000,000 bytes": "x" * 2_000_001,
}


@pytest.mark.parametrize(("message", "content"), REFUSED.items(), ids=REFUSED)
def test_an_ambiguous_table_is_refused_with_the_cause(study, table, message, content):
    with pytest.raises(UsageError, match=re.escape(message)):
        study(*table(content))
