"""How a cluster's GPUs are dealt out. No cluster is started."""

import os

import pytest

from wamprobe_ray._executor import RayExecutor, _Worker


@pytest.mark.parametrize(
    ("options", "present", "gpus", "workers"),
    [
        ({}, 0, 0, 32),
        ({}, 4, 1, 4),
        ({"workers": 2}, 4, 1, 2),
        ({"workers": 6}, 4, 0.5, 6),
        ({"gpus": 0}, 4, 0, 32),
        ({"gpus": 2}, 4, 2, 2),
    ],
)
def test_workers_get_the_gpus_that_there_are(options, present, gpus, workers):
    shared = RayExecutor(**options).share_out({"CPU": 32, "GPU": present})
    assert shared == ({"CPU": 1, "GPU": gpus}, workers)


@pytest.mark.parametrize(
    ("has_gpu", "expected"),
    [
        (True, {"CUDA_VISIBLE_DEVICES": "3"}),
        (False, {"CUDA_VISIBLE_DEVICES": ""}),
    ],
)
def test_a_worker_computes_on_what_it_was_given(monkeypatch, has_gpu, expected):
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": "3"})
    _Worker(b"", ".", "2", has_gpu)
    assert os.environ == {**expected, "OMP_NUM_THREADS": "2"}
