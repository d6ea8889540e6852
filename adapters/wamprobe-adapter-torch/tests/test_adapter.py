import numpy as np
import pytest
import torch

from wamprobe import Chunk, Prediction, UsageError, evaluate
from wamprobe.plugin import load_model
from wamprobe.testing import FINAL_ERROR, DotTask, adapter_checks
from wamprobe_adapter_torch import TorchAdapter


class Step(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.dropout = torch.nn.Dropout(0.5)

    def forward(self, state, action):
        assert not torch.is_grad_enabled()
        state += self.dropout(action)
        return state


class Change(torch.nn.Module):
    def forward(self, state, actions):
        return actions.cumsum(1) if actions.ndim == 3 else actions


class GivenNoise(torch.nn.Module):
    def forward(self, state, action, noise):
        return state + action + 0.1 * noise


class OwnNoise(torch.nn.Module):
    def forward(self, state, action):
        return state + action + 0.1 * torch.randn_like(state)


class Shift(torch.nn.Module):
    """Brightens the older of two frames by the action."""

    def forward(self, frames, action):
        return frames[:, 0] + action[:, 0, None, None, None].abs()


class Latent(torch.nn.Module):
    def encode(self, frames):
        return frames.mean((1, 2))

    def forward(self, latents, action):
        return latents[:, -1] + action[:, :1]


@pytest.mark.parametrize(
    "adapter",
    [
        TorchAdapter(Step()),
        TorchAdapter(Step(), stride=2, max_batch=3),
        TorchAdapter(Step(), predicts="observations"),
        TorchAdapter(Change(), residual=True),
        TorchAdapter(Change(), residual=True, mode="rollout"),
    ],
)
def test_an_exact_module_has_no_error(adapter):
    assert evaluate(adapter, DotTask(), 6, metrics=FINAL_ERROR).metric("final_error").value < 1e-6


@pytest.mark.parametrize(
    "adapter",
    [
        TorchAdapter(Step()),
        TorchAdapter(GivenNoise(), noise=2),
        TorchAdapter(OwnNoise(), stochastic=True),
        TorchAdapter(Shift(), predicts="frames", history=2),
        TorchAdapter(Latent(), predicts="latents"),
    ],
)
def test_conformance(adapter):
    before = torch.get_rng_state()
    assert [check() for check in adapter_checks(adapter)] == [None] * 4
    assert torch.equal(torch.get_rng_state(), before)


def test_frames_slide_through_the_history():
    task = DotTask()
    model = load_model(TorchAdapter(Shift(), predicts="frames", history=2)).predictor(task.spec)
    query = Chunk.make(task, 0, range(2)).query()
    frames = model.ask(query).frames["top"]
    corner = query.chunk.history_frames(model.setup.views[0])[:, 0, 0, 0, 0]
    # Each step reads the frame before last, so the action has counted 1, 1, 2 and 2 times.
    gain = 255 * np.abs(query.actions[..., 0]) * [1, 1, 2, 2]
    np.testing.assert_allclose(frames[..., 0, 0, 0], corner[:, None, None] + gain, atol=0.51)


NET = """
import torch
class Net(torch.nn.Module):
    def __init__(self, width=2):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.zeros(width))
    def forward(self, state, action):
        return state + self.gain * action
"""


def test_weights_are_loaded_strictly_and_recorded(tmp_path):
    (tmp_path / "net.py").write_text(NET)
    torch.save({"gain": torch.ones(1)}, tmp_path / "late.pt")
    name = f"torch,module={tmp_path}/net.py:Net,weights={tmp_path}/late.pt"
    run = evaluate(f"{name},module.width=1", DotTask(), 4, metrics=FINAL_ERROR)
    assert run.metric("final_error", "late").value < 1e-6
    assert len(run.summary["provenance"]["models"]["late"]["checkpoint_sha256"]) == 64
    with pytest.raises(UsageError, match="size mismatch"):
        evaluate(name, DotTask(), 4, metrics=FINAL_ERROR)
    torch.save(torch.nn.Linear(1, 1), tmp_path / "late.pt")
    with pytest.raises(UsageError, match="no plain state dict"):
        evaluate(name, DotTask(), 4, metrics=FINAL_ERROR)


def test_half_precision_and_gradients_are_accepted():
    class Half(Change):
        def __init__(self):
            super().__init__()
            self.unused = torch.nn.Parameter(torch.zeros(1, dtype=torch.bfloat16))

    class Raw:
        capabilities = TorchAdapter(Step()).capabilities

        def predict(self, batch):
            states = torch.tensor(batch.state[:, None] + batch.actions.cumsum(1))
            return Prediction(states.bfloat16().requires_grad_())

    for adapter in (TorchAdapter(Half(), residual=True), Raw()):
        error = evaluate(adapter, DotTask(), 4, metrics=FINAL_ERROR).metric("final_error").value
        assert 0 < error < 0.01


def test_a_module_in_training_is_left_so():
    module = Step()
    evaluate(TorchAdapter(module), DotTask(), 2, metrics=FINAL_ERROR)
    assert module.dropout.training


def test_a_missing_device_is_named():
    with pytest.raises(UsageError, match="cuda:99"):
        TorchAdapter(Step(), device="cuda:99")
