"""The two ways in which stable-worldmodel's networks are stepped.

Their own `rollout` differs between releases and caches scenes, so `encode` and `predict` are used.
Axes: N rows, H frames of history, S predicted steps, and B for a block of actions side by side.
"""

import math
from typing import Any

import torch
from torch import Tensor

from wamprobe_core import UsageError

_USUAL_SIZE = 224


class Pooled:
    """LeWM and PLDM: one latent vector per frame."""

    columns: tuple[str, ...] = ("action",)
    """What it reads from the data, beside pixels."""

    def __init__(self, network: Any) -> None:
        self.network = network
        self.window: int = network.predictor.num_frames
        self.block: int = network.action_encoder.patch_embed.in_channels
        config = getattr(network.encoder, "config", None)
        self.size: int = getattr(config, "image_size", _USUAL_SIZE)

    def encode(self, pixels: Tensor) -> Tensor:
        """Latents [N,T,D] of `pixels[N,T,3,h,w]`."""
        return self.network.encode({"pixels": pixels})["emb"]  # type: ignore[no-any-return]

    def roll_out(self, seen: Tensor, blocks: Tensor, proprio: Tensor | None) -> Tensor:
        """[N,S,D] after `seen[N,H,D]`. Of `blocks[N,H-1+S,B]`, block k follows frame k."""
        actions, path = self.network.action_encoder(blocks), seen
        for end in range(seen.shape[1], blocks.shape[1] + 1):
            window = slice(max(0, end - self.window), end)
            ahead = self.network.predict(path[:, window], actions[:, window])[:, -1:]
            path = torch.cat([path, ahead], dim=1)
        return path[:, seen.shape[1] :]

    def distance(self, latents: Tensor, goals: Tensor) -> Tensor:
        """[N], between two sets of latents [N,...]."""
        return (latents - goals).square().flatten(1).sum(dim=1)


class Patched:
    """DINO-WM: a latent per patch, with the action and proprioception appended to each.

    Only the pixel channels are returned. The others hold the action, so with them a model that
    ignores actions would seem to respond.
    """

    def __init__(self, network: Any) -> None:
        self.network = network
        self.columns = tuple(network.extra_encoders)
        if "action" not in self.columns or set(self.columns) - {"action", "proprio"}:
            raise UsageError(
                f"swm gives DINO-WM actions and proprio, and this one takes {list(self.columns)}"
            )
        self.window: int = network.history_size
        self.block: int = network.extra_encoders["action"].in_chans
        patch = getattr(network.backbone.config, "patch_size", None)
        self.size: int = patch * math.isqrt(network.predictor.num_patches) if patch else _USUAL_SIZE

    def encode(self, pixels: Tensor) -> Tensor:
        """Latents [N,T,patches,D] of `pixels[N,T,3,h,w]`."""
        return self.network.encode({"pixels": pixels}, emb_keys=[])["pixels_emb"]  # type: ignore[no-any-return]

    def roll_out(self, seen: Tensor, blocks: Tensor, proprio: Tensor | None) -> Tensor:
        """As `Pooled.roll_out`, with `proprio[N,H,P]` where the network takes it."""
        history, patches, width = seen.shape[1:]
        given = {"action": blocks[:, :history], "proprio": proprio}
        extras = [encoder(given[name]) for name, encoder in self.network.extra_encoders.items()]
        path = torch.cat([seen, *(e[:, :, None].expand(-1, -1, patches, -1) for e in extras)], 3)
        for step in range(history, blocks.shape[1] + 1):
            ahead = self.network.predict(path[:, -self.window :])[:, -1:]
            if step < blocks.shape[1]:
                action = blocks[None, :, step : step + 1]
                ahead = self.network.replace_action_in_embedding(ahead[None], action)[0]
            path = torch.cat([path, ahead], dim=1)
        return path[:, history:, :, :width]

    def distance(self, latents: Tensor, goals: Tensor) -> Tensor:
        """[N], between two sets of latents [N,...]."""
        return (latents - goals).square().flatten(1).mean(dim=1)


def stepper(network: Any) -> Pooled | Patched:
    classes = {parent.__name__ for parent in type(network).__mro__}
    if classes & {"LeWM", "PLDM", "PreJEPA"}:
        return Patched(network) if "PreJEPA" in classes else Pooled(network)
    raise UsageError(f"swm runs LeWM, PLDM and PreJEPA (DINO-WM), not {type(network).__name__}")
