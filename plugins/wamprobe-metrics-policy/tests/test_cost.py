import sys
import time
from types import SimpleNamespace

import attrs
import pytest

import wamprobe
import wamprobe_metrics_policy
from wamprobe.plugin import Cost
from wamprobe.testing import DotModel, DotTask


def run(model, contexts=4, **settings):
    registry = wamprobe.Registry([wamprobe_metrics_policy])
    return wamprobe.evaluate(
        model, DotTask(), contexts, metrics="policy", registry=registry, **settings
    )


class Slow(DotModel):
    """Moves a fake clock: 1 s per row and sampler step, and 100 s for a new batch size."""

    def __init__(self, monkeypatch, **capabilities):
        super().__init__(**capabilities)
        self.now, self.sizes = 0.0, []
        monkeypatch.setattr(time, "perf_counter", lambda: self.now)

    def predict(self, batch):
        self.now += len(batch) * (batch.nfe or 1) + 100 * (len(batch) not in self.sizes)
        self.sizes.append(len(batch))
        return super().predict(batch)


def test_latency_is_of_one_row_after_a_warm_up(monkeypatch):
    record = run(Slow(monkeypatch))
    latency = record.summary["models"]["dot"]["metrics"]["latency"]
    assert (latency["value"], latency["n"], latency["notes"]["batch_size"]) == (1, 4, 1)


def test_a_policy_is_timed_at_each_step_count(monkeypatch):
    record = run(Slow(monkeypatch, actions=True, nfe=(1, 4, 8)), nfe=4)
    keys = ["latency", "latency/nfe-1", "latency/nfe-4", "latency/nfe-8"]
    assert [record.metric(key).value for key in keys] == [4, 1, 4, 8]


def test_timing_adds_nine_rows_to_a_run_of_any_length(monkeypatch):
    model = Slow(monkeypatch, stochastic=True, nfe=(1, 4))
    record = run(model, contexts=50, samples=2)
    assert sum(model.sizes) == 9
    assert record.metric("latency").n == 8


def test_a_cost_that_the_model_reports_wins():
    class Elsewhere(DotModel):
        def predict(self, batch):
            return attrs.evolve(super().predict(batch), cost=Cost(2.5))

    assert run(Elsewhere()).metric("latency").value == 2.5


def test_what_cannot_be_measured_is_skipped(monkeypatch):
    class Reference(wamprobe.DirectModel):
        def declare(self, task, wanted):
            return wamprobe.ModelCapabilities("reference", states=True)

        def answer(self, query, setup):
            return wamprobe.Prediction(states=query.chunk.truth.states)

    class Stored(Reference):
        stored = True

        def declare(self, task, wanted):
            return wamprobe.ModelCapabilities("stored", states=True)

    monkeypatch.delitem(sys.modules, "torch", raising=False)
    models = run([DotModel(), Reference(), Stored()]).summary["models"]
    assert "CUDA" in models["dot"]["skipped"]["peak_memory_allocated"]
    assert "reference model" in models["reference"]["skipped"]["latency"]
    assert "stored predictions" in models["stored"]["skipped"]["latency"]


class FakeCuda:
    """A caching allocator with 2 GiB of weights, whose work counts only once synchronised."""

    def __init__(self):
        self.weights = self.peak = self.reserved = self.peak_reserved = 2 * 2**30
        self.now = self.queued = 0.0

    def launch(self, rows):
        self.queued += 0.25
        used = self.weights + rows * 2**29
        self.peak, self.reserved = max(self.peak, used), max(self.reserved, used + 2**28)
        self.peak_reserved = max(self.peak_reserved, self.reserved)

    def synchronize(self, device):
        self.now, self.queued = self.now + self.queued, 0.0

    def empty_cache(self):
        self.reserved = self.weights

    def reset_peak_memory_stats(self, device):
        self.peak, self.peak_reserved = self.weights, self.reserved

    def memory_reserved(self, device):
        return self.reserved

    def max_memory_allocated(self, device):
        return self.peak

    def max_memory_reserved(self, device):
        return self.peak_reserved

    def get_device_name(self, device):
        return "fake"

    def is_available(self):
        return True

    is_initialized = device_count = is_available


@pytest.fixture
def cuda(monkeypatch):
    cuda = FakeCuda()
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(time, "perf_counter", lambda: cuda.now)
    return cuda


def test_memory_and_time_on_a_fake_gpu_are_those_of_one_row(cuda):
    class OnGpu(DotModel):
        def predict(self, batch):
            cuda.launch(len(batch))
            return super().predict(batch)

    record = run(OnGpu())
    assert record.metric("latency").value == 0.25
    assert record.metric("peak_memory_allocated").value == 2.5
    assert record.metric("peak_memory_reserved").value == 2.75


def test_a_cpu_model_beside_an_idle_gpu_has_no_memory_figure(cuda):
    cuda.weights = 0
    memory = run(DotModel()).metric("peak_memory_allocated")
    assert memory.value is None
    assert "no CUDA memory" in memory.reason


def test_the_clock_waits_for_jax(monkeypatch):
    model = Slow(monkeypatch)

    def block_until_ready(outputs):
        model.now += 2 * sum(len(output) for output in outputs if output is not None)

    monkeypatch.setitem(sys.modules, "jax", SimpleNamespace(block_until_ready=block_until_ready))
    assert run(model).metric("latency").value == 3


def test_models_that_share_a_process_get_no_memory_figure(cuda):
    models = run([DotModel(), DotModel(model_id="other")]).summary["models"]
    for model in models.values():
        assert "another model" in model["skipped"]["peak_memory_allocated"]
