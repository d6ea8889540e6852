"""Runs are interrupted, one thing about the model changes, and no record mixes the two."""

import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest

from wamprobe import ModelError, Registry, RunRecord, UsageError, evaluate
from wamprobe._engine import journal
from wamprobe._engine import run as engine
from wamprobe.plugin import source_stamp
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask

# Only `everywhere` shows in the first contexts, so the rest cannot be told from a sample.
MODEL = """
import json, os
from pathlib import Path
import numpy as np
from wamprobe import Prediction
from wamprobe.testing import DotModel
import early_part

class Model(DotModel):
    def __init__(self, checkpoint, weights_key, kind, api_key):
        super().__init__(deterministic_seed=kind != "unseeded", max_batch=32)
        self.kind = kind
        self.provenance = {"trained_as": Path("declared").read_text(), "api_key": api_key}
        self.everywhere = float(Path("unnamed").read_text())
        self.offset = (
            float(Path(checkpoint, "unet", "1", "w.safetensors").read_text())
            + json.loads(Path(checkpoint, "config.json").read_text())
            + {"ema": 0, "raw": 1}[weights_key]
            + int(self.provenance["trained_as"][-1])
            + float(os.environ.get("OFFSET", 0))
            + early_part.OFFSET
        )

    def predict(self, batch):
        import late_part
        early_part.tick(len(batch))
        later = np.array([int(name[-3:]) >= 16 for name in batch.context_ids])[:, None, None]
        noise = (self.kind != "seeded") * 1e-4 * np.random.default_rng().random(batch.actions.shape)
        shift = self.everywhere + later * (self.offset + late_part.OFFSET) + noise
        return Prediction(super().predict(batch).states + shift)
"""
EARLY = """
OFFSET = {}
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
    "module": ("early_part.py", EARLY.format(0), EARLY.format(1)),
    "lazy module": ("late_part.py", "OFFSET = 0", "OFFSET = 1"),
    "provenance": ("declared", "a1B2c3D4e5F6g7H8i9J0k0", "a1B2c3D4e5F6g7H8i9J0k1"),
    "unnamed weights": ("unnamed", "0", "1"),
}
CHANGES = [*FILES, "option", "environment"]
CONTEXTS = 96


class Lab:
    def __init__(self, monkeypatch):
        self.monkeypatch, self.key, self.api_key, self.rows = monkeypatch, "ema", "expired", 0
        Path("ck/unet/1").mkdir(parents=True)
        Path("model.py").write_text(MODEL)
        for name, text, _ in FILES.values():
            Path(name).write_text(text)
            os.utime(name, (1e9, 1e9))

    def change(self, what):
        if what == "option":
            self.key = "raw"
        elif what == "environment":
            self.monkeypatch.setenv("OFFSET", "1")
        else:
            Path(FILES[what][0]).write_text(FILES[what][2])

    def run(self, kind="seeded", output="out", fail_at=-1, **options):
        """Imports everything afresh, as a new process would."""
        import early_part

        early_part.calls_left = fail_at
        model = f"model:Model,checkpoint=ck,weights_key={self.key},kind={kind}"
        try:
            record = evaluate(
                f"{model},api_key={self.api_key}",
                DotTask(),
                CONTEXTS,
                metrics=FINAL_ERROR,
                output=output,
                registry=Registry([]),
                **options,
            )
        finally:
            self.rows = early_part.rows
            for name in ("model", "early_part", "late_part"):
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
    return Lab(monkeypatch)


@pytest.mark.parametrize("seed", range(48))
def test_no_record_mixes_two_models(lab, monkeypatch, seed):
    rng = random.Random(seed)
    kind = ["seeded", "unseeded", "secretly unseeded"][seed // len(CHANGES) % 3]
    monkeypatch.setattr(journal, "SAVE_EVERY", rng.choice([0, 1]))
    monkeypatch.setattr(engine, "NOT_WORTH_ASKING", rng.choice([0, 60]))
    lab.interrupt(rng.randint(2, 12), kind)
    lab.change(CHANGES[seed % len(CHANGES)])
    try:
        resumed = lab.run(kind)
    except UsageError as error:
        assert "holds an unfinished run" in str(error)
        resumed = lab.run(kind, overwrite=True)
    expected = lab.run(kind, output=None)
    assert expected[-1] > 1
    np.testing.assert_allclose(resumed, expected, atol=1e-3)


def test_a_fresh_run_asks_no_extra_row_and_a_resumed_one_a_single_call(lab, monkeypatch):
    whole = lab.run(output="whole")
    assert lab.rows == 4 * CONTEXTS
    lab.interrupt(7)
    lab.api_key = "renewed"
    monkeypatch.setenv("SLURM_JOB_ID", "2")
    Path("ck/train.log").write_text("still going")
    assert np.array_equal(lab.run(), whole)
    assert lab.rows == 4 * CONTEXTS - 6 * 32 + 32


@pytest.mark.parametrize("kind", ["unseeded", "secretly unseeded"])
def test_answers_that_do_not_repeat_are_continued_only_on_request(lab, kind):
    lab.interrupt(9, kind)
    with pytest.raises(UsageError, match=r"do not repeat.*--continue"):
        lab.run(kind)
    assert len(lab.run(kind, continue_=True)) == CONTEXTS
    assert lab.rows <= 4 * CONTEXTS - 6 * 32


@pytest.mark.parametrize("what", [c for c in CHANGES if c not in ("config", "environment")])
def test_continue_does_not_override_a_change_that_is_certain(lab, what):
    lab.interrupt(6)
    lab.change(what)
    with pytest.raises(UsageError, match="cannot be continued"):
        lab.run(continue_=True)


def test_long_work_is_not_given_up_for_a_variable(lab, monkeypatch):
    monkeypatch.setattr(engine, "NOT_WORTH_ASKING", 0)
    lab.interrupt(9)
    monkeypatch.setenv("OFFSET", "0.0")
    with pytest.raises(UsageError, match=r"variable OFFSET.*--continue"):
        lab.run()
    lab.run(continue_=True)
    assert lab.rows < 2 * CONTEXTS


def test_overwrite_starts_again_and_keeps_the_old_run_until_the_new_is_whole(lab):
    lab.run()
    before = Path("out/summary.json").read_bytes()
    lab.change("weights")
    for _ in range(2):
        lab.interrupt(9, overwrite=True)
        assert lab.rows == 8 * 32
        assert Path("out/summary.json").read_bytes() == before
        assert RunRecord.load("out").metric("final_error").value == 0
    assert lab.run()[-1] > 1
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
    assert run(0.5) == run(0.5, overwrite=True) == RunRecord.load(tmp_path).results


@pytest.mark.parametrize("name", ["model:Model", "model.py:Model", "torch,module=model.py:Model"])
def test_a_stamp_follows_the_files_without_loading_the_model(lab, name):
    spec = f"{name},checkpoint=ck,stats=declared"
    stamps = [source_stamp(spec)]
    Path("unrelated.py").write_text("x = 1")
    assert source_stamp(spec) == stamps[0]
    for what in ("weights", "config", "module", "lazy module", "provenance"):
        lab.change(what)
        stamps.append(source_stamp(spec))
    assert len(set(stamps)) == 6
    assert "early_part" not in sys.modules
