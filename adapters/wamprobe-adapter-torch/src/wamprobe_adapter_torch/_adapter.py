"""Runs a module on WAMProbe's batches."""

import contextlib
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
import torch
from torch import Tensor

from wamprobe_core import Array, Batch, ModelCapabilities, Prediction, UsageError

MODES = ("step", "rollout")
PREDICTS: dict[str, dict[str, Any]] = {
    "states": {"states": True},
    "observations": {"states": True, "state_groups": "observation"},
    "frames": {"frames": True, "pixel_range": (0, 1)},
    "latents": {"latents": True, "pixel_range": (0, 1)},
}


class TorchAdapter:
    """Wraps `module(x, action)` (mode "step") or `module(x, actions[N,T,A])` (mode "rollout").

    What `x` is, and what comes back per step, follows from `predicts`:

    - "states" or "observations": `[N,D]`, the task's state or the simulator's own vector;
    - "frames": `x[N,history,3,H,W]` in `pixel_range`, giving `[N,3,H,W]`;
    - "latents": `x[N,history,...]` from `module.encode(frames[M,3,H,W])`, giving `[N,...]`.

    With `residual`, the module gives the change from the newest `x`. With `noise`, it takes a third
    argument of that many standard normal numbers per row and step, drawn from the row's seed. A
    module that samples by itself needs `stochastic=True`, and is then run row by row.

    Further keywords are capabilities. The module is moved to `device`, and keeps its mode.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        *,
        mode: str = "step",
        predicts: str = "states",
        residual: bool = False,
        noise: int = 0,
        device: str = "auto",
        **capabilities: Any,
    ) -> None:
        if mode not in MODES or predicts not in PREDICTS:
            raise UsageError(f"mode must be one of {MODES}, and predicts one of {(*PREDICTS,)}")
        if predicts == "latents" and not hasattr(module, "encode"):
            raise UsageError("a module that predicts latents needs a method encode(frames)")
        if unknown := set(capabilities) - set(attrs.fields_dict(ModelCapabilities)):
            raise UsageError(f"the torch adapter has no option {min(unknown)!r}")
        declared = {
            **PREDICTS[predicts],
            "model_id": type(module).__name__,
            "stochastic": noise > 0,
            "history_stride": 1 if mode == "step" else None,  # Its window moves by one action.
        }
        self.capabilities = ModelCapabilities(**{**declared, **capabilities})
        if len(self.capabilities.cameras) > 1:
            raise UsageError("the torch adapter takes one camera; write an adapter for several")
        self.mode, self.predicts, self.residual, self.noise = mode, predicts, residual, noise
        weights = (p for p in module.parameters() if p.is_floating_point())
        self.dtype = next(weights, torch.zeros(())).dtype
        # In half precision, a small change is lost when it is added to a large position.
        self._working_dtype = torch.promote_types(self.dtype, torch.float32)
        self.device = _device(device, self.dtype)
        self.module = module.to(self.device)
        self.provenance: dict[str, Any] = {"device": self.device.type, "dtype": str(self.dtype)}

    def predict(self, batch: Batch) -> Prediction:
        with _evaluating(self.module):
            if self.capabilities.stochastic and not self.noise:
                future = torch.cat([self._seeded(batch.select([row])) for row in range(len(batch))])
            else:
                future = self._future(batch)
        if self.predicts == "frames":
            return Prediction(frames=future.movedim(2, -1))
        return Prediction(latents=future) if self.predicts == "latents" else Prediction(future)

    @property
    def encode(self) -> Any:
        return self._encode if self.predicts == "latents" else None

    def _encode(self, frames: Array) -> Tensor:
        """Latents [N,T,...] of uint8 `frames[N,T,H,W,3]`."""
        encoder: Any = self.module.encode
        with _evaluating(self.module):
            latents: Tensor = encoder(self._pixels(frames).flatten(0, 1).to(self.dtype))
        return latents.unflatten(0, frames.shape[:2])  # type: ignore[no-any-return]

    def _seeded(self, row: Batch) -> Tensor:
        """Predict one row with the global generators seeded, and restore them afterwards."""
        with _seeding(self.device, int(row.seeds[0])):
            return self._future(row)

    def _call(self, *inputs: Tensor) -> Tensor:
        # Copies, as a module may write to its input, and may write to its answer again later.
        answer: Tensor = self.module(*(given.to(self.dtype, copy=True) for given in inputs))
        return answer.to(torch.promote_types(answer.dtype, self._working_dtype), copy=True)

    def _future(self, batch: Batch) -> Tensor:
        """[N,T/stride,...]"""
        windowed = self.predicts in ("frames", "latents")
        x = self._inputs(batch)
        controls = [self._tensor(batch.actions)]
        if self.noise:
            shape = (batch.horizon, self.noise)
            draws = [np.random.default_rng(seed).standard_normal(shape) for seed in batch.seeds]
            controls.append(self._tensor(np.array(draws)))
        if self.mode == "rollout":
            future = self._call(x, *controls)
            return future + (x[:, -1:] if windowed else x[:, None]) if self.residual else future
        steps = []
        for step in range(batch.horizon):
            ahead = self._call(x, *(control[:, step] for control in controls))
            if self.residual:
                ahead = ahead + (x[:, -1] if windowed else x)
            steps.append(ahead)
            x = torch.cat([x[:, 1:], ahead[:, None]], dim=1) if windowed else ahead
        stride = self.capabilities.stride
        return torch.stack(steps[stride - 1 :: stride], dim=1)

    def _inputs(self, batch: Batch) -> Tensor:
        if self.predicts in ("states", "observations"):
            return self._tensor(batch.state if self.predicts == "states" else batch.observation)
        (frames,) = batch.frames.values()
        return self._pixels(frames) if self.predicts == "frames" else self._encode(frames)

    def _pixels(self, frames: Array) -> Tensor:
        """[...,3,H,W] in the declared range, from uint8 [...,H,W,3]."""
        low, high = self.capabilities.pixel_range or (0, 1)
        return (self._tensor(frames).movedim(-1, -3) / 255 * (high - low) + low).contiguous()

    def _tensor(self, array: Array | None) -> Tensor:
        return torch.tensor(array, dtype=self._working_dtype, device=self.device)


@contextlib.contextmanager
def _evaluating(module: torch.nn.Module) -> Iterator[None]:
    """A module that is probed in the middle of training must go on training as before."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        with torch.no_grad():  # Tensors cached in inference mode would break later training.
            yield
    finally:
        for part, training in modes.items():
            part.training = training


@contextlib.contextmanager
def _seeding(device: torch.device, seed: int) -> Iterator[None]:
    """Seeds the CPU and `device` alone; `torch.manual_seed` would reach every other GPU too."""
    with contextlib.ExitStack() as restore:
        restore.callback(torch.set_rng_state, torch.get_rng_state())
        torch.default_generator.manual_seed(seed)
        if device.type != "cpu":
            backend = getattr(torch, device.type)
            restore.callback(backend.set_rng_state, backend.get_rng_state(device), device)
            backend.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield


def _device(name: str, dtype: torch.dtype) -> torch.device:
    if name == "auto":
        apple = torch.backends.mps.is_available() and dtype != torch.float64  # MPS has no float64.
        name = "cuda" if torch.cuda.is_available() else "mps" if apple else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, RuntimeError) as error:
        raise UsageError(f"the device {name!r} cannot be used: {error}") from None
