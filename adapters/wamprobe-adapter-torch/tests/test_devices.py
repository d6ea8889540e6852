"""Precision, gradients and generators. The GPUs here are fakes."""

import types

import numpy as np
import pytest
import torch

from wamprobe import Chunk, evaluate
from wamprobe.plugin import load_model
from wamprobe.testing import FINAL_ERROR, DotTask
from wamprobe_adapter_torch import TorchAdapter, _adapter


class Creep(torch.nn.Module):
    """Moves by 2**-13 a step, which neither half precision can add to a number over 0.25."""

    def __init__(self):
        super().__init__()
        self.step = torch.nn.Parameter(torch.tensor(2.0**-13))

    def forward(self, state, action):
        assert state.dtype == action.dtype == self.step.dtype
        change = self.step * torch.ones_like(action)
        return change.cumsum(1) if action.ndim == 3 else change


@pytest.mark.parametrize("mode", ["step", "rollout"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_a_small_residual_is_not_rounded_away(mode, dtype):
    task, adapter = DotTask(), TorchAdapter(Creep().to(dtype), mode=mode, residual=True)
    chunk = Chunk.make(task, 0, range(12))
    states = load_model(adapter).predictor(task.spec).ask(chunk.query()).states
    moved = states[:, :, -1] - chunk.contexts.state[:, None]
    np.testing.assert_allclose(moved, 4 * 2.0**-13, rtol=1e-3)


class Caching(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.table = torch.nn.Parameter(torch.ones(())), None

    def forward(self, state, action):
        self.table = torch.ones(2) if self.table is None else self.table
        return state + self.gain * self.table * action


def test_a_module_that_caches_a_tensor_trains_afterwards():
    module = Caching()
    evaluate(TorchAdapter(module, device="cpu"), DotTask(), 2, metrics=FINAL_ERROR)
    module(torch.zeros(1, 2), torch.ones(1, 2)).sum().backward()
    assert module.gain.grad == 2


class Descending(torch.nn.Module):
    def forward(self, state, action):
        with torch.enable_grad():
            point = state.detach().requires_grad_()
            return state + torch.autograd.grad((point * action).sum(), point)[0]


def test_a_module_may_take_gradients():
    record = evaluate(TorchAdapter(Descending()), DotTask(), 2, metrics=FINAL_ERROR)
    assert record.metric("final_error").value < 1e-6


@pytest.mark.parametrize("name", ["cuda:1", "mps:0"])
def test_seeding_touches_one_device_and_puts_it_back(monkeypatch, name):
    device, generator = torch.device(name), torch.Generator
    states = {device: "found"}
    fake = types.SimpleNamespace(
        get_rng_state=states.get, set_rng_state=lambda state, to: states.update({to: state})
    )
    monkeypatch.setattr(torch, device.type, fake)
    monkeypatch.setattr(torch, "Generator", lambda _: generator())
    before, seeded = torch.get_rng_state(), generator().manual_seed(7).get_state()
    with _adapter._seeding(device, 7):
        assert torch.equal(states[device], seeded)
        assert torch.equal(torch.get_rng_state(), seeded)
    assert states == {device: "found"}
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(("dtype", "chosen"), [(torch.float32, "mps"), (torch.float64, "cpu")])
def test_auto_picks_an_apple_gpu_that_can_run_the_module(monkeypatch, dtype, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "empty", lambda _, device: types.SimpleNamespace(device=device))
    assert _adapter._device("auto", dtype) == chosen
