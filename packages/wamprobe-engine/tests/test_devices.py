"""What depends on a GPU, on fakes."""

import os
import sys
import types

import ml_dtypes
import numpy as np
import pytest

from wamprobe import ModelError, Prediction, PredictionError, Registry, evaluate
from wamprobe._base import devices
from wamprobe._engine import executors
from wamprobe._engine.executors import Local
from wamprobe.plugin import Evaluation, gpu_name
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask


class Converting(DotModel):
    def __init__(self, convert):
        super().__init__()
        self.convert = convert

    def predict(self, batch):
        return Prediction(self.convert(super().predict(batch).states))


class Late:
    """An array whose device fails when the values are fetched."""

    def __init__(self, error):
        self.error = error

    def __array__(self, dtype=None, copy=None):
        raise self.error


def error_of(convert):
    model = Converting(convert)
    record = evaluate(model, DotTask(), 5, metrics=FINAL_ERROR, registry=Registry([]))
    return record.metric("final_error").value


def test_a_late_device_error_is_the_models_failure():
    with pytest.raises(ModelError, match="device-side assert") as caught:
        error_of(lambda _: Late(RuntimeError("CUDA error: device-side assert triggered")))
    assert "__array__" in caught.value.traceback_text
    with pytest.raises(PredictionError, match="equally long"):
        error_of(lambda states: [*states[:-1], states[-1, :2]])


def wrapped():
    error = RuntimeError("the sampler failed")
    error.__cause__ = type("OutOfMemoryError", (RuntimeError,), {})()
    return error


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"),
        RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"),
        RuntimeError("CUDA_ERROR_OUT_OF_MEMORY"),
        ValueError("RESOURCE_EXHAUSTED: Failed to allocate 3 GiB"),
        wrapped(),
    ],
)
def test_the_batch_is_halved_however_and_whenever_memory_runs_out(error):
    assert error_of(lambda states: Late(error) if len(states) > 3 else states) == 0


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_jaxs_small_floats_are_widened(dtype):
    widened = error_of(lambda states: states.astype(dtype).astype(np.float64))
    assert error_of(lambda states: states.astype(dtype)) == widened > 0


@pytest.mark.parametrize(
    ("visible", "workers", "shares"),
    [
        ("2,5", 3, ["2", "5", "2"]),
        ("0,1,2,3", 2, ["0,2", "1,3"]),
        (None, 2, ["0", "1"]),
        ("GPU-b,GPU-a", 2, ["GPU-b", "GPU-a"]),
        ("", 2, [None, None]),
        ("1,-1,0", 2, [None, None]),
    ],
)
def test_visible_gpus_are_dealt_out(monkeypatch, visible, workers, shares):
    listing = types.SimpleNamespace(stdout="0\n1\n")
    monkeypatch.setattr(devices.subprocess, "run", lambda *_, **__: listing)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    dealt = devices.deal_gpus(workers)
    assert [share.get("CUDA_VISIBLE_DEVICES") for share in dealt] == shares


def test_workers_start_with_their_own_gpu(monkeypatch, tmp_path):
    (tmp_path / "where.py").write_text(
        "import os\n"
        "SEEN = os.environ['CUDA_VISIBLE_DEVICES']\n"
        "def seen(session, item): return SEEN\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    from where import seen

    evaluation = Evaluation(
        task=DotTask(), models=DotModel(), metrics=FINAL_ERROR, registry=Registry([])
    )
    with Local(2).start(evaluation) as pool:
        assert sorted(pool(seen, [0, 1])) == ["4", "6"]
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "4,6"


def test_workers_need_no_pipe_of_a_certain_class(monkeypatch):
    """On Windows, a pipe is no `Connection`."""
    monkeypatch.setattr(executors, "Connection", type("Unrelated", (), {}))
    evaluation = Evaluation(
        task=DotTask(), models=DotModel(), metrics=FINAL_ERROR, registry=Registry([])
    )
    with Local(2).start(evaluation) as pool:
        assert list(pool(hasattr, ["plan"])) == [True]


def test_the_gpu_that_is_named_is_the_one_with_the_model(monkeypatch):
    cuda = types.SimpleNamespace(
        is_initialized=lambda: True,
        device_count=lambda: 2,
        memory_reserved=[0, 2**30].__getitem__,
        get_device_name=["display", "compute"].__getitem__,
    )
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(cuda=cuda))
    assert gpu_name() == "compute"


def test_an_apple_gpu_is_waited_for(monkeypatch):
    events, fake = [], types.SimpleNamespace
    torch = fake(
        cuda=fake(is_initialized=lambda: False),
        backends=fake(mps=fake(is_available=lambda: True)),
        mps=fake(current_allocated_memory=lambda: 1, synchronize=lambda: events.append("wait")),
    )
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setitem(sys.modules, "torch", torch)
    devices.timed(lambda: events.append("call"), lambda _: [])
    assert events == ["wait", "call", "wait"]
