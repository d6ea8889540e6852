"""The frozen suites are what papers cite, so their contexts and true futures never change."""

from contextlib import closing

import numpy as np
import pytest

from wamprobe import Chunk, load_task
from wamprobe_bench._suites import _FROZEN, load_suite

PINNED = {
    ("toy-1", "pointmass"): ("6f15b01641ea451e", 8.44783),
    ("toy-1", "blockpush"): ("40ed4ab4a919a56c", 19.6379),
    ("toy-1", "gripper-catch"): ("0a8ea49d89b75ee4", 34.522),
    ("toy-1", "occluded-object"): ("2526ef5efaa57e1c", 18.9889),
    ("sim-1", "reacher"): ("086ac6f5593b0a5a", 171.925),
    ("sim-1", "pusher"): ("229428cc7dd8aec3", 106.758),
    ("sim-1", "pusht"): ("44992934f64abb4d", 25144.0),
    ("sim-1", "fetch-push"): ("7b159d91af518d11", 125.521),
    ("sim-1", "fetch-pick"): ("64966def65a2a583", 147.748),
}


def test_every_frozen_task_is_pinned():
    names = (file.name.removesuffix(".toml") for file in _FROZEN.iterdir())
    listed = {(name, task.name) for name in names for task in load_suite(name).tasks}
    assert listed == set(PINNED)


@pytest.mark.parametrize(("suite", "name"), PINNED)
def test_a_frozen_task_keeps_its_fingerprint_and_its_futures(suite, name):
    (entry,) = (task for task in load_suite(suite).tasks if task.name == name)
    with closing(load_task(entry.task)) as task:
        finals = Chunk.make(task, entry.seed, range(2)).truth.states[:, :, -1]
        found = task.fingerprint(entry.seed)[:16], np.abs(finals).sum()
    fingerprint, checksum = PINNED[suite, name]
    assert (entry.contexts, *found) == (100, fingerprint, pytest.approx(checksum, rel=1e-3))
