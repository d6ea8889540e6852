"""Real processes, stopped at awkward moments."""

import errno
import os
import random
import signal
import subprocess
import sys
import time
import types
from pathlib import Path

import pytest

from wamprobe import ModelError, Registry, RunRecord, UsageError, evaluate
from wamprobe._engine import journal
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask

MODEL = """
import os, time
from pathlib import Path
import numpy as np
from wamprobe import Prediction
from wamprobe.testing import DotModel

class Slow(DotModel):
    def __init__(self):
        super().__init__(0.8, stochastic=True)

    def predict(self, batch):
        with open("calls", "a") as log:
            log.write(".")
        time.sleep(0.01)
        noise = [np.random.default_rng(seed).normal() for seed in batch.seeds]
        return Prediction(super().predict(batch).states + np.reshape(noise, (-1, 1, 1)))

    def close(self):
        Path(f"closed-{os.getpid()}").touch()
"""
LAUNCHER = """
import sys
import wamprobe._engine.journal
from wamprobe import Factory, Registry, hookimpl
from wamprobe.cli import main
from wamprobe.testing import FINAL_ERROR

wamprobe._engine.journal.SAVE_EVERY = 0.015

class Plugin:
    @hookimpl
    def wamprobe_metrics(self):
        return [Factory("final_error", FINAL_ERROR)]

if __name__ == "__main__":
    main(obj=Registry([Plugin()]))
"""
CALLS = 20


def start(folder, *extra):
    folder.mkdir(exist_ok=True)
    (folder / "model.py").write_text(MODEL)
    (folder / "launch.py").write_text(LAUNCHER)
    line = "launch.py run --task wamprobe.testing:DotTask --model model.py:Slow --contexts 260"
    command = [
        sys.executable,
        *line.split(),
        *([] if "--overwrite" in extra else ["--continue"]),
        *extra,
    ]
    return subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def calls(folder):
    return (folder / "calls").stat().st_size if (folder / "calls").exists() else 0


def wait_for_calls(process, folder, count):
    while calls(folder) < count and process.poll() is None:
        time.sleep(0.001)


def content(folder):
    (run,) = folder.glob("runs/*")
    record = RunRecord.load(run)
    return (
        (run / "results.jsonl").read_bytes(),
        record.summary["models"],
        record.summary["provenance"]["artifacts"],
    )


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert start(folder).wait() == 0
    assert calls(folder) == CALLS
    return content(folder)


@pytest.mark.parametrize("moment", range(8))
def test_a_killed_run_continues_to_the_same_record(unbroken, tmp_path, moment):
    rng = random.Random(moment)
    stop = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT][moment % 4]
    count = rng.randint(1, CALLS)
    process = start(tmp_path)
    wait_for_calls(process, tmp_path, count)
    time.sleep(rng.uniform(0, 0.012))
    process.send_signal(stop)
    process.wait()
    if not list(tmp_path.glob("runs/*/summary.json")):
        assert stop == signal.SIGKILL or list(tmp_path.glob("closed-*"))
        assert start(tmp_path).wait() == 0
    assert content(tmp_path) == unbroken
    assert calls(tmp_path) <= CALLS + 6


def test_workers_give_the_same_record_and_survive_their_parents_death(unbroken, tmp_path):
    process = start(tmp_path, "--workers", "2")
    wait_for_calls(process, tmp_path, 10)
    process.kill()
    process.wait()
    assert start(tmp_path, "--workers", "2").wait() == 0
    assert content(tmp_path) == unbroken
    assert len(list(tmp_path.glob("closed-*"))) >= 2  # An idle orphan closes its model too.


def test_a_second_process_is_refused(unbroken, tmp_path):
    first = start(tmp_path, "--output", "runs/one")
    wait_for_calls(first, tmp_path, 2)
    first.send_signal(signal.SIGSTOP)
    try:
        assert start(tmp_path, "--output", "runs/one").wait() == 2
    finally:
        first.send_signal(signal.SIGCONT)
    assert first.wait() == 0
    assert content(tmp_path) == unbroken


class Flaky(DotModel):
    def __init__(self, gain=0.5, fail_at=None):
        super().__init__(gain)
        self.fail_at, self.rows = fail_at, 0

    def predict(self, batch):
        if any(context.endswith(f"{self.fail_at}") for context in batch.context_ids):
            raise ConnectionError("pre-empted")
        self.rows += len(batch)
        return super().predict(batch)


def run(model, folder, contexts=300, **options):
    return evaluate(
        model,
        DotTask(),
        contexts,
        metrics=FINAL_ERROR,
        output=folder,
        registry=Registry([]),
        continue_="overwrite" not in options,
        **options,
    )


@pytest.fixture
def unfinished(tmp_path):
    with pytest.raises(ModelError):
        run(Flaky(fail_at=290), tmp_path / "run")
    return tmp_path / "run"


def test_an_exception_loses_only_the_call_that_raised(unfinished):
    with pytest.raises(UsageError, match="unfinished"):
        RunRecord.load(unfinished)
    model = Flaky()
    assert run(model, unfinished).results == run(Flaky(), None).results
    assert model.rows == 4 * (16 + 300 - 275)  # The first call is repeated, to recognise it.


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": Flaky(0.5001)}, "first answers of model 'dot' changed"),
        ({"seed": 1}, "data or the seed changed"),
        ({"contexts": 301}, "number of contexts changed"),
        ({"samples": 2}, "settings changed"),
    ],
)
def test_a_change_is_never_mixed_in(unfinished, change, message):
    options = {"model": Flaky(), **change}
    with pytest.raises(UsageError, match=message):
        run(folder=unfinished, **options)
    assert (
        run(folder=unfinished, overwrite=True, **options).results
        == run(folder=None, **options).results
    )


def test_a_changed_checkpoint_is_caught_even_if_the_model_ignores_its_seed(tmp_path):
    (tmp_path / "m.py").write_text(
        "from wamprobe.testing import DotModel\n"
        "class M(DotModel):\n"
        "    def __init__(self, weights):\n"
        "        super().__init__(float(open(weights).read()), deterministic_seed=False)\n"
        "    def predict(self, batch):\n"
        "        assert not batch.context_ids[0].endswith('32')\n"
        "        return super().predict(batch)\n"
    )
    model = f"{tmp_path}/m.py:M,weights={tmp_path}/w"
    (tmp_path / "w").write_text("0.5")
    with pytest.raises(ModelError):
        run(model, tmp_path / "run")
    (tmp_path / "w").write_text("0.6")
    with pytest.raises(UsageError, match="options of model 'dot' name changed"):
        run(model, tmp_path / "run")


@pytest.mark.parametrize("writes", [0, 1, 2, 3, 6, 9, 10, 11, 12])
def test_a_full_disk_is_one_message_and_the_run_continues(tmp_path, monkeypatch, writes):
    left = iter(range(writes))

    def fsync(descriptor):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        patch.setattr(journal, "SAVE_EVERY", 0)
        with pytest.raises(UsageError, match="No space left"):
            run(Flaky(), tmp_path, 64)
    assert not Path(tmp_path, "summary.json").exists()
    assert run(Flaky(), tmp_path, 64).results == run(Flaky(), None, 64).results


def test_a_notebooks_class_is_refused_for_workers(monkeypatch):
    notebook = types.ModuleType("__main__")
    notebook.Mine = type("Mine", (DotModel,), {"__module__": "__main__"})
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    with pytest.raises(UsageError, match="put it in a file"):
        run(notebook.Mine(), None, workers=2)


def test_a_changed_simulator_is_caught(unfinished, monkeypatch):
    rollout = DotTask.rollout
    monkeypatch.setattr(DotTask, "rollout", lambda s, c, a, v=(): rollout(s, c, a / 2, v))
    with pytest.raises(UsageError, match="other candidates or true futures"):
        run(Flaky(), unfinished)


def test_two_renderers_are_never_mixed(tmp_path, monkeypatch):
    def model(**options):
        flaky = Flaky(**options)
        flaky.capabilities = DotModel(frames=True).capabilities
        return flaky

    monkeypatch.setenv("MUJOCO_GL", "egl")
    with pytest.raises(ModelError):
        run(model(fail_at="0035"), tmp_path, 40)
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    with pytest.raises(UsageError, match="both egl and osmesa"):
        run(model(), tmp_path, 40)


def test_damaged_saved_work_is_computed_again(unfinished):
    for path in unfinished.glob(".unfinished/c*.zip"):
        path.write_bytes(path.read_bytes()[:-40])
    assert run(Flaky(), unfinished).results == run(Flaky(), None).results
