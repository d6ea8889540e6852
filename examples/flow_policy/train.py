"""Trains the flow policy on a scripted expert: python train.py CHECKPOINT"""

import argparse

import numpy as np
import torch
from flow_policy import ACTION_SCALE, CHUNK, Flow

import wamprobe

TRAINING_SEED = 1000
"""Runs with any other seed probe contexts that the policy has not seen."""


def expert(to_goal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Actions [N,CHUNK,2] that reach the goal on an arc, to the left or to the right."""
    bulge = rng.choice([-1, 1], len(to_goal)) * rng.uniform(0.15, 0.3, len(to_goal))
    sideways = bulge[:, None] * to_goal[:, ::-1] * [-1, 1]
    progress = np.linspace(0, 1, CHUNK + 1)[:, None]
    path = progress * to_goal[:, None] + np.sin(np.pi * progress) * sideways[:, None]
    return np.diff(path, axis=1)


def train(steps: int = 3000, batch_size: int = 128) -> Flow:
    torch.manual_seed(0)
    task = wamprobe.load_task("pointmass")
    contexts = wamprobe.Chunk.make(task, TRAINING_SEED, range(8192)).contexts
    offsets = contexts.goal - contexts.proprio
    demonstrations = expert(offsets, np.random.default_rng(0)) / ACTION_SCALE
    to_goal, chunks = (torch.tensor(x, dtype=torch.float32) for x in (offsets, demonstrations))

    flow = Flow()
    optimizer = torch.optim.Adam(flow.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        rows = torch.randint(len(chunks), (batch_size,))
        clean, time = chunks[rows], torch.rand(batch_size)
        noisy = torch.lerp(torch.randn_like(clean), clean, time[:, None, None])
        loss = (flow(noisy, time, to_goal[rows]) - clean).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return flow


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="the file to write")
    checkpoint = parser.parse_args().checkpoint
    torch.set_num_threads(1)  # Faster for so small a network.
    torch.save(train().state_dict(), checkpoint)
    print(f"Saved {checkpoint}")
