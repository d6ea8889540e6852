import itertools
import os
import random
import shutil
import time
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
        ".parts",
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
    assert "--continue" in cli(*BENCH).stderr
    assert cli(*BENCH, "--continue").exit_code == 0
    assert calls() == for_three / 3 + 3  # Each finished run is recognised by one call.
    assert list(RunRecord.load("out/long").tables) == ["a", "b"]


def stored():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


@pytest.mark.parametrize("change", ["named weights", "unnamed weights", "option", "fewer models"])
def test_a_change_is_refused_before_anything_is_replaced(cli, monkeypatch, change):
    weights(a_dot=0.5, a_long=0.4, b_long=0.8)
    assert cli(*BENCH).exit_code == 3
    before, words = stored(), list(BENCH)
    weights(b_dot=0.9)
    if change == "named weights":
        weights(b_long=1.0)
    elif change == "unnamed weights":
        monkeypatch.setenv("FACTOR", "2")
    elif change == "option":
        words[-1] += ",sig=2"
    else:
        del words[4:6]
    result = cli(*words, "--continue")
    assert (result.exit_code, stored()) == (2, before)
    assert ("leaves out" if change == "fewer models" else "changed") in result.stderr


def test_a_model_can_be_added_or_done_again(cli):
    weights(a_dot=0.5, b_dot=0.9, a_long=0.4, b_long=0.8)
    assert cli(*BENCH[:-2], "--continue").exit_code == 0
    assert cli(*BENCH, "--continue").exit_code == 0
    weights(b_dot=1.0)
    shutil.rmtree(cli(*BENCH, "--continue").stderr.split()[-1])
    assert cli(*BENCH, "--continue").exit_code == 0
    assert RunRecord.load("out/dot").metric("final_error", "b").value == 0
    assert RunRecord.load("out/dot").metric("final_error", "a").value > 0


@pytest.mark.parametrize("seed", range(12))
def test_an_interrupted_bench_continues_to_the_same_files(cli, monkeypatch, seed):
    def results(folder):
        names = ["index.html", "bench.json", "dot/results.jsonl", "long/results.jsonl"]
        return [Path(folder, name).read_bytes() for name in names]

    def fsync(_):
        if next(writes) == stop:
            raise KeyboardInterrupt

    weights(a_dot=0.5, b_dot=0.9, a_long=0.4, b_long=0.8)
    monkeypatch.setattr(os, "fsync", fsync)
    writes, stop = itertools.count(), -1
    cli(*BENCH, "--output", "whole")
    total = next(writes)
    writes, stop = (
        itertools.count(),
        total - 1 if seed == 0 else random.Random(seed).randrange(total),
    )
    assert cli(*BENCH, "--continue").exit_code == 130
    assert cli(*BENCH, "--continue").exit_code == 0
    assert results("out") == results("whole")


def test_long_work_is_not_given_up_unasked(cli):
    weights(a_dot=0.5, b_dot=0.9, a_long=0.4, b_long=0.8)
    cli(*BENCH)
    Path("out/bench.json").unlink()
    assert "Starting out again" in cli(*BENCH).stderr
    Path("out/bench.json").unlink()
    os.utime(next(Path("out/.parts").rglob("summary.json")), (time.time() - 600,) * 2)
    assert "10 min of unfinished work; pass --continue" in cli(*BENCH).stderr


def test_a_failure_shows_no_credential(cli):
    result = cli(*BENCH[:4], "--model", "model.py:Dot,weights=quince123,api_key=quince123")
    assert result.exit_code == 3
    assert "quince" not in result.output + str(list(stored().values()))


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


def test_a_task_is_named_in_any_script(tmp_path):
    (tmp_path / "s.toml").write_text('tasks = ["log,path=抓取", "log,path=a b_c"]', "utf-8")
    assert [task.name for task in load_suite(str(tmp_path / "s.toml")).tasks] == ["抓取", "a-b-c"]


def test_data_is_found_beside_the_suites_file(tmp_path):
    (tmp_path / "s.toml").write_text('\ufeff[[tasks]]\r\ntask = "log,path=data/kitchen,horizon=4"')
    (task,) = load_suite(str(tmp_path / "s.toml")).tasks
    assert (task.name, task.task) == ("kitchen", f"log,path={tmp_path}/data/kitchen,horizon=4")
