import os
import pickle
import zipfile

import numpy as np
import pytest

from wamprobe import UsageError, load_task
from wamprobe_tasks_libero._catalog import SUITES, Problem, find_assets, read_array


@pytest.mark.parametrize(
    ("suite", "task", "instruction"),
    [
        ("object", 0, "pick up the alphabet soup and place it in the basket"),
        ("LIBERO_GOAL", 7, "turn on the stove"),
        (10, 0, "put both the alphabet soup and the tomato sauce in the basket"),
        ("long", 2, "turn on the stove and put the moka pot on it"),
    ],
)
def test_tasks_come_in_liberos_order_with_its_wording(suite, task, instruction):
    assert Problem(suite, task).instruction == instruction


def test_every_task_has_a_scene_and_fifty_different_initial_states():
    for suite in SUITES:
        for task in range(10):
            problem = Problem(suite, task)
            assert problem.scene_file.is_file()
            assert len(np.unique(problem.initial_states, axis=0)) == 50


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with zipfile.ZipFile(tmp_path / "states", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(Trap()))
    with pytest.raises(UsageError, match=r"no plain array: it refers to \w+\.mkdir"):
        read_array(tmp_path / "states")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("suite=spacial", "did you mean 'spatial'"),
        ("suite=90", "no suite '90'"),
        ("task=10", "tasks 0 to 9, not 10"),
        ("task=-1", "tasks 0 to 9, not -1"),
        ("start=setled", "did you mean 'settled'"),
        ("candidates=fixed,branches=5", "has 4 branches, not 5"),
        ("horizon=0", "horizon must be between"),
        ("size=100000", "frame side must be between"),
        ("assets=/no/such/folder", "does not hold LIBERO's 3D assets"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(UsageError, match=message):
        load_task(f"libero,{options}")


def test_without_assets_the_message_says_how_to_get_them(tmp_path, monkeypatch):
    monkeypatch.delenv("WAMPROBE_LIBERO_ASSETS")
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(UsageError, match="hf download lerobot/libero-assets"):
        find_assets(None)
    (tmp_path / ".cache/libero/assets/scenes").mkdir(parents=True)
    assert find_assets(None) == find_assets("~/.cache/libero") == tmp_path / ".cache/libero/assets"


def test_half_a_download_is_named_as_such(tmp_path):
    (tmp_path / "scenes").mkdir()
    with pytest.raises(UsageError, match="incomplete or damaged"):
        load_task(f"libero,assets={tmp_path}")
