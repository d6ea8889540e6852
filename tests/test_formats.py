"""The schemas, and a stored run of format 1, which every later release must open whole."""

import json
import shlex
import shutil
from importlib import resources
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

import wamprobe
from wamprobe.cli import main

STORED = Path(__file__).parent / "data" / "format-1"
REFERENCE = Path(__file__).parent / "data" / "reference"


def cli(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def validate(folder):
    def refuse(constant):
        raise ValueError(f"{constant} is not strict JSON")

    def check(text, name):
        schema = resources.files("wamprobe") / "schemas" / f"{name}.schema.json"
        jsonschema.validate(json.loads(text, parse_constant=refuse), json.loads(schema.read_text()))

    check((folder / "summary.json").read_text(), "summary")
    for line in (folder / "results.jsonl").read_text().splitlines():
        check(line, "results")


@pytest.mark.parametrize(
    "command",
    [
        ["run", "--task=blockpush", "--model=noisy", "--model=copy-last", "--contexts=3"],
        ["closed-loop", "--task", "pointmass", "--model", "noisy", "--contexts", "2"],
        ["score", REFERENCE / "truth.npz", REFERENCE / "predictions.npz"],
    ],
    ids=lambda command: command[0],
)
def test_every_command_writes_what_the_schemas_say(command, tmp_path):
    cli(*command, "--output", tmp_path)
    validate(tmp_path)
    assert (tmp_path / "report.html").exists()
    assert (tmp_path / "report.md").exists()


def test_a_null_without_its_reason_breaks_the_schema(tmp_path):
    folder = Path(shutil.copytree(STORED / "run", tmp_path / "run"))
    summary = json.loads((folder / "summary.json").read_text())
    del summary["models"]["copy-last"]["metrics"]["crc_spearman"]["reason"]
    (folder / "summary.json").write_text(json.dumps(summary))
    with pytest.raises(jsonschema.ValidationError, match="reason"):
        validate(folder)


@pytest.mark.parametrize("name", ["run", "closed-loop"])
def test_a_stored_run_opens_whole(name, tmp_path):
    folder = Path(shutil.copytree(STORED / name, tmp_path / name))
    record = wamprobe.RunRecord.load(folder)
    lines = (folder / "results.jsonl").read_text().splitlines()
    assert record.results == list(map(json.loads, lines))
    assert record.summary == json.loads((folder / "summary.json").read_text())
    assert set(record.examples) == {f"examples/{path.name}" for path in folder.glob("examples/*")}
    cli("report", folder)
    assert "noisy" in (folder / "report.md").read_text()
    cli("compare", folder, "--old-model=noisy", "--new-model=noisy", "--gate=top1_regret:0")


@pytest.mark.parametrize("name", ["run", "closed-loop"])
def test_a_stored_run_pairs_with_a_fresh_one(name, tmp_path, monkeypatch):
    """A changed seed stream or fingerprint would part users' stored runs from their new ones."""
    stored = wamprobe.RunRecord.load(STORED / name)
    monkeypatch.chdir(tmp_path)
    cli(*shlex.split(stored.summary["provenance"]["command"])[1:])
    fresh = wamprobe.RunRecord.load(tmp_path / name)
    assert fresh.context_ids == stored.context_ids
    for model, table in stored.tables.items():
        for key, values in table.values.items():
            if fresh.summary["cards"][key.partition("/")[0]].get("version", 1) == 1:
                assert fresh.tables[model].values[key] == pytest.approx(values, nan_ok=True), key
    paired = wamprobe.compare(stored, fresh, ["top1_regret:0"])
    assert "top1_regret" in {difference.metric for difference in paired.differences}
    assert not [verdict for verdict in paired.gates if verdict.status == "fail"]


def test_a_benchs_reports_link_back_to_its_index(tmp_path):
    (tmp_path / "s.toml").write_text('contexts = 2\nmetrics = "state_fde"\ntasks = ["pointmass"]')
    cli("bench", tmp_path / "s.toml", "--model=noisy", "--output", tmp_path / "out")
    assert 'href="../index.html"' in (tmp_path / "out/pointmass/report.html").read_text()


def test_a_stored_bench_opens_whole(tmp_path):
    folder = Path(shutil.copytree(STORED / "bench", tmp_path / "bench"))
    rows = cli("table", folder, "--format=csv", "--metrics=state_fde").stdout.splitlines()
    assert rows[1].startswith("state_fde,pointmass,noisy,0.03283459332609154,0.0228662225993")
    assert rows[2].startswith("state_fde,pointmass,copy-last,0.23788366973704891,0.1887505965")
    assert rows[3].startswith("state_fde,pointmass,broken,,") and ",failed" in rows[3]
    cli("report", folder / "pointmass")
    assert len(wamprobe.RunRecord.load(folder / "pointmass").examples) == 4
