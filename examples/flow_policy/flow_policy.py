"""A flow-matching policy for `pointmass`, and its WAMProbe adapter."""

import numpy as np
import torch
from torch import Tensor, nn

import wamprobe

CHUNK = 32
ACTION_SCALE = 0.02
"""A typical action, by which chunks are divided to match the noise."""


class Flow(nn.Module):
    """Predicts the clean chunk from a noisy one; the flow's velocity follows from that."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2 * CHUNK + 3, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, 2 * CHUNK),
        )

    def forward(self, noisy: Tensor, time: Tensor, to_goal: Tensor) -> Tensor:
        """[N,CHUNK,2] from `noisy[N,CHUNK,2]`, `time[N]` (0 is pure noise) and `to_goal[N,2]`."""
        inputs = torch.cat([noisy.flatten(1) * time[:, None], time[:, None], 4 * to_goal], dim=1)
        return self.layers(inputs).view_as(noisy)

    def sample(self, noise: Tensor, to_goal: Tensor, steps: int) -> Tensor:
        """Euler steps from noise to a chunk."""
        chunk = noise
        for step in range(steps):
            time = step / steps
            clean = self(chunk, torch.full((len(chunk),), time), to_goal)
            velocity = (clean - chunk) / (1 - time)
            chunk = chunk + velocity / steps
        return chunk


class FlowPolicy:
    capabilities = wamprobe.ModelCapabilities(
        model_id="flow-policy",
        actions=True,
        action_conditioned=False,
        stochastic=True,
        nfe=(1, 2, 4, 8, 16, 32),
    )

    def __init__(self, checkpoint: str) -> None:
        self.flow = Flow()
        self.flow.load_state_dict(torch.load(checkpoint, weights_only=True))

    @torch.no_grad()
    def predict(self, batch: wamprobe.Batch) -> wamprobe.Prediction:
        # Each row's noise comes from its own seed, so no row depends on the rest of the batch.
        noise = [np.random.default_rng(seed).standard_normal((CHUNK, 2)) for seed in batch.seeds]
        chunk = self.flow.sample(
            torch.tensor(np.array(noise), dtype=torch.float32),
            torch.tensor(batch.goal - batch.proprio, dtype=torch.float32),
            steps=batch.nfe,
        )
        return wamprobe.Prediction(actions=chunk * ACTION_SCALE)
