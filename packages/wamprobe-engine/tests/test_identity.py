"""Runs are interrupted, one thing about the model changes, and no record mixes the two."""

import os
import random
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from wamprobe import ModelError, Registry, RunRecord, UsageError, evaluate
from wamprobe._engine import journal, provenance, resuming
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask

# Only `everywhere` shows in the first contexts, so the rest cannot be told from a sample.
MODEL = """
import json
from pathlib import Path
import numpy as np
from wamprobe import Prediction
from wamprobe.testing import DotModel
import early_part

class Model(DotModel):
    def __init__(self, checkpoint, weights_key, kind, sig):
        super().__init__(deterministic_seed=kind != "unseeded", max_batch=32)
        self.kind = kind
        self.provenance = {"trained_as": Path("declared").read_text()}
        self.everywhere = float(Path("unnamed").read_text())
        self.offset = (
            float(Path(checkpoint, "unet", "1", "w.safetensors").read_text())
            + json.loads(Path(checkpoint, "config.json").read_text())
            + {"ema": 0, "raw": 1}[weights_key]
            + int(self.provenance["trained_as"][-1])
            + int(sig)
        )

    def predict(self, batch):
        early_part.tick(len(batch))
        later = np.array([int(name[-3:]) >= 16 for name in batch.context_ids])[:, None, None]
        noise = (self.kind != "seeded") * 1e-4 * np.random.default_rng().random(batch.actions.shape)
        shift = self.everywhere + later * self.offset + noise
        return Prediction(super().predict(batch).states + shift)
"""
EARLY = """
rows, calls_left = 0, -1
def tick(count):
    global rows, calls_left
    calls_left -= 1
    if not calls_left:
        raise ConnectionError("pre-empted")
    rows += count
"""
FILES = {
    "weights": ("ck/unet/1/w.safetensors", "0.0", "1.0"),
    "config": ("ck/config.json", "0", "1"),
    "provenance": ("declared", "a1B2c3D4e5F6g7H8i9J0k0", "a1B2c3D4e5F6g7H8i9J0k1"),
    "unnamed weights": ("unnamed", "0", "1"),
}
CHANGES = [*FILES, "option", "option like a credential"]
CONTEXTS = 96


class Lab:
    def __init__(self):
        self.key, self.sig, self.rows = "ema", 0, 0
        Path("early_part.py").write_text(EARLY)
        Path("ck/unet/1").mkdir(parents=True)
        Path("model.py").write_text(MODEL)
        for name, text, _ in FILES.values():
            Path(name).write_text(text)

    def change(self, what):
        if what == "option":
            self.key = "raw"
        elif what == "option like a credential":
            self.sig = 1
        else:
            Path(FILES[what][0]).write_text(FILES[what][2])

    def run(self, kind="seeded", output="out", fail_at=-1, **options):
        """Imports everything afresh, as a new process would."""
        import early_part

        early_part.calls_left = fail_at
        model = f"model:Model,checkpoint=ck,weights_key={self.key},kind={kind}"
        try:
            record = evaluate(
                f"{model},sig={self.sig}",
                DotTask(),
                CONTEXTS,
                metrics=FINAL_ERROR,
                output=output,
                registry=Registry([]),
                **options,
            )
        finally:
            self.rows = early_part.rows
            for name in ("model", "early_part"):
                sys.modules.pop(name, None)
        return record.tables["dot"].values["final_error"]

    def interrupt(self, call, kind="seeded", **options):
        with pytest.raises(ModelError, match="pre-empted"):
            self.run(kind, fail_at=call, **options)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    return Lab()


@pytest.mark.parametrize("seed", range(36))
def test_no_record_mixes_two_models(lab, monkeypatch, seed):
    rng = random.Random(seed)
    kind = ["seeded", "unseeded", "secretly unseeded"][seed // len(CHANGES) % 3]
    monkeypatch.setattr(journal, "SAVE_EVERY", rng.choice([0, 1]))
    monkeypatch.setattr(resuming, "REDONE_SECONDS", rng.choice([0, 60]))
    change = CHANGES[seed % len(CHANGES)]
    lab.interrupt(rng.randint(2, 12), kind)
    lab.change(change)
    # Nothing can show this change, so only the user's --continue would mix the two.
    is_hidden = (kind, change) == ("unseeded", "unnamed weights")
    try:
        resumed = lab.run(kind, continue_=seed < 18 and not is_hidden)
    except UsageError as error:
        assert "unfinished" in str(error)
        resumed = lab.run(kind, overwrite=True)
    expected = lab.run(kind, output=None)
    assert expected[-1] > 1
    np.testing.assert_allclose(resumed, expected, atol=1e-3)


def test_a_fresh_run_asks_no_extra_row_and_a_resumed_one_a_single_call(lab):
    whole = lab.run(output="whole")
    assert lab.rows == 4 * CONTEXTS
    lab.interrupt(7)
    Path("model.py").write_text(f"{MODEL}# The crash is fixed.")
    Path("ck/train.py").write_text("pass")
    os.utime("ck/config.json", (1e9, 1e9))
    Path("ck/train.log").write_text("still going")
    assert np.array_equal(lab.run(continue_=True), whole)
    assert lab.rows == 4 * CONTEXTS - 6 * 32 + 32


@pytest.mark.parametrize("kind", ["unseeded", "secretly unseeded"])
def test_answers_that_do_not_repeat_are_continued_all_the_same(lab, kind):
    lab.interrupt(9, kind)
    assert len(lab.run(kind, continue_=True)) == CONTEXTS
    assert lab.rows <= 4 * CONTEXTS - 6 * 32


@pytest.mark.parametrize("what", CHANGES)
@pytest.mark.parametrize("finished", [False, True])
def test_continue_does_not_override_a_change(lab, what, finished):
    lab.run() if finished else lab.interrupt(6)
    lab.change(what)
    with pytest.raises(UsageError, match="cannot be continued"):
        lab.run(continue_=True)


def test_short_work_is_done_again_and_long_work_is_not_given_up(lab):
    lab.interrupt(9)
    lab.interrupt(9)
    assert lab.rows == 8 * 32
    os.utime("out/.unfinished/identity.zip", (time.time() - 3600,) * 2)
    with pytest.raises(UsageError, match=r"60 min of unfinished work.*--continue.*--overwrite"):
        lab.run()
    lab.run(continue_=True)
    assert lab.rows < 2 * CONTEXTS


def test_a_finished_run_is_recognised_by_one_call(lab):
    first = lab.run(continue_=True)
    assert np.array_equal(lab.run(continue_=True), first)
    assert lab.rows == 32


def test_other_hardware_may_round_differently(lab, monkeypatch):
    lab.interrupt(9)
    Path("unnamed").write_text("0.001")
    with pytest.raises(UsageError, match="first answers"):
        lab.run(continue_=True)
    monkeypatch.setattr(provenance, "gpu_name", lambda: "another")
    assert len(lab.run(continue_=True)) == CONTEXTS


def test_without_an_output_the_latest_attempt_is_continued(cli):
    line = "run --task dot --model dot --contexts 8"
    cli(line)
    cli(line)
    first, second = sorted(Path("runs").iterdir())
    assert second.name == f"{first.name}-2"
    assert f"{second} was finished already" in cli(f"{line} --continue").stderr


def test_overwrite_starts_again_and_keeps_the_old_run_until_the_new_is_whole(lab):
    lab.run()
    before = Path("out/summary.json").read_bytes()
    lab.change("weights")
    for _ in range(2):
        lab.interrupt(9, overwrite=True)
        assert lab.rows == 8 * 32
        assert Path("out/summary.json").read_bytes() == before
        assert RunRecord.load("out").metric("final_error").value == 0
    assert lab.run(continue_=True)[-1] > 1
    assert lab.rows < 2 * CONTEXTS


@pytest.mark.parametrize("moves", range(4))
def test_a_run_that_stops_while_its_files_are_moved_is_finished_again(tmp_path, monkeypatch, moves):
    def run(gain, **options):
        options.update(metrics=FINAL_ERROR, output=tmp_path, registry=Registry([]))
        return evaluate(DotModel(gain), DotTask(), 40, **options).results

    def failing(path, target, replace=Path.replace, left=[moves]):  # noqa: B006
        if "staged" in path.parts and "staged" not in target.parts:
            left[0] -= 1
            if left[0] < 0:
                raise KeyboardInterrupt
        return replace(path, target)

    run(1.0)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        with pytest.raises(KeyboardInterrupt):
            run(0.5, overwrite=True)
    assert run(0.5, continue_=True) == run(0.5, overwrite=True) == RunRecord.load(tmp_path).results
