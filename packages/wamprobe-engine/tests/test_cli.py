import json
from pathlib import Path

import pytest

from wamprobe import Factory, RunRecord, UsageError, hookimpl
from wamprobe.testing import FINAL_ERROR, DotTask

RUN = "run --task dot --model dot,gain=0.5 --contexts 5"


def test_run_writes_a_folder_that_report_rebuilds(cli):
    result = cli(f"{RUN} --output out --all")
    assert result.exit_code == 0
    assert "final_error" in result.stdout
    assert "5/5" in result.stderr
    report = Path("out/report.md").read_text()
    Path("out/report.md").unlink()
    assert cli("report out").exit_code == 0
    assert Path("out/report.md").read_text() == report
    assert sorted(p.name for p in Path("out").iterdir()) == [
        ".origin.zip",
        "examples",
        "report.md",
        "results.jsonl",
        "summary.json",
    ]


def test_the_default_folder_is_new_each_time(cli):
    assert [cli(line).exit_code for line in (RUN, RUN)] == [0, 0]
    assert len(list(Path("runs").glob("dot-*/summary.json"))) == 2


def test_overwrite_removes_only_our_files_and_only_when_the_new_run_can_start(cli):
    cli(f"{RUN} --model dot,id=second --output out")
    Path("out/examples/mine.txt").write_text("keep")
    assert "--overwrite" in cli(f"{RUN} --output out").stderr
    assert cli("run --task dot --model nope --output out --overwrite").exit_code == 2
    assert len(RunRecord.load("out").tables) == 2
    assert cli(f"{RUN} --output out --overwrite").exit_code == 0
    names = sorted(path.name for path in Path("out/examples").iterdir())
    assert names == [
        "0-typical.npz",
        "0-worst-2.npz",
        "0-worst-3.npz",
        "0-worst.npz",
        "contexts.npz",
        "mine.txt",
    ]


@pytest.mark.parametrize("name", ["report.md", "summary.json"])
def test_a_strangers_file_is_never_replaced(cli, name):
    Path(name).write_text("{}")
    assert cli(f"{RUN} --output . --overwrite").exit_code == 2
    assert [path.name for path in Path().iterdir()] == [name]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{RUN} --contexts 0", "contexts must be between 1"),
        (f"{RUN} --seed -1", "seed must be"),
        (f"{RUN} --workers 0", "workers must be"),
        ("run --task dott --model dot", "did you mean 'dot'"),
        ("run --task dot,horizn=3 --model dot", "did you mean 'horizon'"),
        ("run --task dot,horizon=x --model dot", "must be a whole number"),
        ("run --task dot --model missing.py:M", "no file missing.py"),
        ("run --task dot --model no.such:M", "no module 'no.such'"),
        ("run --task dot --model model.py", "file.py:Name"),
        (f"{RUN} --metrics error", "did you mean 'errors'"),
        (f"{RUN} --output taken", "is a file"),
        (f"{RUN} --output taken/below", "cannot write to"),
        ("report .", "no run folder"),
        ("rnu", "did you mean 'run'"),
    ],
)
def test_bad_usage_gives_one_message(cli, line, message):
    Path("taken").touch()
    result = cli(line)
    assert result.exit_code == 2
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not list(Path().glob("runs/*"))


def test_a_failing_model_exits_3_with_its_traceback(cli):
    Path("m.py").write_text(
        "from wamprobe.testing import DotModel\nclass M(DotModel):\n  predict = lambda s, b: 1 / 0"
    )
    result = cli("run --task dot --model m.py:M")
    assert result.exit_code == 3
    assert 'm.py", line 3' in result.stderr


@pytest.mark.parametrize("name", ["results.jsonl", "summary.json", "examples/0-worst.npz"])
def test_a_truncated_record_is_refused(cli, name):
    cli(f"{RUN} --output out")
    path = Path("out", name)
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))
    with pytest.raises(UsageError, match="truncated"):
        RunRecord.load("out")


class Broken:
    @hookimpl
    def wamprobe_tasks(self):
        raise ImportError("no libfoo")


class Cardless:
    @hookimpl
    def wamprobe_metrics(self):
        return [Factory("bare", lambda: object())]


class Rival:
    @hookimpl
    def wamprobe_tasks(self):
        return [Factory("dot", DotTask)]

    @hookimpl
    def wamprobe_metrics(self):
        return [Factory("alias", FINAL_ERROR, default=False)]


def test_a_broken_plugin_is_shown_and_stops_nothing(cli):
    listed = json.loads(cli("list-plugins --json", Broken()).stdout)
    assert [entry["error"] for entry in listed] == [None, None, "ImportError: no libfoo"]
    assert cli(RUN, Broken()).exit_code == 0


def test_a_metric_without_a_card_is_refused(cli):
    assert "has no card" in cli(f"{RUN} --metrics bare", Cardless()).stderr
    assert cli(f"{RUN} --output out", Cardless()).exit_code == 0
    assert "has no card" in RunRecord.load("out").summary["models"]["dot"]["skipped"]["bare"]


def test_one_name_claimed_twice_names_both(cli):
    for line in (RUN, "list-plugins"):
        result = cli(line, Rival())
        assert result.exit_code == 2
        assert "DotPlugin and Rival" in result.stderr


def test_no_secret_reaches_an_artifact(cli, tmp_path):
    Path("m.py").write_text(
        "from wamprobe.testing import DotModel\n"
        "def make(**options):\n"
        "    model = DotModel()\n"
        "    model.provenance = {'options': options, 'echo': 'used ' + options['api_key']}\n"
        "    return model\n"
    )
    secrets = [
        "hunter2!x",
        "p4ssw0rd",
        "querysecret",
        "hf_abcdefghijklmnop",
    ]
    options = "api_key={},hub=https://me:{}@example.org/x?t={},a={}".format(*secrets)
    line = (
        f"run --task dot --model {tmp_path}/m.py:make,{options},cache={Path.home()}/x/y --output o"
    )
    assert cli(line).exit_code == 0
    stored = b"".join(path.read_bytes() for path in Path("o").rglob("*") if path.is_file())
    for private in [*secrets, "example.org", f"{Path.home()}/"]:
        assert private.encode() not in stored
    assert "/m.py:make,api_key=<redacted>" in RunRecord.load("o").summary["provenance"]["command"]


def test_an_edited_report_is_never_replaced(cli):
    cli(f"{RUN} --output out")
    mine = Path("out/report.md").read_text() + "\nMy notes."
    Path("out/report.md").write_text(mine)
    for line in (f"{RUN} --output out --overwrite", "report out"):
        result = cli(line)
        assert result.exit_code == 2
        assert "not as WAMProbe wrote it" in result.stderr
    assert Path("out/report.md").read_text() == mine


def test_a_report_that_the_user_writes_during_the_run_stays(cli):
    Path("m.py").write_text(
        "from wamprobe.testing import DotModel\n"
        "class M(DotModel):\n"
        "    def close(self): open('out/report.md', 'w').write('mine')\n"
    )
    result = cli("run --task dot --model m.py:M --output out")
    assert result.exit_code == 0
    assert "report.md is not as WAMProbe wrote it" in result.stderr
    assert Path("out/report.md").read_text() == "mine"


def test_an_error_reaches_the_terminal_as_text_and_without_credentials(cli, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "tangerine-9")
    Path("m.py").write_text(
        "import os\n"
        "def make(password):\n"
        "    raise OSError(f'\\x1b[2J refused {password} and {os.environ[\"HUB_TOKEN\"]}')\n"
    )
    result = cli("run --task dot --model m.py:make,password=marmalade")
    assert result.exit_code == 3
    assert "\\x1b[2J refused <redacted> and <redacted>" in result.stderr
    assert not any(text in result.stderr for text in ("\x1b", "marmalade", "tangerine"))
