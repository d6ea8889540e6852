from pathlib import Path

import pytest

from wamprobe import RunRecord, evaluate
from wamprobe.testing import DotModel, DotTask
from wamprobe_bench._suites import load_suite

BENCH = (
    *("bench", "suite.toml", "--output", "out"),
    *(
        "--model",
        "model.py:Dot,weights=a-{task},id=a",
        "--model",
        "model.py:Dot,weights=b-{task},id=b",
    ),
)


def weights(**gains):
    for name, gain in gains.items():
        Path(name.replace("_", "-")).write_text(str(gain))


def calls():
    count = Path("calls").stat().st_size
    Path("calls").write_text("")
    return count


def test_each_task_is_the_run_that_run_would_make(cli, registry):
    weights(a_dot=0.5, b_dot=0.9, a_long=0.4, b_long=0.8)
    result = cli(*BENCH)
    assert result.exit_code == 0
    models = [DotModel(0.4, model_id="a"), DotModel(0.8, model_id="b")]
    direct, stored = evaluate(models, DotTask(6), 20, registry=registry), RunRecord.load("out/long")
    assert (stored.results, stored.typed.models) == (direct.results, direct.typed.models)
    assert {path.name for path in Path("out").iterdir()} == {
        "bench.json",
        "index.html",
        "dot",
        "long",
    }
    assert 'href="long/report.html#model-2"' in Path("out/index.html").read_text()
    assert "finished bench" in cli(*BENCH).stderr


def test_a_failure_is_shown_and_only_it_is_tried_again(cli):
    weights(a_dot=0.5, b_dot=0.9, b_long=0.8)
    result = cli(*BENCH)
    assert result.exit_code == 3
    assert "a failed on long" in result.stderr
    assert "FileNotFoundError" in Path("out/index.html").read_text()
    assert "| failed |" in cli("table", "out").stdout
    for_three = calls()
    weights(a_long=0.4)
    assert cli(*BENCH).exit_code == 0
    assert calls() == for_three / 3
    assert list(RunRecord.load("out/long").tables) == ["a", "b"]


def test_finished_work_of_other_weights_is_never_reused(cli):
    weights(a_dot=0.5, b_dot=0.9, b_long=0.8)
    cli(*BENCH)
    weights(a_long=0.4, b_dot=1.0)
    assert cli(*BENCH).exit_code == 0
    assert RunRecord.load("out/dot").metric("final_error", "b").value == 0


def test_a_run_that_an_earlier_bench_left_never_stands_for_a_failed_one(cli):
    weights(a_dot=0.5, b_dot=0.9, a_long=0.4, b_long=0.8)
    cli(*BENCH)
    weights(a_long="broken", b_long="broken")
    assert cli(*BENCH, "--overwrite").exit_code == 3
    assert cli("table", "out").stdout.count("| failed |") == 2


def test_a_users_own_index_is_never_replaced(cli):
    Path("out").mkdir()
    Path("out/index.html").write_text("mine")
    assert cli(*BENCH, "--overwrite").exit_code == 2
    assert Path("out/index.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tasks = [", "is not TOML"),
        ("contexts = 5", "lists no task"),
        ('task = ["dot"]', "did you mean 'tasks'"),
        ('tasks = ["dot", "dot,horizon=6"]', "two tasks named 'dot'"),
        ('tasks = [{task = "dot", name = "../up"}]', "only letters"),
        ('contexts = "many"\ntasks = ["dot"]', "must be a whole number"),
    ],
)
def test_a_bad_suite_gives_one_message(cli, text, message):
    Path("suite.toml").write_text(text)
    result = cli(*BENCH)
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert message in result.stderr


def test_data_is_found_beside_the_suites_file(tmp_path):
    (tmp_path / "s.toml").write_text('\ufeff[[tasks]]\r\ntask = "log,path=data/kitchen,horizon=4"')
    (task,) = load_suite(str(tmp_path / "s.toml")).tasks
    assert (task.name, task.task) == ("kitchen", f"log,path={tmp_path}/data/kitchen,horizon=4")
